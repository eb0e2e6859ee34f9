"""CrawlerProcess whose next crawl is started by a timer, until the script stops it."""

import json
import os

import scrapy
from scrapy.crawler import CrawlerProcess

SITE = os.environ["SITE"]


SETTINGS = json.loads(os.environ["SETTINGS"]) | {"FEEDS": {"items.jsonl": {"format": "jl"}}}


class Titles(scrapy.Spider):
    name = "titles"

    async def start(self):
        yield scrapy.Request(SITE + self.path)

    def parse(self, response):
        yield {"title": response.css("title::text").get()}


def crawl(number):
    from twisted.internet import reactor

    if number > 2:
        reactor.stop()
    else:
        done = process.crawl(Titles, path=f"/books/{number}")
        done.addCallback(lambda _: reactor.callLater(0.05, crawl, number + 1))


process = CrawlerProcess(SETTINGS)
process.crawl(Titles, path="/author/austen").addCallback(lambda _: crawl(1))
process.start(stop_after_crawl=False)
print("stopped")
