"""A chain of pages, ended by the callback or by a CLOSESPIDER limit."""

import asyncio
import os

import scrapy
from scrapy.exceptions import CloseSpider

SITE = os.environ["SITE"]


class Chain(scrapy.Spider):
    name = "chain"
    start_urls = [f"{SITE}/chain/1"]

    async def parse(self, response):
        number = int(response.css("title::text").get())
        if number == 6:
            raise CloseSpider("enough")
        yield {"number": number}
        await asyncio.sleep(0.1)  # so that a limit takes effect before the next request is made
        yield response.follow(response.css("a")[0])

    def close(self, reason):
        print(reason)
