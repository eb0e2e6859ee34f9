"""A response's body as it arrives: one copy, in memory or in a file."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import BinaryIO

SPOOL_SIZE = 8 << 20


class Body:
    """Moves to a file in `spool_folder`, if one is set, once it passes SPOOL_SIZE."""

    def __init__(self) -> None:
        self.size = 0
        self.spool_folder: str | Path | None = None
        self._path: Path | None = None
        self._store: BinaryIO = io.BytesIO()  # gives up its bytes without copying them

    def write(self, data: bytes) -> None:
        self._store.write(data)
        self.size += len(data)
        if self.spool_folder and self.size > SPOOL_SIZE and isinstance(self._store, io.BytesIO):
            held, folder = self._store, Path(self.spool_folder)
            folder.mkdir(parents=True, exist_ok=True)
            # Not from tempfile, whose files stay private after they are moved into place.
            path = folder / f".download-{os.urandom(8).hex()}.part"
            self._store, self._path = path.open("xb"), path
            self._store.write(held.getvalue())

    def take(self) -> tuple[bytes, Path | None]:
        """The bytes, or else the file, which now belongs to the caller."""
        if isinstance(self._store, io.BytesIO):
            return self._store.getvalue(), None
        self._store.close()
        path, self._path = self._path, None
        return b"", path

    def discard(self) -> None:
        """Free whatever has not been taken."""
        try:
            self._store.close()
        finally:
            if self._path is not None:
                self._path.unlink(missing_ok=True)
