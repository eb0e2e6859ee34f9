"""`fetch`: the ordinary engine and SiteSpider, over the fetch lists that `generate` wrote."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from nephila.exceptions import UsageError
from nephila.http import Request
from nephila.http.origin import Origin
from nephila.settings import BaseSettings
from nephila.spiders.site import SiteSpider
from nephila.steps.options import SITE_SPIDER
from nephila.store import CrawlDirectory
from nephila.store.segment import FETCHLIST
from nephila.store.urls import find_url


class FetchListSpider(SiteSpider):
    """Fetches the list that the setting FETCHLIST names, recording its links and following none."""

    def __init__(self, fetchlist: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fetchlist = fetchlist

    @classmethod
    def from_crawler(cls, crawler: Any, *args: Any, **kwargs: Any) -> Any:
        spider = super().from_crawler(crawler, *args, **kwargs)
        settings: BaseSettings = crawler.settings
        settings.set("FETCHLIST", spider.fetchlist, "cmdline")
        return spider

    def start_requests(self) -> Iterator[Request]:
        db = self.crawler.engine.scheduler.db
        query = "SELECT generated_at FROM fetchlists WHERE name = ?"
        [(generated_at,)] = db.execute(query, (self.fetchlist,))
        path = self.crawler.directory.segment_path(self.fetchlist) / FETCHLIST
        with path.open(encoding="utf-8") as lines:
            for entry in map(json.loads, lines):
                record = find_url(db, entry["url"])
                if record is None or (record.fetched_at or 0) > generated_at:
                    continue  # a crawl has fetched it meanwhile
                if request := self.request_for(record.url, record.depth + 1):
                    request.origin = Origin(record.origin)
                    request.meta["crawl_score"] = entry["score"]
                    yield request


def pending_fetchlists(directory: CrawlDirectory) -> list[str]:
    if directory.spider_name != SITE_SPIDER:
        raise UsageError(
            f"{directory.path} belongs to the spider {directory.spider_name!r}; run that"
        )
    with closing(directory.connect()) as db:
        query = "SELECT name FROM fetchlists WHERE NOT is_fetched ORDER BY rowid"
        return [name for (name,) in db.execute(query)]
