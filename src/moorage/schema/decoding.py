"""Checks a value against a msgspec type, and reports every fault at once.

msgspec stops at the first fault, so this walks the value beside its type and lets msgspec judge one part at a time.
What is faulty is left out and the rest is kept, so that later checks can add their findings to the same report.
"""

import dataclasses
import functools
import re
import reprlib
import types
from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Annotated, Any, Generic, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from moorage.schema import quantity, spelling
from moorage.schema.documents import FieldPath
from moorage.schema.faults import Fault

T = TypeVar("T")
Int32 = Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31 - 1)]

_LISTS = (list, tuple, set, frozenset, Sequence, AbstractSet)
_WORDS = {
    "object": "a mapping",
    "array": "a list",
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
}
_MISMATCH = re.compile(r"Expected `(?P<wanted>[\w |]+)`, got `(?P<got>\w+)`")
_UNQUOTED = re.compile(r"true|false|-?[0-9.]+")
_FAULTY = object()
_NOT_EMPTY = msgspec.Meta(min_length=1)
_struct_fields = functools.cache(msgspec.structs.fields)


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """A part of a configuration file."""


class _ObjectPart(msgspec.Struct):
    """A part of a Kubernetes object, as made by `fields`."""


@dataclasses.dataclass(frozen=True)
class Decoded(Generic[T]):
    value: T | None
    """Without its faulty parts; None if one of those is required."""
    faults: Sequence[Fault]
    kept: Mapping[FieldPath, Sequence[int]]
    """The written positions of the items that each list has kept."""

    def as_written(self, path: FieldPath) -> FieldPath:
        """A path into `value` as a path into the input, whose lists may have had more items."""
        written: FieldPath = ()
        for step in path:
            positions = self.kept.get(written, ())
            written += (positions[step] if isinstance(step, int) and step < len(positions) else step,)
        return written


def decode(value: object, kind: type[T]) -> Decoded[T]:
    """Unknown keys are faults in every struct, and null stands for a field that is left out.

    A struct's `__post_init__` may raise ValueError with one fault a line; `key: text` puts a fault at that key,
    and `key.0.other: text` further down.
    """
    walk = _Walk()
    valid = walk.valid_part(value, kind, ())
    return Decoded(None if valid is _FAULTY else _convert(valid, kind), walk.faults, walk.kept)


def fields(known: Mapping[str, Any], required: Sequence[str] = (), *, complete: bool = True) -> Any:
    """The type of a mapping in a Kubernetes object, for `check`. A required field may not be empty.

    A field's type may be written short: `[X]` for a list, a tuple for the allowed words, and `int` for 32 bits.
    When the mapping is not `complete`, keys that it does not list are passed over.
    """
    declared: list[Any] = []
    for name, short in known.items():
        kind = _expanded(short)
        if name not in required:
            declared.append((name, kind, None))
        else:
            declared.append((name, Annotated[kind, _NOT_EMPTY] if short is str or type(short) is list else kind))
    return msgspec.defstruct("Part", declared, bases=(_ObjectPart,), kw_only=True, forbid_unknown_fields=complete)


def check(value: object, kind: Any) -> tuple[Sequence[Fault], Sequence[FieldPath]]:
    """The faults of a Kubernetes object, and the paths of unknown fields that do not look like misspellings."""
    walk = _Walk()
    try:
        _convert(value, kind)
    except msgspec.ValidationError:
        walk.valid_part(value, kind, ())
    return walk.faults, walk.unknown


def _expanded(short: Any) -> Any:
    if isinstance(short, list):
        return types.GenericAlias(list, _expanded(short[0]))
    return Literal[short] if isinstance(short, tuple) else Int32 if short is int else short


