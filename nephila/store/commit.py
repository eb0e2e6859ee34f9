"""The one commit point: make the segment durable, then one transaction that points into it."""

from __future__ import annotations

import sqlite3
from collections import defaultdict
from collections.abc import Iterator

from nephila.store.crawldb import execute_rows, transaction, write_packed_facts
from nephila.store.events import Attempt, Event, as_line
from nephila.store.segment import SegmentWriter
from nephila.store.stage import Batch, Row, Stage
from nephila.store.urls import Rules, apply_events


def commit(
    db: sqlite3.Connection,
    segment: SegmentWriter,
    batch: Batch,
    round_number: int,
    rules: Rules | None,
) -> None:
    """Write the batch. After an error nothing of it counts, and the segment is of no more use.

    Without rules, the table of URLs is left for `updatedb`.
    """
    events = [event for stage in batch.stages for event in _append(segment, stage)]
    segment.make_durable()

    rows: defaultdict[str, list[Row]] = defaultdict(list)
    for stage in batch.stages:
        for statement, row in stage.rows:
            rows[statement].append(row)
    rows["INSERT INTO pending VALUES {rows}"] = list(batch.pending.values())
    rows["DELETE FROM pending WHERE id IN (VALUES {rows})"] = [(n,) for n in batch.settled]
    rows["INSERT OR REPLACE INTO seen VALUES {rows}"] = [(key, round_number) for key in batch.seen]

    with transaction(db):
        for statement, values in rows.items():
            execute_rows(db, statement, values)
        for stage in batch.stages:
            for chunk in stage.overflow.drain() if stage.overflow else ():
                db.execute("INSERT INTO overflow (requests) VALUES (?)", (chunk,))
        if rules is not None:
            apply_events(db, events, rules, segment.id)
        write_packed_facts(db, batch.facts)
        segment.record_lengths(db, applied=rules is not None)


def _append(segment: SegmentWriter, stage: Stage) -> Iterator[Event]:
    base = segment.archive.size
    if stage.archive is not None:
        segment.archive.append(stage.archive.drain())
    for event in stage.events:
        if isinstance(event, Attempt) and event.offset is not None:
            event = event._replace(offset=base + event.offset)
        segment.journal.append([as_line(event)])
        yield event
    if stage.journal.size:
        segment.journal.append(stage.journal.drain())
