"""Requests that submit forms."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlencode, urlsplit

from nephila.http.request import Request
from nephila.utils import is_listlike, to_bytes

FormData = Mapping[str, Any] | Iterable[tuple[str, Any]]


class FormRequest(Request):
    """A request that carries `formdata`: as the body of a POST, or else as the query."""

    __slots__ = ()

    def __init__(self, *args: Any, formdata: FormData | None = None, **kwargs: Any) -> None:
        if formdata and len(args) < 3 and kwargs.get("method") is None:
            kwargs["method"] = "POST"
        super().__init__(*args, **kwargs)
        if not formdata:
            return
        query = urlencode(_encoded_fields(formdata, self.encoding))
        if self.method == "POST":
            self.headers.setdefault(b"Content-Type", b"application/x-www-form-urlencoded")
            self._body = query.encode()
        else:
            self._set_url(urlsplit(self.url)._replace(query=query).geturl())


def _encoded_fields(formdata: FormData, encoding: str) -> list[tuple[bytes, bytes]]:
    pairs = formdata.items() if isinstance(formdata, Mapping) else formdata
    return [
        (to_bytes(name, encoding), to_bytes(value, encoding))
        for name, values in pairs
        for value in (values if is_listlike(values) else [values])
    ]
