"""Spider middleware at every hook, with errors passing through it."""

import os

import scrapy
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware

SITE = os.environ["SITE"]


class Stamp(BaseSpiderMiddleware):
    def get_processed_item(self, item, response):
        return {**item, "from": response and response.url}

    def get_processed_request(self, request, response):
        return None if "austen" in request.url else request


class Count:
    async def process_start(self, start):
        async for request in start:
            yield request
        yield scrapy.Request(f"{SITE}/tag?name=added")

    def process_spider_input(self, response, spider):
        if "bronte" in response.url:
            raise PermissionError

    async def process_spider_output(self, response, result):
        count = 0
        async for output in result:
            count += 1
            yield output
        yield {"outputs": count}

    def process_spider_exception(self, response, exception):
        return (
            [{"recovered": type(exception).__name__}] if isinstance(exception, KeyError) else None
        )


class Universal:
    def process_spider_output(self, response, result, spider):
        yield from result

    async def process_spider_output_async(self, response, result, spider):
        async for output in result:
            yield output


class Hooks(scrapy.Spider):
    name = "hooks"
    start_urls = [f"{SITE}/books/1"]
    custom_settings = {"SPIDER_MIDDLEWARES": {Stamp: 100, Count: 543, Universal: 200}}

    def parse(self, response):
        yield {"start": response.meta.get("is_start_request")}
        yield from response.follow_all(css="a.author", callback=self.author, errback=self.failed)
        if "added" in response.url:
            raise KeyError("after some output")

    def author(self, response):
        raise ZeroDivisionError

    def failed(self, failure):
        yield {"errback": failure.type.__name__}
