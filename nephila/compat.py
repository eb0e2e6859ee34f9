"""Scrapy's module names, as one table onto Nephila's own."""

from __future__ import annotations

import importlib.machinery
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

SCRAPY_VERSION = (2, 19, 0)

# A module under `scrapy`, and the modules under `nephila` whose names it has.
MODULES = {
    "": "http items spiders http.selector",
    "cmdline": "cli.dispatch",
    "commands": "cli.command",
    "commands.crawl": "cli.crawl",
    "commands.runspider": "cli.runspider",
    "core.downloader.handlers.http11": "engine.downloader.http exceptions",
    "crawler": "engine.crawler engine.runner",
    "downloadermiddlewares.cookies": "middleware.cookies",
    "downloadermiddlewares.defaultheaders": "middleware.defaults",
    "downloadermiddlewares.downloadtimeout": "middleware.defaults",
    "downloadermiddlewares.httpauth": "middleware.httpauth",
    "downloadermiddlewares.httpcache": "middleware.httpcache",
    "downloadermiddlewares.httpcompression": "middleware.compression",
    "downloadermiddlewares.httpproxy": "middleware.proxy",
    "downloadermiddlewares.offsite": "middleware.offsite",
    "downloadermiddlewares.redirect": "middleware.redirect",
    "downloadermiddlewares.retry": "middleware.retry",
    "downloadermiddlewares.robotstxt": "middleware.robots",
    "downloadermiddlewares.stats": "middleware.stats",
    "downloadermiddlewares.useragent": "middleware.defaults",
    "dupefilters": "engine.dupefilter",
    "exceptions": "exceptions",
    "exporters": "feeds.exporters",
    "extensions.closespider": "extensions.closespider",
    "extensions.httpcache": "middleware.httpcache",
    "extensions.logstats": "extensions.logstats",
    "extensions.throttle": "extensions.throttle",
    "http": "http",
    "http.cookies": "http.cookies",
    "http.headers": "http.headers",
    "http.request": "http.request",
    "http.request.form": "http.form",
    "http.request.json_request": "http.request",
    "http.response": "http.response",
    "http.response.html": "http.response",
    "http.response.json": "http.response",
    "http.response.text": "http.response",
    "http.response.xml": "http.response",
    "item": "items",
    "link": "http.link",
    "linkextractors": "http.linkextractor",
    "linkextractors.lxmlhtml": "http.linkextractor",
    "loader": "http.loader",
    "logformatter": "engine.logformatter",
    "pipelines.files": "pipelines.files",
    "pipelines.images": "pipelines.images",
    "pipelines.media": "pipelines.media",
    "responsetypes": "http.responsetypes",
    "selector": "http.selector",
    "selector.unified": "http.selector",
    "settings": "settings",
    "settings.default_settings": "settings.defaults",
    "signalmanager": "signals",
    "signals": "signals",
    "spiderloader": "spiders.loader",
    "spidermiddlewares.base": "engine.spider_chain",
    "spidermiddlewares.depth": "middleware.depth",
    "spidermiddlewares.httperror": "middleware.httperror",
    "spidermiddlewares.referer": "middleware.referer",
    "spidermiddlewares.start": "middleware.start",
    "spidermiddlewares.urllength": "middleware.urllength",
    "spiders": "spiders http",
    "spiders.crawl": "spiders.crawl",
    "spiders.feed": "spiders.feed",
    "spiders.sitemap": "spiders.sitemap http.sitemaps",
    "statscollectors": "engine.stats",
    "utils.defer": "awaiting",
    "utils.httpobj": "http.urls",
    "utils.log": "log",
    "utils.misc": "components utils",
    "utils.project": "project",
    "utils.python": "utils",
    "utils.reactor": "engine.reactor",
    "utils.request": "http.fingerprint http.request",
    "utils.response": "http.response",
    "utils.serialize": "feeds.exporters",
    "utils.sitemap": "http.sitemaps",
    "utils.spider": "spiders.loader spiders.base",
    "utils.url": "http.urls",
}
# Scrapy's name, and ours where it differs.
RENAMED = {
    "ScrapyCommand": "Command",
    "HTTP11DownloadHandler": "HttpHandler",
    "LxmlLinkExtractor": "LinkExtractor",
    "deferred_from_coro": "as_deferred",
    "deferred_to_future": "as_future",
    "maybe_deferred_to_future": "as_future",
    "ensure_awaitable": "resolve",
    "walk_modules": "walk_modules_iter",
}
# What to use in place of a module that Nephila lacks, and of everything under it.
ALTERNATIVES = {
    "conf": "use crawler.settings, or scrapy.utils.project.get_project_settings()",
    "contracts": "test callbacks with pytest, on an HtmlResponse that you build",
    "contrib": "Scrapy removed it too: leave 'contrib.' out, as in scrapy.spiders",
    "core": "use crawler.engine; DUPEFILTER_CLASS and DOWNLOAD_HANDLERS replace its parts",
    "extensions.feedexport": "use the FEEDS setting, which writes local files",
    "extensions.telnet": "Nephila opens no port; remove the import",
    "loader.processors": "use itemloaders.processors",
    "log": "use spider.logger, or the logging module",
    "mail": "use smtplib",
    "pqueues": "Nephila always favours the least busy host; remove the import",
    "shell": "use the command `nephila shell URL`, or breakpoint()",
    "spider": "use scrapy.spiders",
    "spidermiddlewares.offsite": "use scrapy.downloadermiddlewares.offsite",
    "squeues": 'set SCHEDULER_MEMORY_QUEUE and SCHEDULER_DISK_QUEUE to "fifo" or "lifo"',
    "utils.reqser": "use Request.to_dict() and scrapy.utils.request.request_from_dict()",
    "xlib": "use crawler.signals.connect()",
}
_OTHERWISE = "docs/coming-from-scrapy.md lists what to use instead"

