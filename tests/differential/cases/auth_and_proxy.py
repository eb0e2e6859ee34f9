"""HTTP authentication, a proxy with a password, and headers from settings."""

import os

import scrapy

SITE = os.environ["SITE"]
OTHER = os.environ["OTHER"]


class Private(scrapy.Spider):
    name = "private"
    custom_settings = {
        "HTTPAUTH_USER": "ann",
        "HTTPAUTH_PASS": "s3cret",
        "HTTPAUTH_DOMAIN": SITE.removeprefix("http://"),
        "HTTPERROR_ALLOW_ALL": True,
        "USER_AGENT": "Mozilla/5.0 (own)",
        "DEFAULT_REQUEST_HEADERS": {"Accept-Language": "zh-CN", "Cookie": "a=1; b=2"},
        "COOKIES_ENABLED": False,
    }

    async def start(self):
        yield scrapy.Request(f"{SITE}/private")
        yield scrapy.Request(f"{OTHER}/private", headers={"User-Agent": None, "Accept": "a/b"})
        proxy = OTHER.replace("//", "//bo:p%40ss@")
        yield scrapy.Request(f"{SITE}/echo/proxied", meta={"proxy": proxy})

    def parse(self, response):
        yield {"url": response.url, "status": response.status, "proxy": response.meta.get("proxy")}
