"""`nephila fetch DIR`."""

from __future__ import annotations

import argparse
import time
from typing import Any

from nephila.cli import command, site_options
from nephila.exceptions import UsageError


class Command(command.Command):
    example = "nephila fetch crawl --threads 20"

    def syntax(self) -> str:
        return "DIR [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        site_options.add_fetching_options(parser)
        super().add_options(parser)

    def run(self, args: list[str], opts: command.Options) -> None:
        from nephila.steps.fetch import FetchListSpider, pending_fetchlists
        from nephila.steps.options import remember_options
        from nephila.store import CrawlDirectory

        if len(args) != 1:
            raise UsageError()
        if "://" in args[0]:
            raise UsageError("fetch takes a crawl directory; to look at a URL, use `nephila shell`")
        site_options.check_fetching_options(opts)
        with CrawlDirectory.acquire(args[0], None) as directory:
            names = pending_fetchlists(directory)
            options = remember_options(directory, threads=opts.threads)
        if not names:
            print("There is no fetch list waiting; `nephila generate` makes one")
            return
        self.settings.update(site_options.fetching_settings(opts, options), "spider")
        self.settings.set("JOBDIR", args[0], "cmdline")
        process, began = self.crawler_process, time.monotonic()

        def fetch_next(_: object = None, last: Any = None) -> None:
            if last is not None and not last.is_complete:
                return
            if names and not process.stopped_by:
                crawler = process.create_crawler(FetchListSpider)
                if opts.max_time:
                    left = max(0.001, opts.max_time - (time.monotonic() - began))
                    crawler.settings.set("CLOSESPIDER_TIMEOUT", left, "spider")
                done = process.crawl(crawler, fetchlist=names.pop(0), scope=options.scope)
                done.addCallback(fetch_next, crawler)

        fetch_next()
        process.start()
