"""The one commit point: make the segment durable, then one transaction that points into it."""

from __future__ import annotations

import sqlite3
from collections import defaultdict

from nephila.store.crawldb import execute_rows, write_packed_facts
from nephila.store.segment import SegmentWriter
from nephila.store.stage import Batch, Row, Stage, journal_line
from nephila.store.states import add_urls, apply_attempts


def commit(db: sqlite3.Connection, segment: SegmentWriter, batch: Batch, round_number: int) -> None:
    """Write the batch. After an error nothing of it counts, and the segment is of no more use."""
    for stage in batch.stages:
        _append(segment, stage)
    segment.make_durable()

    rows: defaultdict[str, list[Row]] = defaultdict(list)
    for stage in batch.stages:
        for statement, row in stage.rows:
            rows[statement].append(row)
    rows["INSERT INTO pending VALUES {rows}"] = list(batch.pending.values())
    rows["DELETE FROM pending WHERE id IN (VALUES {rows})"] = [(n,) for n in batch.settled]
    rows["INSERT OR REPLACE INTO seen VALUES {rows}"] = [(key, round_number) for key in batch.seen]

    db.execute("BEGIN IMMEDIATE")
    with db:
        for statement, values in rows.items():
            execute_rows(db, statement, values)
        for stage in batch.stages:
            for chunk in stage.overflow.drain() if stage.overflow else ():
                db.execute("INSERT INTO overflow (requests) VALUES (?)", (chunk,))
        add_urls(db, batch.found)
        apply_attempts(db, [attempt for stage in batch.stages for attempt, _ in stage.attempts])
        write_packed_facts(db, batch.facts)
        segment.record_lengths(db)


def _append(segment: SegmentWriter, stage: Stage) -> None:
    base = segment.archive.size
    if stage.archive is not None:
        segment.archive.append(stage.archive.drain())
    for attempt, offset in stage.attempts:
        record = {name: value for name, value in attempt._asdict().items() if value is not None}
        record["outcome"] = attempt.outcome.value
        if offset is not None:
            record["offset"] = base + offset
        segment.journal.append([journal_line("attempt", record)])
    if stage.journal.size:
        segment.journal.append(stage.journal.drain())
