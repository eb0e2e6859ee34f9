"""The title of each URL in urls.txt."""

from pathlib import Path

import scrapy


class Listed(scrapy.Spider):
    name = "listed"
    start_urls = Path("urls.txt").read_text(encoding="utf-8").split()

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
