"""A stats collector and a log formatter of a project's own."""

import logging
import os

import scrapy
from scrapy import logformatter
from scrapy.exceptions import DropItem
from scrapy.statscollectors import MemoryStatsCollector

SITE = os.environ["SITE"]


class Printing(MemoryStatsCollector):
    def open_spider(self, spider=None):
        super().open_spider()
        self.set_value("own/opened", True)

    def inc_value(self, key, count=1, start=0, spider=None):
        super().inc_value(key, count * 2 if key.startswith("own/") else count, start)

    def close_spider(self, spider=None, reason=None):
        super().close_spider(reason=reason)
        print("stats closed:", reason, self.get_value("item_dropped_count"))


class Terse(logformatter.LogFormatter):
    def dropped(self, item, exception, response, spider):
        return {"level": logging.ERROR, "msg": "own: dropped %(id)s", "args": item}

    def scraped(self, item, response, spider):
        return None

    def crawled(self, request, response, spider):
        entry = super().crawled(request, response, spider)
        return {**entry, "level": logging.ERROR, "msg": "own: crawled %(status)s %(request)s"}


class Echo(logging.Handler):
    def emit(self, record):
        if record.getMessage().startswith("own:"):
            print(record.levelname, record.getMessage())


class Odd:
    def process_item(self, item):
        if item["id"] % 2:
            raise DropItem("odd")
        return item


class Books(scrapy.Spider):
    name = "books"
    start_urls = [f"{SITE}/books/1"]
    custom_settings = {
        "STATS_CLASS": Printing,
        "LOG_FORMATTER": Terse,
        "ITEM_PIPELINES": {Odd: 1},
    }

    def parse(self, response):
        self.crawler.stats.inc_value("own/pages")
        self.logger.warning("own: %s", self.name)
        self.log("own: by log()", logging.INFO)
        return [{"id": int(n)} for n in response.css("article::attr(data-id)").getall()]


logging.getLogger().addHandler(Echo())
