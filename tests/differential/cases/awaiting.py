"""Awaiting requests, Deferreds and asyncio inside callbacks."""

import asyncio
import os

import scrapy
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import DeferredList

SITE = os.environ["SITE"]


class Awaiting(scrapy.Spider):
    name = "awaiting"

    async def start(self):
        await self.crawler.engine.download_async(scrapy.Request(f"{SITE}/cookie?early=1"))
        yield scrapy.Request(f"{SITE}/books/1")

    async def parse(self, response):
        engine = self.crawler.engine
        authors = response.follow_all(css="a.author")
        pages = await asyncio.gather(*map(engine.download_async, authors))
        yield {"authors": [page.css("title::text").get() for page in pages]}
        moved = engine.download(scrapy.Request(f"{SITE}/redirect/302?to=/echo/moved"))
        yield {"moved": (await maybe_deferred_to_future(moved)).url}
        both = DeferredList(
            [engine.download(scrapy.Request(f"{SITE}/status/{n}")) for n in (200, 404)]
        )
        yield {"statuses": [page.status for _, page in await maybe_deferred_to_future(both)]}
        yield response.follow("/echo/list", self.returns_list)
        yield response.follow("/echo/deferred", self.returns_deferred)

    async def returns_list(self, response):
        return [{"n": await asyncio.to_thread(len, response.url)}, None]

    def returns_deferred(self, response):
        return deferred_from_coro(asyncio.sleep(0.01, [{"deferred": True}]))
