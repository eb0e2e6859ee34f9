"""titles.py as an expert would write it for Scrapy: no Request is made for a link seen before."""

from urllib.parse import urljoin

import scrapy


class TunedTitles(scrapy.Spider):
    name = "titles"
    custom_settings = {
        "COOKIES_ENABLED": False,
        "DOWNLOADER_STATS": False,
        "HTTPPROXY_ENABLED": False,
        "METAREFRESH_ENABLED": False,
        "REFERER_ENABLED": False,
        "RETRY_ENABLED": False,
        "DOWNLOADER_MIDDLEWARES": {
            "scrapy.downloadermiddlewares.httpauth.HttpAuthMiddleware": None,
            "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware": None,
        },
        "SPIDER_MIDDLEWARES": {
            "scrapy.spidermiddlewares.depth.DepthMiddleware": None,
            "scrapy.spidermiddlewares.urllength.UrlLengthMiddleware": None,
        },
    }

    def __init__(self, url, **arguments):
        super().__init__(start_urls=[url], **arguments)
        self.root = urljoin(url, "/")
        self.seen = {url}

    def parse(self, response):
        tree = response.selector.root
        yield {"url": response.url, "title": tree.findtext(".//title")}
        hrefs = tree.xpath("//a/@href", smart_strings=False)
        for href in {href.partition("#")[0] for href in hrefs if ".html" in href}:
            url = urljoin(response.url, href)
            if url not in self.seen and url.startswith(self.root):
                self.seen.add(url)
                yield scrapy.Request(url, dont_filter=True)
