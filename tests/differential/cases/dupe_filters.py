"""Duplicate filters and fingerprinters of a project's own, chosen by a setting."""

import os

import scrapy
from scrapy.dupefilters import RFPDupeFilter
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.request import fingerprint

SITE = os.environ["SITE"]


class ByPath(RFPDupeFilter):
    def __init__(self, path=None, debug=False, *, fingerprinter=None):
        self.paths = set()
        super().__init__(path, debug, fingerprinter=fingerprinter)

    def request_seen(self, request):
        path = urlparse_cached(request).path
        seen = path in self.paths
        self.paths.add(path)
        return seen

    def close(self, reason):
        print(sorted(self.paths), reason)
        super().close(reason)


class WithToken:
    def fingerprint(self, request):
        return fingerprint(request, include_headers=["X-Token"])


class Repeats(scrapy.Spider):
    name = "repeats"
    start_urls = [f"{SITE}/books/1"]

    def parse(self, response):
        for path in ("a?x=1&y=2", "a?y=2&x=1", "a?x=1&y=2#f", "a?x=2", "b", "b"):
            yield response.follow(f"/echo/{path}", self.echo)
        yield response.follow("/echo/b", self.echo, headers={"X-Token": "1"})
        yield response.follow("/echo/b", self.echo, method="POST", body="1")
        yield response.follow("/echo/b", self.echo, dont_filter=True)

    def echo(self, response):
        yield {"url": response.url, **response.json()}
