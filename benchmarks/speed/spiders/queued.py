"""Fill the queue with `count` requests, from callbacks or from start(), and then stop.

queued.json gets the most requests that the scheduler's own stats showed waiting at once.
"""

import itertools
import time
from pathlib import Path

import scrapy
from scrapy.exceptions import CloseSpider

LISTS_AT_ONCE = 8
PATIENCE_SECONDS = 10  # for an engine that reads start() only as its queue drains


class Queued(scrapy.Spider):
    name = "queued"

    def __init__(self, count, **arguments):
        super().__init__(**arguments)
        self.count = int(count)
        self.most = 0
        self.lists = itertools.count()
        self.grew_at = time.monotonic()

    async def start(self):
        if self.source == "callbacks":
            for _ in range(LISTS_AT_ONCE):
                yield self.next_list()
            return
        for number in itertools.count():
            if self.is_full():
                return
            yield scrapy.Request(f"{self.origin}/held/{number}")

    def next_list(self):
        return scrapy.Request(f"{self.origin}/list/{next(self.lists)}", self.parse_list, priority=1)

    def parse_list(self, response):
        if self.is_full():
            raise CloseSpider("full")
        # Lists are kept waiting, so that no connection is ever free for a slow page.
        for _ in range(8 if response.meta.get("depth", 0) == 0 else 1):
            yield self.next_list()
        yield from response.follow_all(css="a")

    def parse(self, response):
        is_stalled = time.monotonic() - self.grew_at > PATIENCE_SECONDS
        if self.is_full() or (is_stalled and self.source == "start"):
            raise CloseSpider("full")

    def is_full(self):
        stat = self.crawler.stats.get_value
        waiting = stat("scheduler/enqueued", 0) - stat("scheduler/dequeued", 0)
        if waiting > self.most:
            self.most, self.grew_at = waiting, time.monotonic()
        return self.most >= self.count

    def closed(self, reason):
        Path("queued.json").write_text(str(self.most), encoding="utf-8")
