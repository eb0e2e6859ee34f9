"""A spider that takes its URLs from sitemaps."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from nephila.exceptions import UsageError
from nephila.http import Request, Response
from nephila.http.codings import TooLarge
from nephila.http.sitemaps import Entry, Sitemap, iterloc, sitemap_urls_from_robots, unpacked
from nephila.http.urls import redact
from nephila.settings import default_settings
from nephila.spiders.base import Spider, as_list

Pattern = str | re.Pattern[str]


class SitemapSpider(Spider):
    """Reads `sitemap_urls` (sitemaps or robots.txt files) and requests the pages they list.

    A page goes to the callback of the first of `sitemap_rules` that its URL matches.
    """

    sitemap_urls: Sequence[str] = ()
    sitemap_rules: Sequence[tuple[Pattern, Any]] = [("", "parse")]
    sitemap_follow: Sequence[Pattern] = [""]
    sitemap_alternate_links = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._cbs = [(re.compile(url), self._method(name)) for url, name in self.sitemap_rules]
        self._follow = [re.compile(url) for url in as_list(self.sitemap_follow)]

    def _method(self, callback: Any) -> Any:
        if isinstance(callback, str) and not hasattr(self, callback):
            name = type(self).__name__
            raise UsageError(f"sitemap_rules names {callback!r}, but {name} has no such method")
        return getattr(self, callback) if isinstance(callback, str) else callback

    def start_requests(self) -> Iterable[Any]:
        for url in as_list(self.sitemap_urls):
            yield Request(url, self._parse_sitemap, meta={"revisit": True})

    def sitemap_filter(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        """Choose among the entries of a sitemap or an index, or change them."""
        yield from entries

    def _parse_sitemap(self, response: Response) -> Iterator[Request]:
        for url, callback in self._listed(response):
            meta = {"revisit": True} if callback == self._parse_sitemap else None
            try:
                request = Request(response.urljoin(url), callback, meta=meta)
            except ValueError:
                self.logger.warning("Skipped %r in %s: not a URL", redact(url)[:200], response)
            else:
                yield request

    def _listed(self, response: Response) -> Iterator[tuple[str, Any]]:
        earlier = response.meta.get("redirect_urls", ()) if response.request else ()
        if any(url.partition("?")[0].endswith("/robots.txt") for url in (*earlier, response.url)):
            for url in sitemap_urls_from_robots(response.body, response.url):
                yield url, self._parse_sitemap
            return
        body = self._get_sitemap_body(response)
        if body is None:
            return
        sitemap = Sitemap(body)
        if sitemap.type not in Sitemap.TYPES:
            self.logger.warning("Ignoring %s: it is not a sitemap", response)
            return
        is_index = sitemap.type == "sitemapindex"
        rules = [(url, self._parse_sitemap) for url in self._follow] if is_index else self._cbs
        for url in iterloc(self.sitemap_filter(sitemap) or (), self.sitemap_alternate_links):
            for pattern, callback in rules:
                if pattern.search(url):
                    yield url, callback
                    break

    def _get_sitemap_body(self, response: Response) -> bytes | None:
        return sitemap_body(self, response)


def sitemap_body(spider: Spider, response: Response) -> bytes | None:
    """The body, out of its gzip file if it is one. None, with a warning, if that fails."""
    limit = default_settings.DOWNLOAD_MAXSIZE
    if hasattr(spider, "settings"):
        limit = getattr(spider, "download_maxsize", spider.settings.getint("DOWNLOAD_MAXSIZE"))
    if response.request is not None:
        limit = response.meta.get("download_maxsize", limit)
    try:
        return unpacked(response.body, int(limit))
    except TooLarge as error:
        spider.logger.warning("Ignoring the sitemap %s: %s (DOWNLOAD_MAXSIZE)", response, error)
    except ValueError as error:
        spider.logger.warning("Ignoring the sitemap %s: %s", response, error)
    return None
