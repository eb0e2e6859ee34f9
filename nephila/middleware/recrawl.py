"""Asks for a page that the crawl directory holds only if it changed, and guards the copy held."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Self

from nephila.exceptions import NotConfigured, RequestRefused
from nephila.middleware.base import web_parts

if TYPE_CHECKING:
    from nephila.http import Request, Response
    from nephila.store.states import UrlRecord

_LOGIN_WORDS = (
    r"log[-_]?[io]n|sign[-_]?[io]n|sso|o?auth2?|authenticate|authorize|passport|cas|saml2?"
)
_LOGIN = re.compile(rf"(?:^|[/._-])(?:{_LOGIN_WORDS}|denglu)(?:$|[/.;])", re.IGNORECASE)
_VALIDATORS = (b"If-None-Match", b"If-Modified-Since")


class RecrawlMiddleware:
    def __init__(self, crawler: Any) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        if crawler.directory is None or not crawler.settings.getbool("RECRAWL_ENABLED"):
            raise NotConfigured
        return cls(crawler)

    def process_request(self, request: Request, spider: Any = None) -> None:
        if request.meta.pop("is_conditional", False):  # inherited by a retry or a redirect
            for name in _VALIDATORS:
                request.headers.pop(name, None)
        if (held := self._held(request)) is None:
            return
        for name, value in zip(_VALIDATORS, (held.etag, held.last_modified), strict=True):
            if value:
                request.headers[name] = value.encode("latin-1")
                request.meta["is_conditional"] = True
        allowed = request.meta.get("handle_httpstatus_list", ())
        request.meta["handle_httpstatus_list"] = sorted({*allowed, 304})

    def process_response(
        self, request: Request, response: Response, spider: Any = None
    ) -> Response:
        location = response.headers.get(b"Location") if 300 <= response.status < 400 else None
        if location and not is_login_page(request.url) and self._held(request):
            try:
                target = response.urljoin(location.decode("latin-1"))
            except ValueError:
                return response
            if is_login_page(target):
                message = "it now redirects to a login page, so the copy we hold stays"
                raise RequestRefused(f"{message} (--cookies and --header log in)", "login")
        return response

    def _held(self, request: Request) -> UrlRecord | None:
        """The page's record, if we hold its text. A spider's own callback needs the whole page."""
        from nephila.store.urls import find_url

        if request.method != "GET" or request.callback is not None:
            return None
        record = find_url(self._crawler.engine.scheduler.db, request.url)
        return record if record is not None and record.digest else None


def is_login_page(url: str) -> bool:
    if (parts := web_parts(url)) is None:
        return False
    places = (parts.host.partition(".")[0], parts.target.partition("?")[0])
    return any(map(_LOGIN.search, places))
