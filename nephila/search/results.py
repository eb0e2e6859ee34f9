"""What a search returns."""

from dataclasses import dataclass
from html import escape
from typing import NamedTuple


class SimilarPage(NamedTuple):
    url: str
    title: str


@dataclass(frozen=True, slots=True)
class Hit:
    """A page that matches. Only `snippet` is HTML: the other strings are plain, crawled text."""

    url: str
    title: str
    score: float
    #: The passage that matches best, on one line and free of control characters.
    excerpt: str
    #: The (start, end) of each match in `excerpt`, in order and without overlap.
    spans: tuple[tuple[int, int], ...]
    #: Up to ten near duplicates of the page that match too.
    similar: tuple[SimilarPage, ...]

    @property
    def snippet(self) -> str:
        """`excerpt` as escaped HTML, with each match in `<mark>`."""
        parts, position = [], 0
        for start, end in self.spans:
            before, match = self.excerpt[position:start], self.excerpt[start:end]
            parts.append(f"{escape(before)}<mark>{escape(match)}</mark>")
            position = end
        return "".join(parts) + escape(self.excerpt[position:])


class Results(NamedTuple):
    """One page of hits. In `total`, as in `hits`, a group of near duplicates counts once."""

    total: int
    hits: list[Hit]
