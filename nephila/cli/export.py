"""`nephila export`."""

from __future__ import annotations

import argparse
import sys
from datetime import datetime

from nephila.cli import command
from nephila.exceptions import CrawlError, UsageError


class Command(command.Command):
    example = "nephila export example -O pages.jsonl --changed-since 2025-03-01"

    def syntax(self) -> str:
        return "DIR -O FILE [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        add = parser.add_mutually_exclusive_group(required=True).add_argument
        add("-O", dest="replaced", metavar="FILE", help="a .jsonl, .json, .csv or .xml, or -")
        add("-o", dest="extended", metavar="FILE", help="the same, adding to the file")
        add = parser.add_argument
        add("--unique", action="store_true", help="leave out near duplicates too")
        add("--changed-since", type=_time, metavar="DATE", help="only what is new, changed or gone")

    def run(self, args: list[str], opts: command.Options) -> None:
        from nephila.feeds import write_feed
        from nephila.steps.export import export_rows
        from nephila.store import CrawlDirectory

        if len(args) != 1:
            raise UsageError
        rows = export_rows(CrawlDirectory.open(args[0]), opts.unique, opts.changed_since)
        replaces = opts.replaced is not None
        report = write_feed(opts.replaced if replaces else opts.extended, rows, replaces)
        if report.error:
            raise CrawlError(f"{report.path}: {report.error}")
        print(f"Wrote {report.count:,} rows to {report.path}", file=sys.stderr)


def _time(text: str) -> float:
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise argparse.ArgumentTypeError(
            f"needs a date such as 2025-03-01 or 2025-03-01T08:30+08:00, not {text!r}"
        ) from None
