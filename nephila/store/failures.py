"""Requests that failed and gave nothing, kept until RETRY_FAILED asks for them again."""

from __future__ import annotations

import sqlite3
from contextlib import suppress
from typing import Any

from nephila.http import Request
from nephila.store.codec import NotStorable
from nephila.store.crawldb import transaction
from nephila.store.events import Attempt
from nephila.store.requests import pack_request
from nephila.store.stage import Stage, overflow_line
from nephila.store.states import Outcome


def keep_if_failed(request: Request, stage: Stage, spider: Any) -> None:
    """If its errback or callback gave anything, the spider has dealt with the failure."""
    attempt = next((event for event in stage.events if isinstance(event, Attempt)), None)
    if attempt is None or attempt.outcome != Outcome.ERROR:
        return
    if not (stage.journal.size or stage.requests or stage.overflow or stage.is_shared):
        afresh = request.copy()
        afresh.meta.pop("retry_times", None)
        with suppress(NotStorable):
            line = overflow_line(pack_request(afresh, spider), unfiltered=True)
            stage.write_row("INSERT INTO failed VALUES {rows}", line)


def queue_failed(db: sqlite3.Connection) -> None:
    with transaction(db):
        db.execute(
            "INSERT INTO overflow (requests) SELECT CAST(group_concat(request, '') AS BLOB) "
            "FROM failed GROUP BY rowid / 5000"
        )
        db.execute("DELETE FROM failed")
