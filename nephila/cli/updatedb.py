"""`nephila updatedb DIR`."""

from __future__ import annotations

import argparse

from nephila.cli import command
from nephila.exceptions import UsageError


class Command(command.Command):
    example = "nephila updatedb crawl"

    def syntax(self) -> str:
        return "DIR [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--no-additions", action="store_true", help="add no new URLs")
        parser.add_argument("--filter", metavar="FILE", help="the URL filter, from now on")

    def run(self, args: list[str], opts: command.Options) -> None:
        from nephila.steps.updatedb import updatedb

        if len(args) != 1:
            raise UsageError()
        segments, added = updatedb(args[0], not opts.no_additions, opts.filter)
        print(
            f"Applied {', '.join(segments)}: {added:,} new URLs" if segments else "Nothing to apply"
        )
