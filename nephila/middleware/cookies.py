"""Keeps the cookies that sites set, and sends them back. No value is ever logged."""

from __future__ import annotations

import ast
import logging
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from nephila.exceptions import NotConfigured
from nephila.http.cookies import Cookie, CookieJar, cookie_header, make_cookie
from nephila.middleware.base import web_parts

if TYPE_CHECKING:
    from nephila.http import Request, Response

logger = logging.getLogger(__name__)

# A retry or redirect inherits the header we wrote. This meta key holds that header's checksum and
# the names in it that the user gave, so that the rest can be taken afresh from the jar.
_WRITTEN = "_cookie_header"


class CookiesMiddleware:
    """`jars` holds a CookieJar for each value of meta["cookiejar"]; the default one is None's."""

    state_name = "cookies"

    def __init__(self, debug: bool = False) -> None:
        self.jars: defaultdict[Any, CookieJar] = defaultdict(CookieJar)
        self.debug = debug
        self._saved_keys: list[Any] = []

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        if not crawler.settings.getbool("COOKIES_ENABLED"):
            raise NotConfigured
        return cls(crawler.settings.getbool("COOKIES_DEBUG"))

    def process_request(self, request: Request, spider: Any = None) -> None:
        meta = request.meta
        if meta.get("dont_merge_cookies") or web_parts(request.url) is None:
            return
        jar = self.jars[meta.get("cookiejar")]
        if request.cookies:
            for cookie in _cookies_of(request):
                jar.set_cookie(cookie)
        kept = jar.cookies_for(request.url)
        if kept or b"Cookie" in request.headers:
            self._write_header(request, kept)

    def process_response(
        self, request: Request, response: Response, spider: Any = None
    ) -> Response:
        meta = request.meta
        if b"Set-Cookie" not in response.headers or meta.get("dont_merge_cookies"):
            return response
        if web_parts(request.url) is None:
            return response
        jar = self.jars[meta.get("cookiejar")]
        cookies = jar.make_cookies(response, request)
        for cookie in cookies:
            jar.set_cookie(cookie)
        names = [cookie.name for cookie in cookies]
        if _WRITTEN in meta:  # from here on, the site's newer values replace the user's
            checksum, *own = meta[_WRITTEN]
            meta[_WRITTEN] = [checksum, *(name for name in own if name not in names)]
        if self.debug:
            logger.debug("Received cookies from %s: %s", response, names)
        return response

    def saved_state(self) -> list[Any] | None:
        keys = list(self.jars)
        if keys == self._saved_keys and not any(jar.changed for jar in self.jars.values()):
            return None
        self._saved_keys = keys
        state = []
        for key, jar in self.jars.items():
            jar.changed = False
            if rows := [[c.name, c.value, c.domain, c.path, c.secure, c.expires] for c in jar]:
                state.append([repr(key), rows])
        return state

    def restore_state(self, state: list[Any]) -> None:
        for written_key, rows in state:
            try:
                jar = self.jars[ast.literal_eval(written_key)]
            except (ValueError, SyntaxError):
                logger.warning("Cookie jar %s is lost: its key is not a plain value", written_key)
                continue
            for row in rows:
                jar.set_cookie(Cookie(*row))

    def _write_header(self, request: Request, kept: list[Cookie]) -> None:
        own = _own_pairs(request)
        own_names = [_name(pair) for pair in own]
        if kept := [cookie for cookie in kept if cookie.name not in own_names]:
            own.append(cookie_header(kept))
        if header := b"; ".join(own):
            request.headers[b"Cookie"] = header
            request.meta[_WRITTEN] = [zlib.crc32(header), *own_names]
            if self.debug:
                names = own_names + [cookie.name for cookie in kept]
                logger.debug("Sending cookies to %s: %s", request, names)
        else:
            request.headers.pop(b"Cookie", None)


def _own_pairs(request: Request) -> list[bytes]:
    """The parts of the request's Cookie header that the user wrote."""
    header = b"; ".join(request.headers.getlist(b"Cookie"))
    if not header:
        return []
    pairs = [pair for part in header.split(b";") if (pair := part.strip())]
    checksum, *own = request.meta.get(_WRITTEN, [None])
    if checksum != zlib.crc32(header):
        return pairs
    return [pair for pair in pairs if _name(pair) in own]


def _name(pair: bytes) -> str:
    name, equals, _ = pair.partition(b"=")
    return _as_text(name.strip()) if equals else ""


def _cookies_of(request: Request) -> Iterator[Cookie]:
    """`request.cookies`, a dict of values or a list of dicts, as if its URL had set them."""
    given: Any = request.cookies
    if isinstance(given, Mapping):
        given = [{"name": name, "value": value} for name, value in given.items()]
    for fields in given:
        name, value, cookie = fields.get("name"), fields.get("value"), None
        if name is not None and value is not None:
            cookie = make_cookie(
                _as_text(name).strip(),
                _as_text(value).partition(";")[0].strip(),
                request.url,
                domain=_as_text(fields.get("domain") or ""),
                path=_as_text(fields.get("path") or "/"),
                secure=bool(fields.get("secure", request.url.startswith("https:"))),
            )
        if cookie is None:
            logger.warning(
                "Cookie %r of %s is left out: it needs a name, a value with no line break, "
                "and no domain but the URL's own",
                *(name, request),
            )
        else:
            yield cookie


def _as_text(value: object) -> str:
    return value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else str(value)
