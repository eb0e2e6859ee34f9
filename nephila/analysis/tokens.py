"""What is kept of a page's analysis so that it can be indexed again without being cut again."""

from typing import TypedDict

from nephila.analysis.folding import fold
from nephila.analysis.words import DEFAULT_SEGMENTER, Segmenter


class Tokens(TypedDict):
    """A page's Chinese words, folded and joined by spaces; empty for other languages.

    Stems, characters and character pairs need no dictionary. The index derives them from the
    text, so they take no room in the journal.
    """

    title: str
    text: str
    dictionary: str  # the fingerprint of the user dictionary that cut them


def tokenize(title: str, text: str, segmenter: Segmenter = DEFAULT_SEGMENTER) -> Tokens:
    """Cut a page for the index. The result can be stored as JSON."""

    def words(original: str) -> str:
        return " ".join(segmenter.chinese_words(fold(original)))

    return {"title": words(title), "text": words(text), "dictionary": segmenter.fingerprint}
