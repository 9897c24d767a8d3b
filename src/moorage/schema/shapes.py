"""A small check of a document's shape that reports every fault. msgspec stops at the first and keeps no unknown field.

A shape is `str`, `int`, `bool` or `Quantity`; a tuple of allowed words; a list of one shape; `MapOf`; or `Fields`.
Null counts as absent, as it does in Kubernetes.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from moorage.schema import spelling
from moorage.schema.documents import FieldPath
from moorage.schema.quantity import Quantity

_NAMES = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "a mapping"}


@dataclass(frozen=True, slots=True)
class MapOf:
    values: Any


@dataclass(frozen=True, slots=True)
class Fields:
    """A mapping. When it is `complete`, a key that it does not list is reported as unknown."""

    known: Mapping[str, Any]
    required: tuple[str, ...] = ()
    complete: bool = True


class Misfit(NamedTuple):
    path: FieldPath
    message: str
    unknown: bool = False
    """The field is neither known nor like one that is, so it may belong to a newer version."""


def check(value: Any, shape: Any, path: FieldPath = ()) -> Iterator[Misfit]:
    if isinstance(shape, Fields | MapOf):
        if not isinstance(value, dict):
            yield _wrong_type(path, value, dict)
        elif isinstance(shape, Fields):
            yield from _check_fields(value, shape, path)
        else:
            for key, item in value.items():
                if item is not None:
                    yield from check(item, shape.values, (*path, key))
    elif isinstance(shape, list):
        if not isinstance(value, list):
            yield _wrong_type(path, value, list)
        else:
            for index, item in enumerate(value):
                yield from check(item, shape[0], (*path, index))
    elif isinstance(shape, tuple):
        if value not in shape:
            yield Misfit(path, f"must be {' or '.join(shape)}, not {_shown(value)}")
    elif shape is Quantity:
        yield from _check_quantity(value, path)
    elif type(value) is not shape:
        yield _wrong_type(path, value, shape)
    elif shape is int and not -(2**31) <= value < 2**31:
        yield Misfit(path, f"{value} does not fit in 32 bits")


def _check_fields(value: dict[str, Any], shape: Fields, path: FieldPath) -> Iterator[Misfit]:
    for key in shape.required:
        if value.get(key) in (None, "", []):
            yield Misfit((*path, key), "is required")
    for key, item in value.items():
        if key in shape.known:
            if item is not None:
                yield from check(item, shape.known[key], (*path, key))
        elif not shape.complete:
            continue
        elif meant := spelling.nearest(key, shape.known, cutoff=0.88):
            yield Misfit((*path, key), f"unknown field; did you mean {meant}?")
        elif home := next((name for name, inner in shape.known.items() if _holds(inner, key)), None):
            yield Misfit((*path, key), f"unknown field here; it belongs under {home}")
        else:
            yield Misfit((*path, key), "unknown field", unknown=True)


def _holds(shape: Any, key: str) -> bool:
    return isinstance(shape, Fields) and key in shape.known


def _check_quantity(value: Any, path: FieldPath) -> Iterator[Misfit]:
    try:
        if Quantity(value).nanos < 0:
            yield Misfit(path, "must not be negative")
    except ValueError as error:
        yield Misfit(path, str(error))


def _wrong_type(path: FieldPath, value: Any, expected: type) -> Misfit:
    advice = ""
    if expected is str and isinstance(value, int | float):
        advice = "; put it in quotes"
    elif expected is int and isinstance(value, str) and value.isdecimal():
        advice = "; remove the quotes"
    return Misfit(path, f"must be {_NAMES[expected]}, not {_shown(value)}{advice}")


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return _NAMES[type(value)]
    return "null" if value is None else repr(value[:60]) if isinstance(value, str) else str(value).lower()
