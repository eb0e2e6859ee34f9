"""The usual CrawlSpider: follow the links to pages, and give each page's URL and title."""

from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class Titles(CrawlSpider):
    name = "titles"
    allowed_domains = ["127.0.0.1"]
    rules = [Rule(LinkExtractor(allow=r"\.html"), callback="parse_page", follow=True)]

    def __init__(self, url, **arguments):
        super().__init__(start_urls=[url], **arguments)

    def parse_page(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
