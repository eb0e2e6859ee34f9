"""What extraction gives, for any kind of input."""

import re
from dataclasses import dataclass

# Control characters would drive a terminal, and lone surrogates cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")
_LONGEST_LINE = 1000


@dataclass(frozen=True, slots=True)
class Extracted:
    """The main content of one page or document. Every string can be encoded as UTF-8."""

    title: str = ""
    text: str = ""
    markdown: str = ""
    language: str = ""
    """A BCP 47 tag such as `en` or `zh-CN`, or "" when unknown."""
    description: str = ""
    published_at: str | None = None
    """An ISO 8601 date, with the time and the offset when the page gives them."""
    canonical: str | None = None
    """The absolute URL of `rel=canonical`."""


def printable(text: str) -> str:
    """The text without control characters, other than tab and line feed."""
    return _UNPRINTABLE.sub("", text)


def one_line(text: str) -> str:
    """The text as a title or a description: printable, on one line, and of bounded length."""
    return printable(" ".join(text.split())[:_LONGEST_LINE]).strip()
