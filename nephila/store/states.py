"""What becomes of a URL: one table from (stored state, outcome of a fetch) to the next state."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from nephila.http.fingerprint import url_fingerprint
from nephila.store.crawldb import execute_rows


class State(StrEnum):
    UNFETCHED = "unfetched"
    FETCHED = "fetched"
    REDIRECTED = "redirected"
    GONE = "gone"
    FAILED = "failed"
    REFUSED = "refused"


class Outcome(StrEnum):
    PAGE = "page"
    NOT_MODIFIED = "not modified"
    REDIRECT = "redirect"
    NOT_FOUND = "not found"
    ERROR = "error"
    REFUSAL = "refusal"


class Attempt(NamedTuple):
    """One try at a URL. `detail` is where it redirects, or why it failed or was refused."""

    url: str
    outcome: Outcome
    status: int | None
    detail: str | None
    depth: int
    parent: str | None
    at: float


class Discovery(NamedTuple):
    url: str
    depth: int
    parent: str | None


_USUAL = {
    Outcome.PAGE: State.FETCHED,
    Outcome.REDIRECT: State.REDIRECTED,
    Outcome.NOT_FOUND: State.GONE,
    Outcome.ERROR: State.FAILED,
    Outcome.REFUSAL: State.REFUSED,
}
# An outage, or a refusal to ask, says nothing new about a page.
_SETTLED = {State.FETCHED, State.REDIRECTED, State.GONE}
_UNINFORMATIVE = {Outcome.ERROR, Outcome.REFUSAL}

NEXT_STATE = {
    (state, outcome): (
        state if state in _SETTLED and outcome in _UNINFORMATIVE else _USUAL.get(outcome, state)
    )
    for state in State
    for outcome in Outcome
}

_CASES = " ".join(f"WHEN '{s}/{o}' THEN '{after}'" for (s, o), after in NEXT_STATE.items())
_APPLY = f"""
INSERT INTO urls (key, url, state, depth, parent, outcome, status, detail, tried_at) VALUES {{rows}}
ON CONFLICT (key) DO UPDATE SET
    state = CASE state || '/' || excluded.outcome {_CASES} END, outcome = excluded.outcome,
    status = excluded.status, detail = excluded.detail, tried_at = excluded.tried_at
"""


def outcome_of_status(status: int) -> Outcome:
    if status == 304:
        return Outcome.NOT_MODIFIED
    if status in (404, 410):
        return Outcome.NOT_FOUND
    return Outcome.PAGE if status < 300 else Outcome.REDIRECT if status < 400 else Outcome.ERROR


def url_key(url: str) -> int:
    return int.from_bytes(url_fingerprint(url)[:8], signed=True)


def add_urls(db: sqlite3.Connection, found: Sequence[Discovery]) -> None:
    rows = [
        (url_key(url), url, State.UNFETCHED.value, depth, parent and url_key(parent))
        for url, depth, parent in found
    ]
    execute_rows(
        db, "INSERT OR IGNORE INTO urls (key, url, state, depth, parent) VALUES {rows}", rows
    )


def apply_attempts(db: sqlite3.Connection, attempts: Sequence[Attempt]) -> None:
    rows = [
        (
            *(url_key(a.url), a.url, NEXT_STATE[State.UNFETCHED, a.outcome].value, a.depth),
            *(a.parent and url_key(a.parent), a.outcome.value, a.status, a.detail, a.at),
        )
        for a in attempts
    ]
    execute_rows(db, _APPLY, rows)
