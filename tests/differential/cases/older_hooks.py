"""start_requests, process_start_requests, plain output hooks and from_settings."""

import os

import scrapy

SITE = os.environ["SITE"]


class Older:
    def __init__(self, label):
        self.label = label

    @classmethod
    def from_settings(cls, settings):
        return cls(settings["LABEL"])

    def process_start_requests(self, start_requests, spider):
        for request in start_requests:
            yield request.replace(headers={"X-Token": self.label})

    def process_spider_output(self, response, result, spider):
        for item in result:
            yield {**item, "spider": spider.name}


class Legacy(scrapy.Spider):
    name = "legacy"
    custom_settings = {"LABEL": "old", "SPIDER_MIDDLEWARES": {Older: 543}}

    def start_requests(self):
        return [scrapy.Request(f"{SITE}/echo/1"), scrapy.Request(f"{SITE}/echo/2", self.later)]

    def parse(self, response):
        yield {"token": response.json()["x-token"]}

    async def later(self, response):
        yield {"later": response.json()["x-token"]}
