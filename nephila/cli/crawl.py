"""`nephila crawl NAME` and `nephila crawl SEED...`."""

from __future__ import annotations

from nephila.cli.command import Options, SpiderCommand


class Command(SpiderCommand):
    def run(self, args: list[str], opts: Options) -> None:
        self.crawler_process.crawl(args[0], **opts.spargs)
        self.crawler_process.start()
