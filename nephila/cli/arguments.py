"""Types of arguments that several commands take."""

from __future__ import annotations

import argparse
import math
import re

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = re.compile(r"(\d{1,12}(?:\.\d*)?|\.\d+) ?([smhdw]?)", re.ASCII)


def duration(text: str) -> float:
    """Seconds, from such as 3600, 90m, 12h, 7d or 2w."""
    match = _DURATION.fullmatch(text.strip().lower())
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"needs a time such as 3600, 90m, 12h or 7d, not {text!r}")
    return float(match[1]) * _SECONDS[match[2]]


def not_negative(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise argparse.ArgumentTypeError(f"needs a number from 0 up, not {text!r}")
    return number
