"""Pages in other charsets and codings, and the links and forms on them."""

import os

import scrapy
from scrapy.linkextractors import LinkExtractor

SITE = os.environ["SITE"]


class Charsets(scrapy.Spider):
    name = "charsets"
    start_urls = [f"{SITE}/{path}" for path in ("gbk", "latin", "bom", "gzip", "deflate")]

    def parse(self, response):
        yield {"title": response.css("title::text").get(), "encoding": response.encoding}
        if response.css("form"):
            yield {"links": [link.url for link in LinkExtractor().extract_links(response)]}
            yield response.follow(response.css("a")[0], self.echo)
            yield scrapy.FormRequest.from_response(response, callback=self.echo)

    def echo(self, response):
        yield {"url": response.url, **response.json()}
