"""Resolving the links of a page against its base URL."""

from __future__ import annotations

import re
from urllib.parse import urljoin

from nephila.http.urls import is_plain

_split_base = re.compile(r"((https?):[/][/][^/?#]*)([^?#]*)(\?[^#]*)?").match
_split_reference = re.compile(r"([^?#]*)(\?[^#]*)?(#.*)?", re.DOTALL).match
_has_scheme = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*):").match
_needs_care = re.compile(r"\A(?:[\x00- .?#]|//|[^/]*:)|[\\\t\n\r]|/\.|[?#]\Z|\?#").search
_CONTROLS_AND_SPACE = "".join(map(chr, range(33)))
_TABS_AND_NEWLINES = dict.fromkeys(b"\t\n\r")


class Base:
    """A URL that others are joined to.

    The result is `urllib.parse.urljoin`'s, with nothing escaped, except where that would lead
    to another page than a browser goes to: backslashes, empty path segments, an empty query.
    """

    __slots__ = ("_path", "_query", "_scheme", "folder", "origin", "url")

    def __init__(self, url: str) -> None:
        self.url = url
        match = _split_base(url)
        self.origin, self._scheme, self._path, self._query = match.groups("") if match else [""] * 4
        self.folder = self.origin + (self._path[: self._path.rfind("/") + 1] or "/")

    def join(self, reference: str) -> str:
        """ValueError if the reference has a malformed host."""
        if not reference or not self.origin:
            return urljoin(self.url, reference)
        if not _needs_care(reference):
            return (self.origin if reference[0] == "/" else self.folder) + reference
        if is_plain(reference):
            return reference
        return self._join_carefully(reference)

    def _join_carefully(self, reference: str) -> str:
        cleaned = reference.lstrip(_CONTROLS_AND_SPACE).translate(_TABS_AND_NEWLINES)
        scheme = self._scheme
        if named := _has_scheme(cleaned):
            scheme = named[1].lower()
            if scheme not in ("http", "https"):
                return urljoin(self.url, reference)
            cleaned = cleaned[named.end() :]
        match = _split_reference(cleaned)
        assert match
        path, query, fragment = match.groups("")
        path = path.replace("\\", "/")
        if scheme != self._scheme or path.startswith("//"):
            return urljoin(self.url, f"{scheme}://{path.lstrip('/')}{query}{fragment}")
        if not path:
            path, query = self._path, query or self._query
        elif path[0] == "/":
            path = _without_dot_segments(path)
        else:
            path = _without_dot_segments(self.folder[len(self.origin) :] + path)
        return "".join([self.origin, path, *(part for part in (query, fragment) if len(part) > 1)])


def _without_dot_segments(path: str) -> str:
    kept: list[str] = []
    for segment in path[1:].split("/"):
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    if segment in (".", ".."):
        kept.append("")
    return "/" + "/".join(kept)
