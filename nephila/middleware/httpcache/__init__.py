"""The HTTP cache: a middleware, a policy for what to keep, and a storage to keep it in."""

from nephila.middleware.httpcache.middleware import HttpCacheMiddleware
from nephila.middleware.httpcache.policies import DummyPolicy, RFC2616Policy
from nephila.middleware.httpcache.storage import FilesystemCacheStorage

__all__ = ["DummyPolicy", "FilesystemCacheStorage", "HttpCacheMiddleware", "RFC2616Policy"]
