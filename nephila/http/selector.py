"""parsel's selectors, built from a response."""

from __future__ import annotations

import re
import weakref
from typing import Any, Self

import parsel

from nephila.http.parsing import parse_html
from nephila.http.response import HtmlResponse, TextResponse, XmlResponse
from nephila.utils import to_bytes

_may_be_json_or_xml = re.compile(r"\s*+(?:[\[{]|<\?xml)").match


class SelectorList(parsel.SelectorList["Selector"]):
    """The selectors that a query matched."""


class Selector(parsel.Selector):
    """Selects parts of a response, or of `text`, by CSS, XPath or JMESPath.

    `type` is "html", "xml", "json" or "text". It defaults to the response's kind, and to "html"
    for `text`.
    """

    __slots__ = ("_response",)
    selectorlist_cls = SelectorList  # type: ignore[assignment]

    def __init__(
        self,
        response: TextResponse | None = None,
        text: str | None = None,
        type: str | None = None,
        **kwargs: Any,
    ) -> None:
        if text is not None:
            if response is not None:
                raise ValueError("Selector takes a response or text, not both")
            kind = XmlResponse if type == "xml" else HtmlResponse
            response = kind("about:blank", body=to_bytes(text, errors="replace"), encoding="utf-8")
        self._response: TextResponse | weakref.ref[TextResponse] | None = response
        if response is None:
            super().__init__(None, type, **kwargs)
            return
        if isinstance(response, str | bytes):
            raise TypeError("Selector's first argument is a response; pass markup as text=")
        text = response.text
        type = type or response.selector_type
        base_url = kwargs.setdefault("base_url", response.url)
        if type == "html" or not (type or _may_be_json_or_xml(text)):
            is_utf8 = response.encoding == "utf-8" and "\ufffd" not in text
            root = parse_html(text, base_url, response.body if is_utf8 else b"")
            super().__init__(None, "html", root=root, **kwargs)
        else:
            super().__init__(text, type, **kwargs)

    @classmethod
    def owned_by(cls, response: TextResponse) -> Self:
        """A selector for the response to keep. With no cycle, the tree is freed along with it."""
        selector = cls(response)
        selector._response = weakref.ref(response)
        return selector

    @property
    def response(self) -> TextResponse | None:
        return self._response() if isinstance(self._response, weakref.ref) else self._response
