"""Turning a Request into a Response: handlers by scheme, and the HTTP/1.1 client under them."""

from nephila.engine.downloader.dispatch import Downloader

__all__ = ["Downloader"]
