"""What the YAML and the JSON reader share: the limits, and the shape of their results."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

# `kubectl get -o json` of 5,000 clusters and 100,000 bindings is about a quarter of this.
MAX_BYTES = 2 << 30
# The deepest objects in common use, CRDs with pod templates, stay under 50.
MAX_DEPTH = 200
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_ALIAS_ALLOWANCE = 64 << 20
_ALIAS_RATIO = 10

FieldPath = tuple[str | int, ...]


class Unreadable(Exception):
    """A document that cannot be read, and the line where that shows."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line
        self.message = message


class Parsed(NamedTuple):
    value: Any
    line: int
    repeated_keys: list[tuple[int, str]]
    scan: Callable[[], Iterator[tuple[FieldPath, int]]]


class AliasBudget:
    """How many characters the aliases of one file may still stand for."""

    def __init__(self, file_size: int) -> None:
        self._left = _ALIAS_ALLOWANCE + _ALIAS_RATIO * file_size

    @property
    def spent(self) -> bool:
        return self._left < 0

    def charge(self, size: int, line: int) -> None:
        self._left -= size
        if self.spent:
            limit = f"{_ALIAS_ALLOWANCE >> 20} MiB plus {_ALIAS_RATIO} times the size of the file"
            raise Unreadable(line, f"aliases expand past the limit of {limit}")


def number(text: str) -> int | float:
    """A number written with a point or an exponent. kubectl sends `3.0` as `3`, so it is a valid replica count."""
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(f"the number {text[:40]} is out of range")
    return int(value) if value.is_integer() and abs(value) < 2**63 else value
