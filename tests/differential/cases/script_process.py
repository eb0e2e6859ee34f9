"""CrawlerProcess with two crawls at once, a handler and an add-on."""

import json
import os

import scrapy
from scrapy import signals
from scrapy.crawler import CrawlerProcess

SITE = os.environ["SITE"]


SETTINGS = json.loads(os.environ["SETTINGS"]) | {"FEEDS": {"items.jsonl": {"format": "jl"}}}


class Titles(scrapy.Spider):
    name = "titles"

    async def start(self):
        yield scrapy.Request(SITE + self.path)

    def parse(self, response):
        yield {"title": response.css("title::text").get()}


class Addon:
    def update_settings(self, settings):
        settings.set("USER_AGENT", "Addon/1", priority="addon")
        settings.setdefault_in_component_priority_dict("ITEM_PIPELINES", Shout, 100)


class Shout:
    def process_item(self, item):
        return {"title": item["title"].upper()}


def collect(item):
    titles.append(item["title"])


titles = []
process = CrawlerProcess(SETTINGS | {"ADDONS": {Addon: 1, "probe.Probe": 0}})
crawler = process.create_crawler(Titles)
crawler.signals.connect(collect, signals.item_scraped)
process.crawl(crawler, path="/books/1")
process.crawl(Titles, path="/author/lu-xun")
print(len(process.crawlers))
process.start()
print(titles, crawler.stats.get_value("finish_reason"), crawler.spider.path, len(process.crawlers))
