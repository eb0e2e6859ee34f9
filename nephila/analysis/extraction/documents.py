"""Extraction from plain text, PDF and Office files. Their parsers are imported on first use."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from importlib import import_module
from pathlib import PurePosixPath
from urllib.parse import unquote

from nephila.analysis.extraction import markup
from nephila.analysis.extraction.extracted import Extracted, one_line, printable
from nephila.analysis.extraction.language import find_language

MAX_CHARACTERS = 20_000_000
"""A document with more text than this is refused: compression lets a small file hold any amount."""

_OFFICE = "application/vnd.openxmlformats-officedocument"
_KIND_OF_TYPE = {
    "text/plain": "text",
    "text/markdown": "text",
    "application/pdf": "pdf",
    "application/x-pdf": "pdf",
    f"{_OFFICE}.wordprocessingml.document": "docx",
    f"{_OFFICE}.spreadsheetml.sheet": "xlsx",
    f"{_OFFICE}.presentationml.presentation": "pptx",
}
_KIND_OF_SUFFIX = {".txt": "text", ".md": "text"} | {
    f".{kind}": kind for kind in ("pdf", "docx", "xlsx", "pptx")
}
# Servers send these for any download, or for old and new Office formats alike.
_VAGUE_TYPES = {
    "",
    "application/octet-stream",
    "binary/octet-stream",
    "application/download",
    "application/force-download",
    "application/x-download",
    "application/x-msdownload",
    "application/zip",
    "application/msword",
    "application/vnd.ms-excel",
    "application/vnd.ms-powerpoint",
}
_LONGEST_TITLE = 150
_PLACEHOLDER_TITLE = re.compile(
    r"^(?:untitled|microsoft \w+ - |powerpoint |(?:word )?document\d*$|slide \d|无标题|幻灯片 ?\d)"
    r"|\.(?:docx?|xlsx?|pptx?|pdf|dvi|indd|tex)$",
    re.IGNORECASE,
)


class UnreadableDocument(Exception):
    """A document gave no text. `reason` says why, in words for the user."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def document_kind(content_type: str, url: str = "") -> str | None:
    """One of "text", "pdf", "docx", "xlsx" and "pptx", or None for anything else, HTML too.

    The URL's suffix counts only when the content type is missing or says no more than "a file".
    """
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type in _VAGUE_TYPES:
        return _KIND_OF_SUFFIX.get(_file_name(url).suffix.lower())
    return _KIND_OF_TYPE.get(media_type)


def extract_plain(text: str, url: str = "") -> Extracted:
    """A plain text as it stands. Its title is its first line, or else the file's name."""
    text = printable("\n".join(text.splitlines())).rstrip().lstrip("\n")
    is_markdown = _file_name(url).suffix.lower() == ".md"
    return Extracted(
        title=_title_from(text, url),
        text=text,
        # A fence keeps the layout, and keeps the text from being read as markup.
        markdown=markup.code_block(text, "markdown" if is_markdown else "") if text else "",
        language=find_language(text),
    )


def extract_document(body: bytes, content_type: str, url: str = "") -> Extracted:
    """The content of a file that `document_kind` knows. Raises UnreadableDocument."""
    kind = document_kind(content_type, url)
    if kind is None:
        raise UnreadableDocument(f"no reader for the type {one_line(content_type)!r}")
    if kind == "text":
        from w3lib.encoding import html_to_unicode

        return extract_plain(html_to_unicode(content_type, body)[1], url)
    draft = Draft()
    reader = import_module(f"{__package__}.{'pdf' if kind == 'pdf' else 'office'}")
    reader.read(body, kind, draft)
    return draft.finish(url)


@dataclass
class Draft:
    """Collects what a reader finds in a document, as text and as Markdown."""

    title: str = ""
    description: str = ""
    created: datetime | str | None = None
    _lines: list[str] = field(default_factory=list)
    _paragraphs: list[str] = field(default_factory=list)
    _size: int = 0

    def add(self, text: str, marker: str = "") -> None:
        """Add a paragraph. `marker` makes it a heading ("## ") or a list item ("- ")."""
        self.count(len(text))
        if text := printable(" ".join(text.split())):
            self._lines.append(text)
            self._paragraphs.append(marker + markup.paragraph(markup.escape(text)))

    def add_table(self, rows: Iterable[Iterable[str]]) -> None:
        table = []
        for row in rows:
            cells = []
            for cell in row:
                self.count(len(cell) + 1)
                cells.append(printable(" ".join(cell.split())))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                table.append(cells)
        if table:
            self._lines += ("\t".join(row) for row in table)
            self._paragraphs.append(markup.pipe_table([[*map(markup.escape, r)] for r in table]))

    def count(self, characters: int) -> None:
        self._size += characters
        if self._size > MAX_CHARACTERS:
            raise UnreadableDocument(f"it holds more than {MAX_CHARACTERS:,} characters")

    def finish(self, url: str) -> Extracted:
        text = "\n".join(self._lines)
        if not text:
            raise UnreadableDocument("it has no text: it is scanned, or empty")
        title = one_line(self.title)
        created = self.created
        return Extracted(
            title=_title_from(text, url)
            if not title or _PLACEHOLDER_TITLE.search(title)
            else title,
            text=text,
            markdown="\n\n".join(self._paragraphs),
            language=find_language(text),
            description=one_line(self.description),
            published_at=created.isoformat() if isinstance(created, datetime) else created,
        )


def _file_name(url: str) -> PurePosixPath:
    path = url.partition("#")[0].partition("?")[0].partition("://")[2].partition("/")[2]
    return PurePosixPath(unquote(path).rpartition("/")[2])


def _title_from(text: str, url: str) -> str:
    lines = (line.strip(" \t#=*") for line in text[:2000].split("\n"))
    first = next((line for line in lines if any(map(str.isalnum, line))), "")
    if 0 < len(first) <= _LONGEST_TITLE:
        return one_line(first)
    return one_line(_file_name(url).name or first[:_LONGEST_TITLE])
