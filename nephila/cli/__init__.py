"""The `nephila` command: arguments, progress and messages."""

from nephila.cli.dispatch import execute as main

__all__ = ["main"]
