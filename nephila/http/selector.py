"""parsel's selectors, built from a response."""

from __future__ import annotations

from typing import Any

import parsel

from nephila.http.response import HtmlResponse, JsonResponse, TextResponse, XmlResponse


class SelectorList(parsel.SelectorList["Selector"]):
    """The selectors that a query matched."""


class Selector(parsel.Selector):
    """Selects parts of a response, or of `text`, by CSS, XPath or JMESPath."""

    __slots__ = ("response",)
    selectorlist_cls = SelectorList

    def __init__(
        self,
        response: TextResponse | None = None,
        text: str | None = None,
        type: str | None = None,
        **kwargs: Any,
    ) -> None:
        if response is not None:
            text = response.text
            kwargs.setdefault("base_url", response.url)
            kinds = (HtmlResponse, "html"), (XmlResponse, "xml"), (JsonResponse, "json")
            type = type or next((name for cls, name in kinds if isinstance(response, cls)), None)
        self.response = response
        super().__init__(text=text, type=type, **kwargs)
