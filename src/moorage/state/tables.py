"""A dictionary whose snapshots cost nothing to take, and stay as they were whatever happens to it.

The persistent maps of libraries lose the order of insertion, on which a decision's result may depend.
"""

import copy
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Table(Generic[K, V]):
    """Read `entries`, and change it only by `put` and `edit`. None is no value."""

    def __init__(self) -> None:
        self.entries: Mapping[K, V] = {}
        """The same object for good, except in a snapshot."""
        self._changes: Callable[[], _Changes[K, V] | None] = lambda: None
        self._unshared: set[K] = set()

    def snapshot(self) -> "Table[K, V]":
        other = Table[K, V]()
        self._unshared.clear()
        if not isinstance(self.entries, dict):
            other.entries = self.entries
            return other
        changes = self._changes()
        if changes is None or changes.before:
            earlier, changes = changes, _Changes[K, V]()
            if earlier:
                earlier.later = changes
            # Weak, so that nothing is recorded once the last snapshot is gone.
            self._changes = weakref.ref(changes)
        other.entries = _Past(self.entries, changes)
        return other

    def put(self, key: K, value: V | None) -> None:
        """The first change to a snapshot copies it."""
        if isinstance(self.entries, _Past):
            self.entries = self.entries.copy()
        assert isinstance(self.entries, dict)
        if changes := self._changes():
            changes.before.setdefault(key, self.entries.get(key))
        if value is None:
            self.entries.pop(key, None)
            self._unshared.discard(key)
        else:
            self.entries[key] = value

    def edit(self, key: K, empty: V) -> V:
        """A list or dictionary to change in place."""
        if key not in self._unshared:
            self.put(key, copy.copy(self.entries.get(key, empty)))
            self._unshared.add(key)
        return self.entries[key]


class _Changes(Generic[K, V]):
    """What the changed keys had when a snapshot was taken, until the next was."""

    def __init__(self) -> None:
        self.before: dict[K, V | None] = {}
        self.later: _Changes[K, V] | None = None


class _Past(Mapping[K, V]):
    """The present, with the changes since some moment undone."""

    def __init__(self, present: dict[K, V], changes: _Changes[K, V]) -> None:
        self._present, self._changes = present, changes
        self._before: dict[K, V | None] = {}

    def get(self, key: K, default: V | None = None) -> V | None:  # type: ignore[override]
        if self._changes.later:
            self._catch_up()
        before = self._before if key in self._before else self._changes.before
        value = before[key] if key in before else self._present.get(key)
        return default if value is None else value

    def __getitem__(self, key: K) -> V:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[K]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self._present) + sum((old is not None) - (key in self._present) for key, old in self._undo().items())

    def copy(self) -> dict[K, V]:
        entries = self._present.copy()
        for key, old in self._undo().items():
            if old is None:
                entries.pop(key, None)
            else:
                entries[key] = old
        return entries

    def _undo(self) -> dict[K, V | None]:
        self._catch_up()
        return self._changes.before | self._before

    def _catch_up(self) -> None:
        while self._changes.later:
            for key, old in self._changes.before.items():
                self._before.setdefault(key, old)
            self._changes = self._changes.later
