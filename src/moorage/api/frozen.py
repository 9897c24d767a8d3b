"""Containers that refuse changes, for the parts of objects that decisions and plugins share.

They are real dicts and lists, unlike a `MappingProxyType`, so they are as fast to read and can be encoded as JSON.
"""

from typing import Any, NoReturn, TypeVar

import msgspec

K = TypeVar("K")
V = TypeVar("V")


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("it is read-only, because other decisions share it; change a copy")


class FrozenDict(dict[K, V]):
    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # A copy may be changed.


class FrozenList(list[V]):
    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


_EMPTY: FrozenDict[Any, Any] = FrozenDict()


def freeze_mappings(struct: msgspec.Struct, *fields: str) -> None:
    """For `__post_init__`. The mappings' values must be read-only already."""
    for field in fields:
        value = getattr(struct, field)
        if type(value) is not FrozenDict:
            msgspec.structs.force_setattr(struct, field, FrozenDict(value) if value else _EMPTY)


def deeply(value: Any) -> Any:
    if isinstance(value, dict):
        return FrozenDict((key, deeply(item)) for key, item in value.items())
    return FrozenList(map(deeply, value)) if isinstance(value, list) else value
