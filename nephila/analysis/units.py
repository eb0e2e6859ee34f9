"""Text as a sequence of units that need no dictionary, for counting and comparing."""

import re
from collections.abc import Sequence
from functools import lru_cache

from nephila.analysis.folding import MARKS, UNSPACED, fold

_UNIT = re.compile(rf"[a-z]\+\+|[cf]#|[^\W{UNSPACED}]+(?:[{MARKS}]+[^\W{UNSPACED}]*)*|[{UNSPACED}]")


@lru_cache(maxsize=2)  # a page's digest, signature and keywords all start from its units
def units(text: str) -> Sequence[str]:
    """Folded words, except that each character of a script without spaces stands alone."""
    return _UNIT.findall(fold(text))
