"""A segment: one run's journal and archive, two files that only ever grow."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

JOURNAL = "journal.jsonl"
ARCHIVE = "responses.warc.gz"


class SegmentFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self._durable = 0
        self.size = 0

    def append(self, chunks: Iterable[bytes]) -> None:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("wb", buffering=1 << 20)
            sync_folder(self._path.parent)
            sync_folder(self._path.parent.parent)
        for chunk in chunks:
            self.size += self._file.write(chunk)

    def make_durable(self) -> None:
        if self._file is not None and self.size > self._durable:
            self._file.flush()
            os.fsync(self._file.fileno())
            self._durable = self.size

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # whatever is still buffered belongs to a commit that failed
                self._file.close()


class SegmentWriter:
    def __init__(self, db: sqlite3.Connection, segments: Path) -> None:
        self.id: int = db.execute("SELECT coalesce(max(id), 0) + 1 FROM segments").fetchone()[0]
        self.name = f"{datetime.now(UTC):%Y%m%d%H%M%S}-{self.id}"
        self.journal = SegmentFile(segments / self.name / JOURNAL)
        self.archive = SegmentFile(segments / self.name / ARCHIVE)

    def make_durable(self) -> None:
        self.archive.make_durable()
        self.journal.make_durable()

    def record_lengths(self, db: sqlite3.Connection) -> None:
        if self.journal.size:
            row = (self.id, self.name, self.journal.size, self.archive.size)
            db.execute("INSERT OR REPLACE INTO segments VALUES (?, ?, ?, ?)", row)

    def close(self) -> None:
        self.journal.close()
        self.archive.close()


def sync_folder(folder: Path) -> None:
    """Make a folder's entries durable. Windows cannot open a folder, and has no need to."""
    if os.name != "nt":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
