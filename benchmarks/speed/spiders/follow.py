"""Every link from the URLs in urls.txt, on whatever host."""

from pathlib import Path

import scrapy
from scrapy.linkextractors import LinkExtractor


class Follow(scrapy.Spider):
    name = "follow"
    start_urls = Path("urls.txt").read_text(encoding="utf-8").split()
    links = LinkExtractor()

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
        yield from response.follow_all(self.links.extract_links(response))
