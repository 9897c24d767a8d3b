"""A store whose entries are written by `namespace/name` and read a namespace at a time."""

from collections.abc import Mapping
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Namespaced(Generic[_T]):
    def __init__(self) -> None:
        self._by_namespace: dict[str, dict[str, _T]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._by_namespace.values()))

    def keys(self) -> list[str]:
        return [f"{namespace}/{name}" for namespace, named in self._by_namespace.items() for name in named]

    def put(self, key: str, entry: _T) -> None:
        namespace, _, name = key.partition("/")
        self._by_namespace.setdefault(namespace, {})[name] = entry

    def remove(self, key: str) -> None:
        namespace, _, name = key.partition("/")
        if name in (named := self._by_namespace.get(namespace, {})):
            del named[name]
            if not named:
                del self._by_namespace[namespace]

    def within(self, namespace: str) -> Mapping[str, _T]:
        return self._by_namespace.get(namespace, {})
