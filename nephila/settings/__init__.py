"""Layered settings: a value is replaced only by one of the same or a higher priority."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple, Self

from nephila.components import load_object
from nephila.exceptions import UsageError
from nephila.settings import defaults as default_settings

__all__ = ["SETTINGS_PRIORITIES", "BaseSettings", "Settings", "default_settings"]

SETTINGS_PRIORITIES = {
    "default": 0,
    "command": 10,
    "addon": 15,
    "project": 20,
    "spider": 30,
    "cmdline": 40,
}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}

Priority = int | str
Values = Mapping[Any, Any] | Iterable[tuple[Any, Any]] | str | None


class SettingError(UsageError, ValueError):
    """A setting's value is not of the kind that is asked for."""


def get_settings_priority(priority: Priority) -> int:
    return SETTINGS_PRIORITIES[priority] if isinstance(priority, str) else priority


class SettingsAttribute(NamedTuple):
    value: Any
    priority: int


class BaseSettings(MutableMapping[Any, Any]):
    """A mapping in which each value has a priority, and a missing name reads as None."""

    def __init__(self, values: Values = None, priority: Priority = "project") -> None:
        self.frozen = False
        self._entries: dict[Any, tuple[Any, int]] = {}
        self.update(values, priority)

    def __getitem__(self, name: Any) -> Any:
        entry = self._entries.get(name)
        return None if entry is None else entry[0]

    def __setitem__(self, name: Any, value: Any) -> None:
        self.set(name, value)

    def __delitem__(self, name: Any) -> None:
        self._require_mutable()
        del self._entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def attributes(self) -> dict[Any, SettingsAttribute]:
        """Each name's value and priority, as they stand now."""
        return {name: SettingsAttribute(*entry) for name, entry in self._entries.items()}

    def get(self, name: Any, default: Any = None) -> Any:
        value = self[name]
        return default if value is None else value

    def getbool(self, name: str, default: bool = False) -> bool:
        value = self.get(name, default)
        if not isinstance(value, str):
            return bool(value)
        if (truth := _TRUTHS.get(value.strip().lower())) is None:
            raise SettingError(f"{name} must be True or False, not {value!r}")
        return truth

    def getint(self, name: str, default: int = 0) -> int:
        try:
            return int(self.get(name, default))
        except (TypeError, ValueError):
            raise SettingError(f"{name} must be a whole number, not {self[name]!r}") from None

    def getfloat(self, name: str, default: float = 0.0) -> float:
        try:
            return float(self.get(name, default))
        except (TypeError, ValueError):
            raise SettingError(f"{name} must be a number, not {self[name]!r}") from None

    def getlist(self, name: str, default: Iterable[Any] | None = None) -> list[Any]:
        """A copy of the list; a string is split at commas."""
        value = self.get(name, default)
        if not value:
            return []
        return value.split(",") if isinstance(value, str) else list(value)

    def getdict(self, name: str, default: Mapping[Any, Any] | None = None) -> dict[Any, Any]:
        """A copy of the dictionary; a string is read as JSON."""
        value = self.get(name, default or {})
        try:
            return dict(json.loads(value) if isinstance(value, str) else value)
        except (TypeError, ValueError):
            raise SettingError(f"{name} must be a dict or a JSON object, not {value!r}") from None

    def getdictorlist(self, name: str, default: Any = None) -> Any:
        """A copy of the dictionary or list; a string is JSON or a list with commas."""
        value = self.get(name, default)
        if value is None:
            return {}
        if isinstance(value, str):
            try:
                return json.loads(value) if value.lstrip()[:1] in ("[", "{") else value.split(",")
            except ValueError:
                raise SettingError(f"{name} is not valid JSON: {value!r}") from None
        return list(value) if isinstance(value, tuple) else copy.deepcopy(value)

    def getwithbase(self, name: str) -> BaseSettings:
        """The dictionary `name` laid over the dictionary `name`_BASE."""
        return BaseSettings(self.getdict(f"{name}_BASE") | self.getdict(name))

    def getpriority(self, name: Any) -> int | None:
        entry = self._entries.get(name)
        return None if entry is None else entry[1]

    def is_set(self, name: str) -> bool:
        """Whether anyone chose this value, as opposed to its being the default."""
        return bool(self.getpriority(name))

    def maxpriority(self) -> int:
        return max((priority for _, priority in self._entries.values()), default=0)

    def set(self, name: Any, value: Any, priority: Priority = "project") -> None:
        self._require_mutable()
        rank = get_settings_priority(priority)
        old = self._entries.get(name)
        if old is not None and rank < old[1]:
            return
        if old is not None and isinstance(old[0], BaseSettings):
            with suppress(TypeError, ValueError):  # reported by name when it is read
                value = BaseSettings(value, rank)
        self._entries[name] = (value, rank)

    def setdefault(self, name: Any, default: Any = None, priority: Priority = "project") -> Any:
        if name not in self:
            self.set(name, default, priority)
        return self[name]

    def setmodule(self, module: ModuleType | str, priority: Priority = "project") -> None:
        """Take every upper-case name of the module."""
        source = import_module(module) if isinstance(module, str) else module
        self.update({n: getattr(source, n) for n in dir(source) if n.isupper()}, priority)

    def update(self, values: Values, priority: Priority = "project") -> None:  # type: ignore[override]
        """Set several values. Those from another BaseSettings keep their own priorities."""
        if isinstance(values, BaseSettings):
            for name, (value, rank) in values._entries.items():
                self.set(name, value, rank)
        elif values is not None:
            pairs: Any = json.loads(values) if isinstance(values, str) else values
            for name, value in dict(pairs).items():
                self.set(name, value, priority)

    setdict = update

    def delete(self, name: Any, priority: Priority = "project") -> None:
        if get_settings_priority(priority) >= self._entries[name][1]:
            del self[name]

    def pop(self, name: Any, *default: Any) -> Any:
        if name not in self and default:
            return default[0]
        value = self[name]
        del self[name]
        return value

    def add_to_list(self, name: str, item: Any) -> None:
        if item not in (items := self.getlist(name)):
            self.set(name, [*items, item], self.getpriority(name) or 0)

    def remove_from_list(self, name: str, item: Any) -> None:
        items = self.getlist(name)
        items.remove(item)
        self.set(name, items, self.getpriority(name) or 0)

    def set_in_component_priority_dict(self, name: str, cls: type, priority: int | None) -> None:
        """Give a component that order, however the setting names it now."""
        others, _ = self._split_components(name, cls)
        self.set(name, others | {cls: priority}, self.getpriority(name) or 0)

    def setdefault_in_component_priority_dict(
        self, name: str, cls: type, priority: int | None
    ) -> None:
        if not self._split_components(name, cls)[1]:
            self.set_in_component_priority_dict(name, cls, priority)

    def replace_in_component_priority_dict(
        self, name: str, old_cls: type, new_cls: type, priority: int | None = None
    ) -> None:
        """Put one component in another's place. KeyError if that one is absent or off."""
        others, orders = self._split_components(name, old_cls)
        if not orders or orders[-1] is None:
            raise KeyError(f"{old_cls.__name__} is not turned on in {name}")
        order = orders[-1] if priority is None else priority
        self.set(name, others | {new_cls: order}, self.getpriority(name) or 0)

    def _split_components(self, name: str, cls: type) -> tuple[dict[Any, Any], list[Any]]:
        others = self.getdict(name)
        return others, [others.pop(path) for path in list(others) if load_object(path) is cls]

    def copy(self) -> Self:
        """Copy the containers too, but not the objects in them, which may be live connections."""
        duplicate = copy.copy(self)
        duplicate._entries = {n: (_copied(v), rank) for n, (v, rank) in self._entries.items()}
        return duplicate

    def freeze(self) -> None:
        self.frozen = True

    def frozencopy(self) -> Self:
        duplicate = self.copy()
        duplicate.freeze()
        return duplicate

    def copy_to_dict(self) -> dict[Any, Any]:
        return {
            name: value.copy_to_dict() if isinstance(value, BaseSettings) else _copied(value)
            for name, value in self.items()
        }

    def _require_mutable(self) -> None:
        if self.frozen:
            raise TypeError("Settings cannot be changed once the crawl has started")


class Settings(BaseSettings):
    """BaseSettings that start from Nephila's defaults."""

    def __init__(self, values: Values = None, priority: Priority = "project") -> None:
        super().__init__()
        for name, value in vars(default_settings).items():
            if name.isupper() and not name.startswith("_"):
                layered = BaseSettings(value, "default") if isinstance(value, dict) else value
                self.set(name, _copied(layered), "default")
        self.update(values, priority)


def _copied(value: Any) -> Any:
    if isinstance(value, BaseSettings):
        return value.copy()
    if type(value) is dict:
        return {key: _copied(inner) for key, inner in value.items()}
    if type(value) is list:
        return [_copied(inner) for inner in value]
    return value
