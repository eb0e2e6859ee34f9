"""Count the votes and decide which blocks are main text.

A block's score is the logistic function of the weighted sum of its votes. The second round adds
votes about how its surroundings scored in the first. On a forum, where replies are content and
not clutter, each weight is adjusted. The weights are in `weights.tsv`.
"""

from collections.abc import Callable, Iterable
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from nephila.analysis.extraction.blocks import HEADINGS
from nephila.analysis.extraction.neighbours import SECOND_VOTERS
from nephila.analysis.extraction.page import Floats, Page
from nephila.analysis.extraction.vocabulary import HINTS
from nephila.analysis.extraction.voters import VOTERS, Votes, is_forum

_PASS_MARK = 0.5
_BYLINE = HINTS.index("byline")


class Weights(NamedTuple):
    """For each round, a row for each vote: its weight, and what is added to that on a forum."""

    first: Floats
    second: Floats


def vote(page: Page, weights: Weights | None = None) -> list[bool]:
    """For each block, whether it is main text."""
    if not page.blocks:
        return []
    first, second = weights or fitted_weights()
    forum = is_forum(page)
    votes = ballot(VOTERS, page)
    scores = tally(votes, first, forum)
    scores = tally(np.vstack((votes, ballot(SECOND_VOTERS, page, scores))), second, forum)
    kept = decide(page, scores)
    return [keep or block.forced for keep, block in zip(kept, page.blocks, strict=True)]


def ballot(voters: Iterable[Callable[..., Votes]], page: Page, *scores: Floats) -> Floats:
    """A row for each vote and a column for each block."""
    votes = [row for voter in voters for row in voter(page, *scores).values()]
    table = np.empty((len(votes), len(page.blocks)))
    for number, row in enumerate(votes):
        table[number] = row
    return table


def tally(votes: Floats, weights: Floats, forum: bool) -> Floats:
    """Each block's score, strictly between 0 and 1."""
    # Not `@`: BLAS would start threads that spin, for a product this small.
    sums = np.einsum("v,vb->b", weights[:, 0] + forum * weights[:, 1], votes)
    scores: Floats = 1 / (1 + np.exp(-sums.clip(-20, 20)))
    return scores


def decide(page: Page, scores: Floats) -> list[bool]:
    """Keep the blocks that pass, without leaving holes in tables, lists and sections."""
    # A page on which nothing scores well still has a best part.
    passed = scores > min(_PASS_MARK, 0.6 * scores.max())
    shares = page.within(passed * page.sizes) / np.maximum(1, page.within(page.sizes))
    wholes = [table.box for table in page.tables]
    wholes += [box for box in page.boxes if box.tag in ("ul", "ol", "dl")]
    intact = np.zeros(len(page.boxes))
    intact[[box.index for box in wholes]] = 1
    # Lists of posts or products hold much besides their content: only plain items are filled in.
    plain = page.within(page.furniture + page.hints[_BYLINE]) < 0.5
    passed |= page.around(intact * plain * (shares > 0.6)) > 0.5
    kept: list[bool] = passed.tolist()
    for index in reversed(range(len(kept) - 1)):
        block = page.blocks[index]
        if (
            kept[index + 1]
            and block.box.tag in HEADINGS
            and block.box.tag != "h1"
            and scores[index] > 0.2
            and index != page.title.block
        ):
            kept[index] = True
    return kept


@cache
def fitted_weights() -> Weights:
    lines = files(__package__).joinpath("weights.tsv").read_text("utf-8").splitlines()
    rows = [line.split()[1:] for line in lines if not line.startswith("#")]
    return Weights(
        first=np.array([row[:2] for row in rows if row[0] != "-"], float),
        second=np.array([row[2:] for row in rows], float),
    )
