"""A page's own title, without the site's name."""

import re
from typing import NamedTuple

from nephila.analysis.extraction.blocks import HEADINGS, Layout
from nephila.analysis.extraction.extracted import one_line
from nephila.analysis.extraction.metadata import Metadata

_SEPARATOR = re.compile(
    r" (?:[-–—|·•»«:/>]|::|--) |[|｜]|(?<=[\u4e00-\u9fff？！）】》])(?:_|-+|——)"
)
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_LONGEST = 250


class Title(NamedTuple):
    text: str
    block: int | None
    """The index of the block that shows it, if one does."""


def words(text: str) -> list[str]:
    """Lower-cased words. Each Han or kana character counts as one."""
    return _WORD.findall(text.lower())


def find_title(layout: Layout, metadata: Metadata) -> Title:
    """The heading that agrees best with the declared titles, or else the best of those."""
    declared = [metadata.first("og:title", "twitter:title"), metadata.first("ld:headline")]
    declared = [title for title in (*declared, metadata.title) if title]
    declared_words = [set(words(title)) for title in declared]
    best, best_score = None, 0.5
    for index, block in enumerate(layout.blocks):
        if block.box.tag in HEADINGS and len(block.text) < _LONGEST:
            own = set(words(block.text))
            score = max(
                (2 * len(own & d) / (len(own) + len(d) + 0.01) for d in declared_words), default=0
            )
            score += 0.55 * (block.box.tag == "h1")
            if score > best_score:
                best, best_score = index, score
    if best is not None:
        return Title(one_line(layout.blocks[best].text), best)
    return Title(max(_SEPARATOR.split(declared[0]), key=len).strip() if declared else "", None)
