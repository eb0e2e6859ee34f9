"""Feeding the engine from spider_idle, with handlers connected in both ways."""

import os

import scrapy
from pydispatch import dispatcher
from scrapy import signals
from scrapy.exceptions import CloseSpider, DontCloseSpider

SITE = os.environ["SITE"]


class Batches(scrapy.Spider):
    name = "batches"

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.waiting = [1, 2, 3]
        dispatcher.connect(self.spider_closed, signals.spider_closed)
        dispatcher.connect(self.item_scraped, signal=signals.item_scraped)

    @classmethod
    def from_crawler(cls, crawler, *args, **kwargs):
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider.idle, signal=signals.spider_idle)
        return spider

    def idle(self, spider):
        if not self.waiting:
            raise CloseSpider("drained")
        self.crawler.engine.crawl(scrapy.Request(f"{SITE}/api?page={self.waiting.pop()}"))
        raise DontCloseSpider

    def parse(self, response):
        return response.json()["rows"][:1]

    def item_scraped(self, item):
        print(item)

    def spider_closed(self, spider, reason):
        print(spider.name, reason)
