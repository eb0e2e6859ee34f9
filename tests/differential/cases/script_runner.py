"""CrawlerRunner with crawls in turn, under a reactor that the script runs."""

import json
import os

import scrapy
from scrapy.crawler import CrawlerRunner
from scrapy.utils.log import configure_logging
from scrapy.utils.reactor import install_reactor

SITE = os.environ["SITE"]


SETTINGS = json.loads(os.environ["SETTINGS"]) | {"FEEDS": {"items.jsonl": {"format": "jl"}}}


class Titles(scrapy.Spider):
    name = "titles"

    async def start(self):
        yield scrapy.Request(SITE + self.path)

    def parse(self, response):
        yield {"title": response.css("title::text").get()}


install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
from twisted.internet import defer, reactor  # noqa: E402

configure_logging({"LOG_LEVEL": "INFO"})
runner = CrawlerRunner(SETTINGS)


@defer.inlineCallbacks
def crawl():
    yield runner.crawl(Titles, path="/books/1")
    print("first done")
    runner.crawl(Titles, path="/books/2")
    runner.crawl(Titles, path="/books/3")
    yield runner.join()
    print("all done")


crawl().addErrback(print).addBoth(lambda _: reactor.stop())
reactor.run()
