"""Text as a sequence of units that need no dictionary, for counting and comparing."""

import re
from collections.abc import Sequence
from functools import lru_cache

from nephila.analysis.folding import MARKS, UNSPACED, fold, has_unspaced

#: A word of a script with spaces, in folded text.
SPELLED_WORD = rf"[a-z]\+\+|[cf]#|[^\W{UNSPACED}]+(?:[{MARKS}]+[^\W{UNSPACED}]*)*"

_UNIT = re.compile(f"[{UNSPACED}]|{SPELLED_WORD}")
_SEPARATORS = bytes(c for c in range(128) if not (chr(c).isalnum() or chr(c) in "_+#"))
_BLANK_SEPARATORS = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))


@lru_cache(maxsize=2)  # a page's digest, signature and keywords all start from its units
def units(text: str) -> Sequence[str]:
    """Folded words, except that each character of a script without spaces stands alone."""
    return split_units(fold(text))


def split_units(folded: str) -> list[str]:
    """The units of text that is already folded."""
    if has_unspaced(folded):
        return _UNIT.findall(folded)
    # The same result in a third of the time.
    found = []
    for chunk in folded.encode().translate(_BLANK_SEPARATORS).decode().split():
        if chunk.isalnum():
            found.append(chunk)
        else:
            found += _UNIT.findall(chunk)
    return found
