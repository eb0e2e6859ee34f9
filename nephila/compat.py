"""Scrapy's module names."""

from types import ModuleType


def stand_in(name: str) -> ModuleType | None:
    return None
