"""A crawl in each of several child processes, as task queues run them."""

import json
import multiprocessing
import os

import scrapy
from scrapy.crawler import AsyncCrawlerProcess

SITE = os.environ["SITE"]


SETTINGS = json.loads(os.environ["SETTINGS"]) | {"FEEDS": {"items.jsonl": {"format": "jl"}}}


class Titles(scrapy.Spider):
    name = "titles"

    async def start(self):
        yield scrapy.Request(SITE + self.path)

    def parse(self, response):
        yield {"title": response.css("title::text").get()}


def crawl(path):
    process = AsyncCrawlerProcess(SETTINGS)
    process.crawl(Titles, path=path)
    process.start()


if __name__ == "__main__":
    for path in ("/books/1", "/books/2"):
        child = multiprocessing.get_context("fork").Process(target=crawl, args=[path])
        child.start()
        child.join()
        print(child.exitcode)
