"""The HTTP cache answering a second request, under the policy that is set."""

import os

import scrapy

SITE = os.environ["SITE"]


class Cached(scrapy.Spider):
    name = "cached"
    start_urls = [f"{SITE}/etag", f"{SITE}/gzip", f"{SITE}/status/404"]
    custom_settings = {
        "HTTPCACHE_ENABLED": True,
        "HTTPCACHE_IGNORE_HTTP_CODES": [404],
        "HTTPCACHE_STORAGE": "scrapy.extensions.httpcache.FilesystemCacheStorage",
        "HTTPERROR_ALLOW_ALL": True,
    }

    def parse(self, response, turn=1):
        yield {"turn": turn, "text": response.text, "flags": response.flags}
        if turn < 3:
            meta = {"dont_cache": turn == 2}
            yield scrapy.Request(
                response.url, dont_filter=True, meta=meta, cb_kwargs={"turn": turn + 1}
            )
