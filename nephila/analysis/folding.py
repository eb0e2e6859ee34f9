"""One spelling for text that differs only in width, letter case or Chinese script."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

# Bodies of character classes, valid in Python's regular expressions and in tantivy's.
HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Scripts in which spaces do not set words apart. Korean joins particles to its nouns.
UNSPACED = (
    f"{HAN}\u3005\u3041-\u3096\u30a1-\u30fa\u30fc"  # Han and kana
    "\uac00-\ud7a3"  # Hangul
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece"  # Thai and Lao
    "\u1000-\u103f\u1780-\u17d3"  # Burmese and Khmer
)
# Vowel signs and accents belong to their word, though Python's \w leaves them out.
MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0df3"

HAN_RUN = re.compile(f"[{HAN}]+")

_UNWRITABLE = re.compile("[\x00-\x08\x0e-\x1f\ud800-\udfff]")
# Soft hyphens, zero-width and direction marks, variation selectors, and the dot of a folded İ.
_INVISIBLE = re.compile("[\xad\u0307\u200b-\u200f\u202a-\u202e\u2060\ufe00-\ufe0f\ufeff]")
# Normalising is quadratic in a run of accents and skips ASCII, so it is done piece by piece.
_PIECE = re.compile(r".{1,200}\S{0,200}", re.DOTALL)
_CLUSTER = re.compile(
    f".[{MARKS}\u1160-\u11ff\u3099\u309a\uff9e\uff9f]{{0,8}}",  # with what may compose with it
    re.DOTALL,
)


def fold(text: str) -> str:
    """Apply NFKC, case folding and Traditional-to-Simplified, and drop invisible characters.

    Control characters and lone surrogates become spaces, so the result can always be encoded.
    """
    text = _UNWRITABLE.sub(" ", text)
    if text.isascii():
        return text.lower()
    return simplify("".join(map(_normalize, _PIECE.findall(text))))


def fold_aligned(text: str) -> tuple[str, list[int]]:
    """Fold, and give each folded character's offset in `text`, followed by `len(text)`."""
    text = _UNWRITABLE.sub(" ", text)
    if text.isascii():
        return text.lower(), list(range(len(text) + 1))
    pieces, offsets, offset = [], [], 0
    for cluster in _CLUSTER.findall(text):
        piece = _normalize_cluster(cluster)
        pieces.append(piece)
        offsets += [offset] * len(piece)
        offset += len(cluster)
    return simplify("".join(pieces)), [*offsets, offset]


def simplify(text: str) -> str:
    """Turn Traditional characters into Simplified ones, one for one."""
    return _converter()(text) if HAN_RUN.search(text) else text


def _normalize(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text).casefold())


_normalize_cluster = lru_cache(maxsize=16384)(_normalize)


@cache
def _converter() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("t2s").convert
    return convert
