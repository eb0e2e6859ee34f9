"""Coroutine pipelines with no spider parameter, one of which downloads."""

import asyncio
import os

import scrapy
from itemadapter import ItemAdapter
from scrapy.exceptions import NotConfigured
from scrapy.http.request import NO_CALLBACK

SITE = os.environ["SITE"]


class Unwanted:
    def __init__(self):
        raise NotConfigured


class Enrich:
    def __init__(self, crawler):
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    async def open_spider(self):
        await asyncio.sleep(0.01)
        print("opened for", self.crawler.spider.name)

    async def process_item(self, item):
        adapter = ItemAdapter(item)
        if adapter["id"] == 20:
            raise ValueError("a fault in the pipeline")
        request = scrapy.Request(f"{SITE}/echo/{adapter['id']}", callback=NO_CALLBACK)
        adapter["status"] = (await self.crawler.engine.download_async(request)).status
        self.crawler.stats.max_value("own/highest", adapter["id"])
        return item

    async def close_spider(self):
        print("closed after", self.crawler.stats.get_value("item_scraped_count"))


class Books(scrapy.Spider):
    name = "books"
    custom_settings = {"ITEM_PIPELINES": {Unwanted: 1, Enrich: 2}}
    start_urls = [f"{SITE}/books/1"]

    def parse(self, response):
        for number in response.css("article::attr(data-id)").getall():
            yield {"id": int(number)}
        yield from response.follow_all(css="li.next a")
