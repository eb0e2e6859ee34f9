"""AsyncCrawlerRunner under task.react."""

import json
import os

import scrapy
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.utils.defer import deferred_f_from_coro_f
from scrapy.utils.reactor import install_reactor
from twisted.internet.task import react

SITE = os.environ["SITE"]


SETTINGS = json.loads(os.environ["SETTINGS"]) | {"FEEDS": {"items.jsonl": {"format": "jl"}}}


class Titles(scrapy.Spider):
    name = "titles"

    async def start(self):
        yield scrapy.Request(SITE + self.path)

    def parse(self, response):
        yield {"title": response.css("title::text").get()}


async def crawl():
    runner = AsyncCrawlerRunner(SETTINGS)
    await runner.crawl(Titles, path="/books/1")
    runner.crawl(Titles, path="/books/2")
    await runner.join()
    print("done")


install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
react(deferred_f_from_coro_f(lambda _: crawl()))
