"""Separate sessions, cookies given by the spider, and reading a jar."""

import os

import scrapy
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http.cookies import CookieJar

SITE = os.environ["SITE"]
OTHER = os.environ["OTHER"]


class Jars(scrapy.Spider):
    name = "jars"

    async def start(self):
        for user in ("ann", "bo"):
            yield scrapy.Request(f"{SITE}/cookie?user={user}", meta={"cookiejar": user})

    def parse(self, response):
        user = response.meta["cookiejar"]
        jar = CookieJar()
        jar.extract_cookies(response, response.request)
        yield {"set": [(cookie.name, cookie.value, cookie.path) for cookie in jar]}
        yield {"header": [value.decode() for value in response.headers.getlist("Set-Cookie")]}
        cookies = {"n": 1} if user == "ann" else [{"name": "n", "value": "2", "path": "/"}]
        yield response.follow(
            f"/echo/{user}", self.again, cookies=cookies, meta={"cookiejar": user}
        )

    def again(self, response):
        user = response.meta["cookiejar"]
        jar = self.crawler.get_downloader_middleware(CookiesMiddleware).jars[user]
        yield {"jar": sorted(cookie.name for cookie in jar), **response.json()}
        yield response.follow(f"/echo/{user}/kept", self.echo, meta={"cookiejar": user})
        yield response.follow(f"/echo/{user}/other-jar", self.echo)
        yield scrapy.Request(f"{OTHER}/echo/{user}", self.echo, meta={"cookiejar": user})
        meta = {"cookiejar": user, "dont_merge_cookies": True}
        yield response.follow(f"/echo/{user}/raw", self.echo, headers={"Cookie": "r=1"}, meta=meta)

    def echo(self, response):
        yield {"url": response.url, **response.json()}
