"""Logs a crawl's progress every LOGSTATS_INTERVAL seconds."""

from __future__ import annotations

import asyncio
import logging
import time
from typing import Any, Self

from nephila import signals
from nephila.exceptions import NotConfigured

logger = logging.getLogger(__name__)


class LogStats:
    def __init__(self, stats: Any, interval: float = 60.0) -> None:
        self.stats = stats
        self.interval = interval
        self.pages = self.items = 0
        self.prate = self.irate = 0.0
        self._opened = (0.0, 0, 0)
        self._timer: asyncio.TimerHandle | None = None

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        if not (interval := crawler.settings.getfloat("LOGSTATS_INTERVAL")):
            raise NotConfigured
        extension = cls(crawler.stats, interval)
        crawler.signals.connect(extension.spider_opened, signals.spider_opened)
        crawler.signals.connect(extension.spider_closed, signals.spider_closed)
        return extension

    def spider_opened(self, spider: Any) -> None:
        self.pages, self.items = self._totals()
        self._opened = (time.monotonic(), self.pages, self.items)
        self._timer = asyncio.get_running_loop().call_later(self.interval, self._tick, spider)

    def log(self, spider: Any) -> None:
        self.calculate_stats()
        logger.info(
            "Crawled %d pages (at %d pages/min), scraped %d items (at %d items/min)",
            *(self.pages, self.prate, self.items, self.irate),
        )

    def calculate_stats(self) -> None:
        pages, items = self._totals()
        self.prate = (pages - self.pages) * 60 / self.interval
        self.irate = (items - self.items) * 60 / self.interval
        self.pages, self.items = pages, items

    def spider_closed(self, spider: Any, reason: str) -> None:
        if self._timer is None:
            return
        self._timer.cancel()
        opened_at, *before = self._opened
        minutes = (time.monotonic() - opened_at) / 60
        for name, now, then in zip(("responses", "items"), self._totals(), before, strict=True):
            self.stats.set_value(f"{name}_per_minute", (now - then) / minutes if minutes else None)

    def _tick(self, spider: Any) -> None:
        self._timer = asyncio.get_running_loop().call_later(self.interval, self._tick, spider)
        self.log(spider)

    def _totals(self) -> tuple[int, int]:
        value = self.stats.get_value
        return value("response_received_count", 0), value("item_scraped_count", 0)
