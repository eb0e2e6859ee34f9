"""An add-on that every case runs with: it writes the final stats to a file."""

import json
from pathlib import Path

from scrapy import signals


class Probe:
    @classmethod
    def from_crawler(cls, crawler):
        probe = cls()
        probe.crawler = crawler
        crawler.signals.connect(probe.write, signals.engine_stopped)
        return probe

    def update_settings(self, settings):
        pass

    def write(self):
        with Path("stats.jsonl").open("a", encoding="utf-8") as file:
            print(json.dumps(self.crawler.stats.get_stats(), default=str), file=file)
