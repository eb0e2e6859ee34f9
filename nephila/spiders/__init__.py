"""Spider classes: what to fetch first, and what to make of each response."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nephila.spiders.base import Spider

if TYPE_CHECKING:
    from nephila.spiders.crawl import CrawlSpider, Rule

__all__ = ["CrawlSpider", "Rule", "Spider"]

_HOMES = {
    "CrawlSpider": "crawl",
    "Rule": "crawl",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