_modules: dict[str, ModuleType] = {}
_hidden: list[bool] = []


def install() -> None:
    """Make `import scrapy` mean Nephila, and install the reactor. Call it before users' imports."""
    from nephila.engine.reactor import process_reactor

    process_reactor()
    if not _hidden:
        _hidden.append(importlib.machinery.PathFinder.find_spec("scrapy") is not None)
        for name in [name for name in sys.modules if _path_of(name) is not None]:
            del sys.modules[name]
        sys.meta_path.insert(0, _Finder())


def hides_scrapy() -> bool:
    """Whether `install` has put Nephila in front of a real Scrapy."""
    return any(_hidden)


def stand_in(name: str) -> ModuleType | None:
    """The module that has the names of one of Scrapy's, or None if the name is not Scrapy's."""
    path = _path_of(name)
    if path is None:
        return None
    if name not in _modules:
        if not _is_provided(path):
            raise ModuleNotFoundError(_explain_missing(name, path))
        _modules[name] = _StandIn(name)
    return _modules[name]


class _StandIn(ModuleType):
    def __init__(self, name: str) -> None:
        super().__init__(name, "Nephila's objects under Scrapy's names.")
        self.__path__ = []
        if name == "scrapy":
            self.version_info = SCRAPY_VERSION
            self.__version__ = ".".join(map(str, SCRAPY_VERSION))

    def __getattr__(self, name: str) -> Any:
        path = _path_of(self.__name__) or ""
        homes = (import_module(f"nephila.{home}") for home in MODULES.get(path, "").split())
        if name == "__all__":
            names = (getattr(home, "__all__", None) or vars(home) for home in homes)
            return [public for group in names for public in group if not public.startswith("_")]
        if not name.startswith("__"):
            if _is_provided(f"{path}.{name}".lstrip(".")):
                return import_module(f"{self.__name__}.{name}")
            for home in homes:
                for ours in (name, RENAMED.get(name, name)):
                    if hasattr(home, ours):
                        setattr(self, name, value := getattr(home, ours))
                        return value
        raise AttributeError(_explain_missing(f"{self.__name__}.{name}", path))


class _Finder:
    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if stand_in(name) is None:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType | None:
        return stand_in(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def _path_of(name: str) -> str | None:
    top, _, path = name.partition(".")
    return path if top == "scrapy" else None


def _is_provided(path: str) -> bool:
    return path in MODULES or any(known.startswith(f"{path}.") for known in MODULES)


def _explain_missing(name: str, path: str) -> str:
    matches = [known for known in ALTERNATIVES if f"{path}.".startswith(f"{known}.")]
    advice = ALTERNATIVES[max(matches, key=len)] if matches else _OTHERWISE
    return f"Nephila stands in for Scrapy and does not provide {name}: {advice}"
