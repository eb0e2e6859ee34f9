"""Downloader middleware of both generations, giving every kind of answer."""

import asyncio
import os

import scrapy
from scrapy.downloadermiddlewares.useragent import UserAgentMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, TextResponse

SITE = os.environ["SITE"]


class Older:
    def process_request(self, request, spider):
        request.headers.setdefault("X-Token", spider.name)
        request.cookies = {"set": "by-middleware"}
        if request.url.endswith("/rendered"):
            return HtmlResponse(request.url, body="<p>画</p>", encoding="utf-8", request=request)
        if request.url.endswith("/ignored"):
            raise IgnoreRequest
        if request.url.endswith("/old"):
            return request.replace(url=f"{SITE}/echo/new")
        return None

    def process_response(self, request, response, spider):
        if response.status == 403:
            again = request.replace(url=f"{SITE}/echo/unblocked")
            again.dont_filter = True
            return again
        return response.replace(flags=[*response.flags, "older"])

    def process_exception(self, request, exception, spider):
        if not isinstance(exception, IgnoreRequest):
            return TextResponse(request.url, body=b"fallback")
        return None


class Newer:
    async def process_request(self, request):
        await asyncio.sleep(0)
        request.meta["agent_seen"] = request.headers.get("User-Agent", b"").decode()

    async def process_response(self, request, response):
        response.flags.append("newer")
        return response


class Rotating(UserAgentMiddleware):
    def __init__(self, user_agent=""):
        self.user_agent = user_agent

    def process_request(self, request, spider):
        request.headers.setdefault("User-Agent", "Rotated/1.0")


class Hooks(scrapy.Spider):
    name = "hooks"
    custom_settings = {
        "RETRY_ENABLED": False,
        "DOWNLOADER_MIDDLEWARES": {
            "scrapy.downloadermiddlewares.useragent.UserAgentMiddleware": None,
            "scrapy.downloadermiddlewares.cookies.CookiesMiddleware": 545,
            Rotating: 400,
            Older: 543,
            Newer: 544,
        },
    }

    async def start(self):
        for path in ("echo/plain", "rendered", "ignored", "old", "status/403"):
            yield scrapy.Request(f"{SITE}/{path}", errback=self.failed)
        yield scrapy.Request(os.environ["CLOSED"])

    def parse(self, response):
        yield {
            "text": response.text,
            "flags": response.flags,
            "agent": response.meta.get("agent_seen"),
        }

    def failed(self, failure):
        return {"failed": failure.request.url, "type": failure.type.__name__}
