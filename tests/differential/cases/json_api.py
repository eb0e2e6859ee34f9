"""Paging through a JSON API, and requests of every method."""

import os

import scrapy
from scrapy.http import JsonRequest

SITE = os.environ["SITE"]


class Api(scrapy.Spider):
    name = "api"

    async def start(self):
        yield {"from": "start"}
        yield self.page(1)
        for method in ("PUT", "DELETE", "OPTIONS", "POST"):
            yield scrapy.Request(f"{SITE}/echo/m", self.echo, method, {"X-Token": method})
        yield scrapy.Request(f"{SITE}/echo/m", self.echo, "POST", body="文")
        yield scrapy.Request(f"{SITE}/echo/a b/é?x=[1]&y=%7e|#f", self.echo)
        yield JsonRequest(f"{SITE}/echo/j", self.echo, data={"z": "é", "a": None})
        curl = f"curl '{SITE}/echo/curl' -H 'X-Token: c' --data-raw 'a=1'"
        yield scrapy.Request.from_curl(curl, callback=self.echo)

    def page(self, number):
        return JsonRequest(f"{SITE}/api", data={"page": number}, cb_kwargs={"number": number})

    def parse(self, response, number):
        yield from response.json()["rows"]
        if response.jmespath("more").get():
            yield self.page(number + 1)

    def echo(self, response):
        yield {"url": response.url, "class": type(response).__name__, **response.json()}
