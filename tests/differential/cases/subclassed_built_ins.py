"""Built-in middleware and cache classes, extended as projects extend them."""

import os
from pathlib import Path

import scrapy
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware
from scrapy.downloadermiddlewares.redirect import RedirectMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.extensions.httpcache import DummyPolicy, FilesystemCacheStorage
from scrapy.spidermiddlewares.httperror import HttpErrorMiddleware

SITE = os.environ["SITE"]
OTHER = os.environ["OTHER"]


class Offsite(OffsiteMiddleware):
    def should_follow(self, request, spider):
        return "partner" in request.url or super().should_follow(request, spider)


class Redirects(RedirectMiddleware):
    def process_response(self, request, response):
        if b"login" in response.headers.get("Location", b""):
            raise IgnoreRequest("sent to log in")
        return super().process_response(request, response)


class Cookies(CookiesMiddleware):
    def process_request(self, request):
        request.meta.setdefault("cookiejar", "shared")
        return super().process_request(request)


class Proxies(HttpProxyMiddleware):
    def __init__(self, auth_encoding="latin-1"):
        super().__init__(auth_encoding)
        self.chosen = OTHER

    def process_request(self, request):
        if "proxied" in request.url:
            request.meta["proxy"] = self.chosen
        return super().process_request(request)


class Cache(HttpCacheMiddleware):
    def process_response(self, request, response):
        self.stats.inc_value("own/through_cache")
        return super().process_response(request, response)


class OnlyBooks(DummyPolicy):
    def should_cache_response(self, response, request):
        return "books" in request.url and super().should_cache_response(response, request)


class Storage(FilesystemCacheStorage):
    def __init__(self, settings):
        super().__init__(settings)
        self.stored = []

    def store_response(self, spider, request, response):
        self.stored.append(request.url)
        super().store_response(spider, request, response)

    def close_spider(self, spider):
        print(self.stored, int(self.expiration_secs), Path(self.cachedir).name)


class Errors(HttpErrorMiddleware):
    def process_spider_input(self, response):
        if response.status != 418:
            super().process_spider_input(response)


class Extended(scrapy.Spider):
    name = "extended"
    allowed_domains = ["127.0.0.1"]
    start_urls = [f"{SITE}/cookie?a=1"]
    custom_settings = {
        "HTTPCACHE_ENABLED": True,
        "HTTPCACHE_POLICY": OnlyBooks,
        "HTTPCACHE_STORAGE": Storage,
        "DOWNLOADER_MIDDLEWARES": {
            OffsiteMiddleware: None,
            RedirectMiddleware: None,
            CookiesMiddleware: None,
            HttpProxyMiddleware: None,
            HttpCacheMiddleware: None,
            Offsite: 50,
            Redirects: 600,
            Cookies: 700,
            Proxies: 750,
            Cache: 900,
        },
        "SPIDER_MIDDLEWARES": {HttpErrorMiddleware: None, Errors: 50},
    }

    def parse(self, response):
        urls = [f"{OTHER}/echo/partner", f"{OTHER}/echo/stranger", "/echo/proxied", "/books/1"]
        urls += [
            "/redirect/302?to=/login",
            "/redirect/302?to=/echo/on",
            "/status/418",
            "/status/404",
        ]
        return response.follow_all(urls, self.leaf)

    def leaf(self, response):
        yield {"url": response.url, "jar": response.meta["cookiejar"]}
