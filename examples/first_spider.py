"""Every page of a site, with its title and headings.

nephila runspider examples/first_spider.py -a start=https://example.com -O pages.jsonl
"""

from urllib.parse import urlsplit

from nephila import LinkExtractor, Request, Spider
from nephila.http import HtmlResponse


class FirstSpider(Spider):
    name = "first"
    links = LinkExtractor()

    def __init__(self, start, **arguments):
        super().__init__(**arguments)
        self.first_url = start
        self.allowed_domains = [urlsplit(start).hostname]

    async def start(self):
        yield Request(self.first_url)

    def parse(self, response):
        if isinstance(response, HtmlResponse):
            yield {
                "url": response.url,
                "title": response.css("title::text").get(),
                "headings": response.css("h1 ::text, h2 ::text").getall(),
            }
            yield from response.follow_all(self.links.extract_links(response))
