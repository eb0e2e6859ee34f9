"""The crawl directory: the crawl database, and segments of archived responses and journals."""

from nephila.store.directory import CrawlDirectory

__all__ = ["CrawlDirectory"]
