"""Pipelines that hold an item back while the things it names are downloaded."""

from __future__ import annotations

import asyncio
import inspect
import logging
from collections import OrderedDict
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple, Self, TypedDict

from twisted.python.failure import Failure

from nephila import signals
from nephila.awaiting import resolve, spawn
from nephila.http.request import NO_CALLBACK, Request
from nephila.http.response import Response
from nephila.settings import BaseSettings, Settings
from nephila.utils import arg_to_iter

logger = logging.getLogger(__name__)

RESULTS_REMEMBERED = 10_000


class FileException(Exception):
    """A file could not be downloaded or stored."""


class FileInfo(TypedDict):
    url: str
    path: str
    checksum: str | None
    status: str


FileInfoOrError = tuple[bool, Any]


class SpiderInfo(NamedTuple):
    """What hooks get as `info`."""

    spider: Any


class MediaPipeline:
    """Downloads the requests of `get_media_requests`, then calls `item_completed`.

    Items that name the same request share one download and its result.
    """

    LOG_FAILED_RESULTS = True
    SpiderInfo = SpiderInfo
    crawler: Any

    def __init__(
        self, download_func: None = None, settings: Any = None, *, crawler: Any = None
    ) -> None:
        if crawler is not None:
            self.crawler, settings = crawler, crawler.settings
        self._settings = settings if isinstance(settings, BaseSettings) else Settings(settings)
        self.allow_redirects = self._settings.getbool(self._key_for_pipe("MEDIA_ALLOW_REDIRECTS"))
        self._downloads: dict[bytes, asyncio.Task[FileInfoOrError]] = {}
        self._results: OrderedDict[bytes, FileInfoOrError] = OrderedDict()

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        return cls._build(crawler)

    @classmethod
    def _build(cls, crawler: Any, *arguments: Any) -> Self:
        """Give the constructor the crawler or, if it is of the older kind, the settings."""
        pipeline: Self
        subclass: Any = cls
        if hasattr(subclass, "from_settings"):
            pipeline = subclass.from_settings(crawler.settings)
        elif _accepts(subclass.__init__, "crawler"):
            pipeline = subclass(*arguments, crawler=crawler)
        else:
            pipeline = subclass(*arguments, settings=crawler.settings)
        pipeline.crawler = crawler
        crawler.signals.connect(pipeline._cancel_downloads, signals.spider_closed)
        return pipeline

    def _key_for_pipe(self, key: str, base_class_name: Any = None, settings: Any = None) -> str:
        """The setting's name with this class's in front, if there is such a setting."""
        own = f"{type(self).__name__.upper()}_{key}"
        return own if (settings or self._settings).get(own) is not None else key

    @cached_property
    def spiderinfo(self) -> Any:
        return self.SpiderInfo(self.crawler.spider)

    def open_spider(self, spider: Any = None) -> None:
        """Nothing to do; here for subclasses to call."""

    async def process_item(self, item: Any, spider: Any = None) -> Any:
        info = self.spiderinfo
        requests = arg_to_iter(await resolve(self.get_media_requests(item, info)))
        # A download is a Task of its own, as it may outlive the item that asked first.
        pending = [self._result_for(request, info, item) for request in requests]
        results = []
        for result in pending:
            ok, value = await asyncio.shield(result) if isinstance(result, asyncio.Task) else result
            results.append((ok, dict(value) if type(value) is dict else value))
        return await resolve(self.item_completed(results, item, info))

    def get_media_requests(self, item: Any, info: Any) -> Any:
        """The requests to download for the item."""
        return []

    def media_to_download(self, request: Request, info: Any, *, item: Any = None) -> Any:
        """Return a result to do without the download, or None."""
        return None

    def media_downloaded(
        self, response: Response, request: Request, info: Any, *, item: Any = None
    ) -> Any:
        """Return the result for a response, or raise."""
        return response

    def media_failed(self, failure: Failure, request: Request, info: Any) -> Any:
        """Return a Failure or raise; anything else counts as the result."""
        return failure

    def item_completed(self, results: list[FileInfoOrError], item: Any, info: Any) -> Any:
        """Return the item. `results` has (True, result) or (False, Failure) for each request."""
        for ok, failure in results:
            if not ok and self.LOG_FAILED_RESULTS:
                logger.error("%s could not get an item's media: %r", type(self), failure.value)
        return item

    def _hook(self, hook: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Call a hook with only the keywords that its generation knows."""
        function = getattr(hook, "__func__", hook)
        return hook(*arguments, **{k: v for k, v in keywords.items() if _accepts(function, k)})

    def _result_for(
        self, request: Request, info: Any, item: Any
    ) -> FileInfoOrError | asyncio.Task[FileInfoOrError]:
        if not isinstance(request, Request):
            raise TypeError(f"get_media_requests() must give requests, not {request!r:.80}")
        key = self.crawler.request_fingerprinter.fingerprint(request)
        if key in self._results:
            self._results.move_to_end(key)
            return self._results[key]
        if key not in self._downloads:
            self._downloads[key] = spawn(self._settle(key, request, info, item))
        return self._downloads[key]

    async def _settle(self, key: bytes, request: Request, info: Any, item: Any) -> FileInfoOrError:
        try:
            try:
                value = await self._obtain(request, info, item)
            except Exception as error:
                value = await resolve(self.media_failed(_failure(error), request, info))
        except Exception as error:
            value = _failure(error)
        finally:
            del self._downloads[key]
        failed = isinstance(value, Failure)
        result = (False, _without_frames(value.value)) if failed else (True, value)
        self._results[key] = result
        if len(self._results) > RESULTS_REMEMBERED:
            self._results.popitem(last=False)
        return result

    async def _obtain(self, request: Request, info: Any, item: Any) -> Any:
        held = await resolve(self._hook(self.media_to_download, request, info, item=item))
        if held is not None:
            return held
        request.callback, request.errback = NO_CALLBACK, None
        self._modify_media_request(request)
        response = await self.crawler.engine.download_async(request)
        spooled = response.body_file
        try:
            stored = self._hook(self.media_downloaded, response, request, info, item=item)
            return await resolve(stored)
        finally:
            if spooled is not None:
                spooled.unlink(missing_ok=True)

    def _modify_media_request(self, request: Request) -> None:
        if not self.allow_redirects:
            request.meta["handle_httpstatus_all"] = True

    def _cancel_downloads(self) -> None:
        for download in self._downloads.values():
            download.cancel()


@cache
def _accepts(function: Callable[..., Any], keyword: str) -> bool:
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def _failure(error: BaseException) -> Failure:
    return Failure(error)  # type: ignore[no-untyped-call]


def _without_frames(error: BaseException) -> Failure:
    """A traceback would keep the response and the item in memory as long as the result."""
    error.__traceback__ = error.__context__ = error.__cause__ = None
    return _failure(error)
