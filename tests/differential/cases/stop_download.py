"""Cutting downloads short, and refusing requests as they are scheduled."""

import os

import scrapy
from scrapy import signals
from scrapy.exceptions import IgnoreRequest, StopDownload

SITE = os.environ["SITE"]


class Stops(scrapy.Spider):
    name = "stops"

    async def start(self):
        self.crawler.signals.connect(self.on_headers, signals.headers_received)
        self.crawler.signals.connect(self.on_bytes, signals.bytes_received)
        self.crawler.signals.connect(self.on_scheduled, signals.request_scheduled)
        for how in ("headers", "bytes", "refused"):
            yield scrapy.Request(f"{SITE}/files/large.bin?{how}", errback=self.failed)

    def on_scheduled(self, request):
        if request.url.endswith("refused"):
            raise IgnoreRequest

    def on_headers(self, headers, body_length, request, spider):
        if request.url.endswith("headers"):
            request.meta["length"] = body_length
            raise StopDownload(fail=False)

    def on_bytes(self, data, request, spider):
        raise StopDownload

    def parse(self, response):
        yield {
            "body": len(response.body),
            "flags": response.flags,
            "length": response.meta["length"],
        }

    def failed(self, failure):
        yield {"partial": 0 < len(failure.value.response.body) < 10_000_000}