class _Walk:
    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self.unknown: list[FieldPath] = []
        self.kept: dict[FieldPath, list[int]] = {}

    def valid_part(self, value: Any, kind: Any, path: FieldPath) -> Any:
        """`value` without the parts that do not convert to `kind`, still as plain data."""
        found_before, bare = len(self.faults), _bare_type(kind, value)
        origin, parameters = get_origin(bare), get_args(bare)
        if _is_struct(bare) and isinstance(value, dict):
            value = self._fields(value, bare, path)
        elif origin in (dict, Mapping) and parameters and isinstance(value, dict):
            entries = {key: self.valid_part(item, parameters[1], (*path, key)) for key, item in value.items()}
            value = {key: item for key, item in entries.items() if item is not _FAULTY}
        elif origin in _LISTS and parameters[1:] in ((), (...,)) and parameters and isinstance(value, list | tuple):
            items = [self.valid_part(item, parameters[0], (*path, at)) for at, item in enumerate(value)]
            self.kept[path] = [at for at, item in enumerate(items) if item is not _FAULTY]
            value = [item for item in items if item is not _FAULTY]
        try:
            _convert(value, kind)
        except msgspec.ValidationError as error:
            faults = _explained(str(error), value, bare, path)
            if len(self.faults) > found_before:
                # Leaving faulty parts out may have caused this error. Keep only faults of fields that remain.
                faults = [each for each in faults if len(each.path) > len(path) and each.path[-1] in value]
            self.faults += faults
            return _FAULTY
        return value

    def _fields(self, value: dict[str, Any], struct: Any, path: FieldPath) -> dict[str, Any]:
        known = {field.encode_name: field for field in _struct_fields(struct)}
        config, in_object = struct.__struct_config__, issubclass(struct, _ObjectPart)
        valid, meant = {}, set()
        for key, item in value.items():
            if key == config.tag_field:
                valid[key] = item
            elif key not in known:
                if config.forbid_unknown_fields or not in_object:
                    meant.add(self._unknown_field((*path, key), known, in_object))
            elif in_object and known[key].required and item in ("", []):
                continue
            elif item is not None or _accepts_none(known[key].type):
                meant.add(key)
                if (part := self.valid_part(item, known[key].type, (*path, key))) is not _FAULTY:
                    valid[key] = part
        self.faults += [
            Fault((*path, key), "is required") for key, field in known.items() if field.required and key not in meant
        ]
        return valid

    def _unknown_field(self, path: FieldPath, known: Mapping[str, Any], in_object: bool) -> str | None:
        """Returns the field that was meant, if any. Objects need a close match: the field may be a newer version's."""
        key = str(path[-1])
        homes = (name for name, field in known.items() if key in getattr(field.type, "__struct_encode_fields__", ()))
        if near := spelling.nearest(key, known, 0.88 if in_object else 0.6):
            self.faults.append(Fault(path, f"unknown field; did you mean {near}?"))
        elif home := next(homes, None):
            self.faults.append(Fault(path, f"unknown field here; it belongs under {home}"))
        elif in_object:
            self.unknown.append(path)
        else:
            self.faults.append(Fault(path, f"unknown field; the fields are {', '.join(known) or 'none'}"))
        return near


def _convert(value: object, kind: Any) -> Any:
    return msgspec.convert(value, kind, dec_hook=_custom_value)


def _custom_value(kind: type, value: object) -> object:
    if kind is quantity.Quantity:
        return quantity.decode_hook(kind, value)
    if hasattr(kind, "from_written"):
        return kind.from_written(value)
    raise TypeError(f"its type, {kind.__name__}, cannot be written in a configuration file")


def _bare_type(kind: Any, value: object) -> Any:
    """The type without its constraints; of a union, the one member that a value of this sort can be."""
    if get_origin(kind) is Annotated:
        return _bare_type(get_args(kind)[0], value)
    if get_origin(kind) not in (Union, types.UnionType):
        return kind
    members = [_bare_type(member, value) for member in get_args(kind) if member is not types.NoneType]
    if len(members) > 1 and isinstance(value, dict):
        members = [each for each in members if get_origin(each) in (dict, Mapping) or _has_tag_of(each, value)]
    elif len(members) > 1:
        members = [each for each in members if get_origin(each) in _LISTS and isinstance(value, list)]
    return members[0] if len(members) == 1 else kind


def _is_struct(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def _has_tag_of(kind: Any, value: Mapping[str, object]) -> bool:
    if not _is_struct(kind):
        return False
    config = kind.__struct_config__
    return config.tag_field is None or bool(value.get(config.tag_field) == config.tag)


def _accepts_none(kind: Any) -> bool:
    if get_origin(kind) is Annotated:
        return _accepts_none(get_args(kind)[0])
    return get_origin(kind) in (Union, types.UnionType) and types.NoneType in get_args(kind)


def _explained(message: str, value: Any, bare: Any, path: FieldPath) -> list[Fault]:
    """Rewords an error of msgspec, which is only ever text, in the terms of a YAML file."""
    shown = "null" if value is None else str(value).lower() if isinstance(value, bool) else reprlib.repr(value)
    shown = "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else shown
    if get_origin(bare) is Literal:
        return [Fault(path, f"must be {' or '.join(map(str, get_args(bare)))}, not {shown}")]
    if mismatch := _MISMATCH.fullmatch(message):
        wanted = [each for each in mismatch["wanted"].split(" | ") if each != "null"]
        text = f"must be {' or '.join(_WORDS.get(each, each) for each in wanted)}, not {shown}"
        if "str" in wanted and mismatch["got"] in ("int", "float", "bool"):
            text += "; put it in quotes"
        elif {"int", "float", "bool"} & set(wanted) and isinstance(value, str) and _UNQUOTED.fullmatch(value):
            text += "; remove the quotes"
        elif _is_struct(bare) and isinstance(value, str) and bare.__struct_encode_fields__[:1] == ("name",):
            text += f"; write {{name: {shown}}}"
        return [Fault(path, text)]
    if message.startswith("Expected `"):
        bound = re.sub(r"`(\w+)`", lambda found: _WORDS.get(found[1], found[1]), message.removeprefix("Expected "))
        return [Fault(path, f"must be {bound}, not {shown}")]
    keys = bare.__struct_encode_fields__ if _is_struct(bare) else ()
    parts = [(line, *line.partition(": ")) for line in message.splitlines() or ["is not valid"]]
    steps = [[int(each) if each.isdecimal() else each for each in key.split(".")] for _, key, _, _ in parts]
    return [
        Fault((*path, *at), text) if at[0] in keys else Fault(path, line)
        for at, (line, _, _, text) in zip(steps, parts, strict=True)
    ]
