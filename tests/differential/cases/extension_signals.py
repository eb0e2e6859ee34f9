"""An extension that counts every signal, and a signal of its own."""

import os

import scrapy
from scrapy import signals
from scrapy.exceptions import DropItem

SITE = os.environ["SITE"]


cheap_book = object()
NAMES = """engine_started spider_opened spider_idle spider_error request_scheduled request_dropped
request_reached_downloader request_left_downloader response_downloaded response_received
headers_received item_scraped item_dropped item_error spider_closed feed_exporter_closed"""


class Counting:
    def __init__(self, crawler):
        self.stats = crawler.stats
        self.names = {getattr(signals, name): name for name in NAMES.split()} | {
            cheap_book: "cheap"
        }
        for signal in self.names:
            crawler.signals.connect(self.count, signal=signal)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def count(self, signal, **arguments):
        self.stats.inc_value(f"own/{self.names[signal]}({', '.join(sorted(arguments))})")


class Picky:
    def process_item(self, item):
        if item["id"] == 10:
            raise DropItem("first")
        return {"id": item["id"], "share": 1 / (item["id"] - 11)}


class Books(scrapy.Spider):
    name = "books"
    start_urls = [f"{SITE}/books/1"]
    custom_settings = {
        "EXTENSIONS": {
            Counting: 500,
            "scrapy.extensions.telnet.TelnetConsole": None,
            "scrapy.extensions.corestats.CoreStats": 0,
        },
        "ITEM_PIPELINES": {Picky: 1},
    }

    def parse(self, response):
        for number in response.css("article::attr(data-id)").getall():
            yield {"id": int(number)}
        self.crawler.signals.send_catch_log(cheap_book, url=response.url)
        yield from response.follow_all(["2", "2"])
        raise RuntimeError("after the output")

    def closed(self, reason):
        print("closed:", reason)
