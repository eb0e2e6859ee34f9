"""Responses: bytes, and the kinds that are text."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from nephila.exceptions import NotSupported
from nephila.http.headers import Headers, HeadersLike
from nephila.http.joining import Base
from nephila.http.link import Link
from nephila.http.request import Callback, Request
from nephila.http.urls import redact

if TYPE_CHECKING:
    from nephila.http.selector import Selector, SelectorList

_NOT_TEXT = "Response content isn't text"


class Response:
    """What a server answered. A Headers object given as `headers` is copied."""

    attributes: tuple[str, ...] = (
        *("url", "headers", "body", "flags", "status", "request"),
        *("certificate", "ip_address", "protocol"),
    )

    body_file: Path | None = None  # holds a large body, which `body` reads on first use
    _base: Base | None = None

    def __init__(
        self,
        url: str,
        status: int = 200,
        headers: HeadersLike | None = None,
        body: bytes = b"",
        flags: list[str] | None = None,
        request: Request | None = None,
        certificate: Any = None,
        ip_address: IPv4Address | IPv6Address | None = None,
        protocol: str | None = None,
    ) -> None:
        if not isinstance(url, str):
            raise TypeError(f"{type(self).__name__} url must be str, got {type(url).__name__}")
        self._url = url
        self.status = int(status)
        self._headers = Headers(headers)
        self._body = body if type(body) is bytes else self._as_bytes(body)
        self.flags = list(flags) if flags else []
        self.request = request
        self.certificate = certificate
        self.ip_address = ip_address
        self.protocol = protocol

    def _as_bytes(self, body: object) -> bytes:
        if body is None:
            return b""
        if isinstance(body, bytes):
            return body
        raise TypeError(
            f"Response body must be bytes, got {type(body).__name__}; "
            "TextResponse and HtmlResponse take a str with an encoding"
        )

    @property
    def url(self) -> str:
        return self._url

    @property
    def body(self) -> bytes:
        if not self._body and self.body_file is not None:
            self._body = self.body_file.read_bytes()
        return self._body

    @property
    def headers(self) -> Headers:
        return self._headers

    @headers.setter
    def headers(self, headers: HeadersLike | None) -> None:
        self._headers = headers if isinstance(headers, Headers) else Headers(headers)

    @property
    def meta(self) -> dict[str, Any]:
        if self.request is None:
            raise AttributeError("Response.meta not available: the response has no request")
        return self.request.meta

    @property
    def cb_kwargs(self) -> dict[str, Any]:
        if self.request is None:
            raise AttributeError("Response.cb_kwargs not available: the response has no request")
        return self.request.cb_kwargs

    def __repr__(self) -> str:
        return f"<{self.status} {redact(self._url)}>"

    def copy(self) -> Self:
        return self.replace()

    def replace(self, *args: Any, cls: type[Response] | None = None, **kwargs: Any) -> Self:
        """A response like this one but for the given arguments."""
        body_file = None if "body" in kwargs else self.body_file
        kwargs.setdefault("body", self._body)
        for name in self.attributes:
            if name not in kwargs:
                kwargs[name] = getattr(self, name)
        response = (cls or type(self))(*args, **kwargs)
        response.body_file = body_file
        return response  # type: ignore[return-value]

    @property
    def text(self) -> str:
        raise AttributeError(_NOT_TEXT)

    def css(self, query: str) -> SelectorList:
        raise NotSupported(_NOT_TEXT)

    def xpath(self, query: str, **kwargs: Any) -> SelectorList:
        raise NotSupported(_NOT_TEXT)

    def jmespath(self, query: str, **kwargs: Any) -> SelectorList:
        raise NotSupported(_NOT_TEXT)

    @property
    def base(self) -> Base:
        """What the page's links resolve against."""
        if self._base is None:
            self._base = Base(self._find_base_url())
        return self._base

    def _find_base_url(self) -> str:
        return self._url

    def urljoin(self, url: str) -> str:
        return self.base.join(url)

    def follow(self, url: Any, callback: Callback | None = None, **kwargs: Any) -> Request:
        return Request(self.urljoin(url.url if isinstance(url, Link) else url), callback, **kwargs)

    def follow_all(self, urls: Iterable[Any], *args: Any, **kwargs: Any) -> Iterator[Request]:
        return (self.follow(url, *args, **kwargs) for url in urls)


class TextResponse(Response):
    """A response that is decoded as a browser would, once and on first use."""

    attributes = (*Response.attributes, "encoding")

    _decoded: tuple[str, str] | None = None
    _selector: Selector | None = None

    def __init__(self, *args: Any, encoding: str | None = None, **kwargs: Any) -> None:
        self._encoding = encoding
        super().__init__(*args, **kwargs)

    def _as_bytes(self, body: object) -> bytes:
        if not isinstance(body, str):
            return super()._as_bytes(body)
        if self._encoding is None:
            raise TypeError(f"A {type(self).__name__} with a str body needs an encoding")
        return body.encode(self._encoding)

    def _decode(self) -> tuple[str, str]:
        from w3lib.encoding import html_to_unicode

        if self._decoded is None:
            label = (self.headers.get(b"Content-Type") or b"").decode("latin-1")
            label = f"text/html; charset={self._encoding}" if self._encoding else label
            self._decoded = html_to_unicode(label, self.body, url=self._url)
        return self._decoded

    @property
    def encoding(self) -> str:
        return self._encoding or self._decode()[0]

    @property
    def text(self) -> str:
        return self._decode()[1]

    def json(self) -> Any:
        return json.loads(self.text)

    @property
    def selector(self) -> Selector:
        if self._selector is None:
            from nephila.http.selector import Selector

            self._selector = Selector(self)
        return self._selector

    def css(self, query: str) -> SelectorList:
        return self.selector.css(query)  # type: ignore[return-value]

    def xpath(self, query: str, **kwargs: Any) -> SelectorList:
        return self.selector.xpath(query, **kwargs)  # type: ignore[return-value]

    def jmespath(self, query: str, **kwargs: Any) -> SelectorList:
        return self.selector.jmespath(query, **kwargs)  # type: ignore[return-value]

    def _find_base_url(self) -> str:
        from w3lib.html import get_base_url

        return get_base_url(self.text, self._url, self.encoding)


class HtmlResponse(TextResponse):
    """A response whose selector parses HTML."""


class XmlResponse(TextResponse):
    """A response whose selector parses XML."""


class JsonResponse(TextResponse):
    """A response whose selector takes JMESPath queries."""


def get_base_url(response: Response) -> str:
    """The URL of the page's `<base>` element if it has one, or else its own."""
    return response.base.url


def get_meta_refresh(
    response: Response, ignore_tags: Iterable[str] = ("script", "noscript")
) -> tuple[float, str] | tuple[None, None]:
    """The delay in seconds and the absolute URL of the page's meta refresh."""
    from w3lib import html

    encoding = getattr(response, "encoding", "utf-8")
    return html.get_meta_refresh(response.text, response.url, encoding, ignore_tags)


def response_status_message(status: bytes | float | str) -> str:
    """The code and its reason phrase, such as `404 Not Found`."""
    from http.client import responses

    return f"{int(status)} {responses.get(int(status), 'Unknown Status')}"
