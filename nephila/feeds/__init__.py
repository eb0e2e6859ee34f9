"""Feeds: the files that a crawl's items are exported to."""

from nephila.feeds.followers import ItemLog
from nephila.feeds.options import ItemFilter, feed_option
from nephila.feeds.output import Report
from nephila.feeds.session import Feeds, write_feed

__all__ = ["Feeds", "ItemFilter", "ItemLog", "Report", "feed_option", "write_feed"]
