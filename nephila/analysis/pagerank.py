"""PageRank by power iteration."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

DAMPING = 0.85
_TOLERANCE = 1e-9
_MAX_ITERATIONS = 200  # the error shrinks by DAMPING each time, so rounding is all that is left


def pagerank(count: int, sources: NDArray[Any], targets: NDArray[Any]) -> NDArray[np.float64]:
    """The ranks, whose mean is 1, of the pages 0 to `count` - 1 under the links source -> target.

    Repeated links and self links add nothing, and a page without links spreads its rank evenly.
    The order of the links does not change the result by a single bit.
    """
    ranks = np.ones(count)
    links = (targets.astype(np.int64) * count + sources)[sources != targets]
    if not len(links):
        return ranks
    links.sort()
    targets, sources = np.divmod(links[run_starts(links)], count)
    del links
    starts = run_starts(targets)
    linked = targets[starts]
    outlinks = np.bincount(sources, minlength=count)
    dead_ends = outlinks == 0
    share = DAMPING / np.maximum(outlinks, 1)
    for _ in range(_MAX_ITERATIONS):
        previous = ranks
        ranks = np.full(count, 1 - DAMPING + DAMPING * previous[dead_ends].sum() / count)
        ranks[linked] += np.add.reduceat((previous * share)[sources], starts)
        if np.abs(ranks - previous).max() < _TOLERANCE:
            break
    return ranks


def run_starts(*columns: NDArray[Any]) -> NDArray[np.intp]:
    """Where each run of equal rows begins."""
    differs = np.zeros(len(columns[0]), bool)
    differs[:1] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(differs)
