"""Wording that the steps and the reports share."""

from __future__ import annotations

from datetime import datetime

_LATEST_SHOWN = 32503680000.0  # the year 3000, beyond which Windows has no local time


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def local_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(min(seconds, _LATEST_SHOWN)):%Y-%m-%d %H:%M}"
