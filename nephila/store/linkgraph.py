"""What is computed from all the links at once: links into each URL, anchor texts and PageRank."""

from __future__ import annotations

import sqlite3
from array import array
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nephila.analysis.pagerank import pagerank, run_starts
from nephila.store.links import destinations

ANCHORS_PER_PAGE = 50

Keys = NDArray[np.int64]


class _Links(NamedTuple):
    """Parallel arrays, one entry for each link between two URLs that the filter lets through."""

    sources: Keys
    targets: Keys  # after redirects
    anchors: Keys
    followed: NDArray[np.bool_]


def invert_links(db: sqlite3.Connection) -> dict[str, int]:
    """Fill `inlinks`, and give each page the anchor texts that most links to it have."""
    links = _read_links(db)
    order = np.argsort(links.targets, kind="stable")
    targets, sources = links.targets[order], links.sources[order]
    distinct = run_starts(targets, sources)
    targets, sources = targets[distinct], sources[distinct]
    db.execute("DELETE FROM inlinks")
    db.executemany("INSERT INTO inlinks VALUES (?, ?)", _by_target(targets, sources))
    counts = {"links": len(distinct), "targets": len(run_starts(targets))}

    useful = links.followed & (links.anchors != 0)
    described = _descriptions(db)
    targets = np.append(links.targets[useful], described[:, 0])
    anchors = np.append(links.anchors[useful], described[:, 1])
    del links, sources, distinct
    order = np.lexsort((anchors, targets))
    starts = run_starts(targets[order], anchors[order])
    targets, anchors = targets[order[starts]], anchors[order[starts]]
    uses = np.diff(starts, append=len(order))
    commonest_first = anchors[np.lexsort((-uses, targets))]
    db.execute("UPDATE pages SET anchors = NULL")
    db.executemany(
        "UPDATE pages SET anchors = ? WHERE key = ?",
        ((_best(keys), target) for target, keys in _by_target(targets, commonest_first)),
    )
    return counts


def rank_pages(db: sqlite3.Connection) -> dict[str, int]:
    """Give each page its PageRank. One that is followed but not indexed still passes rank on."""
    pages = _keys(db, "SELECT key FROM visible")
    linking = _keys(db, "SELECT key FROM outlinks JOIN addresses ON key = source WHERE NOT hidden")
    nodes = np.union1d(pages, linking)
    links = _read_links(db)
    targets, is_node = _find(nodes, links.targets)
    counted = is_node & links.followed
    sources = np.searchsorted(nodes, links.sources[counted])
    del links
    ranks = pagerank(len(nodes), sources, targets[counted])[np.searchsorted(nodes, pages)]
    if len(pages):
        ranks /= ranks.mean()
    rows = zip(ranks.tolist(), pages.tolist(), strict=True)
    db.executemany("UPDATE pages SET pagerank = ? WHERE key = ?", rows)
    return {"pages": len(pages)}


def _read_links(db: sqlite3.Connection) -> _Links:
    linking, counts = array("q"), array("q")
    target_bytes, anchor_bytes, flags = bytearray(), bytearray(), bytearray()
    for row in db.execute(
        "SELECT outlinks.* FROM outlinks CROSS JOIN addresses ON key = source "
        "WHERE NOT hidden ORDER BY source"
    ):
        linking.append(row["source"])
        counts.append(len(row["nofollow"]))
        target_bytes += row["targets"]
        anchor_bytes += row["anchors"]
        flags += row["nofollow"]
    sources = np.repeat(np.array(linking, np.int64), np.array(counts, np.int64))
    targets = np.frombuffer(target_bytes, np.int64)
    hidden = _keys(db, "SELECT key FROM addresses WHERE hidden")
    kept = ~_find(hidden, targets)[1]
    if moves := destinations(db):
        moved, ends = np.array(sorted(moves.items()), np.int64).T
        places, has_moved = _find(moved, targets)
        targets[has_moved] = ends[places[has_moved]]
        kept &= ~_find(hidden, targets)[1] & (targets != sources)
    anchors, followed = np.frombuffer(anchor_bytes, np.int64), ~np.frombuffer(flags, np.bool_)
    return _Links(sources[kept], targets[kept], anchors[kept], followed[kept])


def _descriptions(db: sqlite3.Connection) -> Keys:
    """Rows of a target, after redirects, and an anchor."""
    moves, rows = destinations(db), db.execute("SELECT target, anchor FROM descriptions")
    keys = (key for target, anchor in rows for key in (moves.get(target, target), anchor))
    return np.fromiter(keys, np.int64).reshape(-1, 2)


def _keys(db: sqlite3.Connection, query: str) -> Keys:
    return np.sort(np.fromiter((key for (key,) in db.execute(query)), np.int64))


def _find(ordered: Keys, wanted: Keys) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The place in `ordered` of each wanted key, and whether it is there at all."""
    places = np.searchsorted(ordered, wanted)
    if not len(ordered):
        return places, np.zeros(len(wanted), bool)
    return places, ordered.take(places, mode="clip") == wanted


def _by_target(targets: Keys, values: Keys) -> Any:
    bounds = np.append(run_starts(targets), len(targets))
    return ((int(targets[start]), values[start:end].data) for start, end in pairwise(bounds))


def _best(anchors: memoryview) -> bytes:
    """In an order that their counts cannot change, or every new link would re-index the page."""
    return array("q", sorted(anchors[:ANCHORS_PER_PAGE])).tobytes()
