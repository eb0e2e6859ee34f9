"""A script that imports the reactor first, and runs it for a CrawlerProcess."""

import json
import os

import scrapy
from scrapy.crawler import CrawlerProcess
from twisted.internet import reactor

SITE = os.environ["SITE"]


SETTINGS = json.loads(os.environ["SETTINGS"]) | {"FEEDS": {"items.jsonl": {"format": "jl"}}}


class Titles(scrapy.Spider):
    name = "titles"

    def start_requests(self):
        yield scrapy.Request(SITE + self.path)

    def parse(self, response):
        yield {"title": response.css("title::text").get()}


process = CrawlerProcess(SETTINGS)
process.crawl(Titles, path="/books/1").addBoth(lambda _: reactor.stop())
reactor.run()
