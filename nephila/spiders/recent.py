"""Collections that forget, so that a spider's memory does not grow with its crawl."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class RecentSet:
    """Remembers at least the last `size` values, by their hashes."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._newer: set[int] = set()
        self._older: set[int] = set()

    def __contains__(self, value: Hashable) -> bool:
        return (key := hash(value)) in self._newer or key in self._older

    def add(self, value: Hashable) -> bool:
        """Add the value, and say whether it is new."""
        if (key := hash(value)) in self._newer:
            return False
        is_new = key not in self._older
        if len(self._newer) >= self._size:
            self._older, self._newer = self._newer, set()
        self._newer.add(key)
        return is_new


class RecentDict(OrderedDict[K, V]):
    """Keeps the `size` entries that were last used through `use`."""

    def __init__(self, size: int, make: Callable[[], V]) -> None:
        super().__init__()
        self._size = size
        self._make = make

    def use(self, key: K) -> V:
        """The key's value, made if there is none."""
        if key in self:
            self.move_to_end(key)
            return self[key]
        if len(self) >= self._size:
            self.popitem(last=False)
        self[key] = value = self._make()
        return value
