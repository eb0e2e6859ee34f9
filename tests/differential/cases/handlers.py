"""file: and data: URLs, and download handlers of a project's own."""

import os
from pathlib import Path

import scrapy
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.http import TextResponse

SITE = os.environ["SITE"]


class Memo:
    lazy = True

    async def download_request(self, request):
        return TextResponse(request.url, body=request.url.upper(), encoding="utf-8")

    async def close(self):
        print("handler closed")


class Marking(HTTP11DownloadHandler):
    async def download_request(self, request):
        response = await super().download_request(request)
        return response.replace(flags=["marked"])


class Schemes(scrapy.Spider):
    name = "schemes"
    custom_settings = {"DOWNLOAD_HANDLERS": {"memo": Memo, "http": Marking}}

    async def start(self):
        Path("local.html").write_text("<p>本地</p>", encoding="utf-8")
        yield scrapy.Request(Path("local.html").absolute().as_uri())
        yield scrapy.Request("data:text/html;charset=utf-8,%3Cp%3E%C3%A9")
        yield scrapy.Request("data:application/json;base64,eyJhIjogMX0=")
        yield scrapy.Request("memo://note/1")
        yield scrapy.Request(f"{SITE}/status/200")

    def parse(self, response):
        yield {"class": type(response).__name__, "text": response.text, "flags": response.flags}
