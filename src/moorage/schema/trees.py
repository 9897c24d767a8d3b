"""Reading JSON objects whose shape has not been checked."""

from collections.abc import Iterator
from typing import Any

from moorage.schema.documents import FieldPath

Object = dict[str, Any]


def mapping_at(value: Any, *path: str) -> Object:
    """The mapping under these keys; an empty one when there is none."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def mappings(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Object]]:
    """Every mapping in a value, in the order in which they are written."""
    waiting = [(path, value)]
    while waiting:
        path, value = waiting.pop()
        if isinstance(value, dict):
            yield path, value
        items = value.items() if isinstance(value, dict) else enumerate(listed(value))
        waiting += reversed([((*path, step), item) for step, item in items if isinstance(item, dict | list)])
