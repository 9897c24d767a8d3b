"""A configuration file of any kind: one YAML or JSON document, decoded strictly, with faults that name their lines."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

import msgspec

from moorage.schema import decoding, documents
from moorage.schema.faults import Fault, InvalidConfiguration

T = TypeVar("T", bound=msgspec.Struct)

# What a ConfigMap can hold.
_LARGEST = 1 << 20
_MOST_FAULTS = 200


@dataclasses.dataclass(frozen=True)
class ConfigFile(Generic[T]):
    """Check `value` further, then raise with whatever `report` returns."""

    name: str
    value: T
    """Without the parts that could not be decoded."""
    _decoded: decoding.Decoded[T]
    _document: documents.Document
    _place: documents.FieldPath = ()
    """Where in the document it is."""

    @property
    def is_sound(self) -> bool:
        return not (self._decoded.faults or self._document.repeated_keys)

    def report(self, further: Iterable[Fault] = ()) -> list[str]:
        """Each fault of decoding and each of `further` as `FILE:LINE: PATH: TEXT`, in the file's order.

        A fault without a path is not about the file; it comes first, without a location.
        """
        further = list(further)
        in_file = _report(
            self.name, self._document, self._decoded, (each for each in further if each.path), self._place
        )
        return [*(fault.text for fault in further if not fault.path), *in_file]

    def locate(self, finding: Fault) -> str:
        """One finding about `value` in the same form, as for a warning."""
        path = self._place + self._decoded.as_written(finding.path)
        return f"{self.name}:{self._document.line_of(path)}: {finding._replace(path=path)}"


def read(path: Path, kind: type[T]) -> ConfigFile[T]:
    """Raises `InvalidConfiguration` if nothing can be made of the file. Other faults are in its `report`."""
    return parse(contents(path), str(path), kind)


def contents(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_LARGEST + 1)
    except OSError as error:
        raise InvalidConfiguration([f"{path}: cannot be read: {error.strerror}"]) from None


def all_documents(data: bytes, name: str) -> list[documents.Document]:
    """Raises `InvalidConfiguration`."""
    if len(data) > _LARGEST:
        raise InvalidConfiguration([f"{name}: is larger than the limit of 1 MiB"])
    found, unreadable = documents.read_documents(data, any_yaml=True)
    if unreadable:
        raise InvalidConfiguration(f"{name}:{each.line}: {each.message}" for each in unreadable)
    return list(found)


def only_document(data: bytes, name: str) -> documents.Document | None:
    """None for an empty file. Raises `InvalidConfiguration`."""
    if len(found := all_documents(data, name)) > 1:
        raise InvalidConfiguration([f"{name}:{found[1].line}: a second document starts here; the file holds only one"])
    return found[0] if found else None


def parse(data: bytes, name: str, kind: type[T]) -> ConfigFile[T]:
    """`read`, for a file's content. The struct's `apiVersion` and `kind` are fields of `Literal` types."""
    header = _header(kind)
    if (document := only_document(data, name)) is None:
        start = " and ".join(f"`{key}: {value}`" for key, value in header.items())
        raise InvalidConfiguration([f"{name}: is empty; it needs at least {start}"])
    if _is_another_kind(document.value, header, kind):
        line, given = document.line_of(("kind",)), document.value["kind"][:80]
        raise InvalidConfiguration([f"{name}:{line}: kind: must be {header['kind']}, not {given!r}"])
    return _decoded(document.value, name, document, (), kind)


def embedded(
    value: Mapping[str, Any], name: str, document: documents.Document, place: documents.FieldPath, kind: type[T]
) -> ConfigFile[T]:
    """One that another file holds at `place`, without `apiVersion` and `kind`."""
    return _decoded({**_header(kind), **value}, name, document, place, kind)


def _header(kind: type[T]) -> dict[str, str]:
    return {
        field.encode_name: get_args(field.type)[0]
        for field in msgspec.structs.fields(kind)
        if field.required and get_origin(field.type) is Literal
    }


def _decoded(
    written: object, name: str, document: documents.Document, place: documents.FieldPath, kind: type[T]
) -> ConfigFile[T]:
    decoded = decoding.decode(written, kind)
    value = decoded.value
    if value is None and isinstance(written, dict):
        value = decoding.decode(written | _header(kind), kind).value
    if value is None:
        raise InvalidConfiguration(_report(name, document, decoded, (), place))
    return ConfigFile(name, value, decoded, document, place)


def _is_another_kind(value: object, header: Mapping[str, str], kind: type[T]) -> bool:
    """As when a ConfigMap is given in place of the file inside it. Listing its unknown fields would hide that."""
    if not isinstance(value, dict) or not isinstance(value.get("kind"), str) or value["kind"] == header["kind"]:
        return False
    return not (value.keys() - header.keys()).intersection(kind.__struct_encode_fields__)


def _report(
    name: str,
    document: documents.Document,
    decoded: decoding.Decoded[Any],
    further: Iterable[Fault],
    place: documents.FieldPath,
) -> list[str]:
    reported = {fault.path for fault in decoded.faults}
    located = [fault._replace(path=decoded.as_written(fault.path)) for fault in further]
    faults = [*decoded.faults, *(fault for fault in located if not _within(fault.path, reported))]
    faults = [fault._replace(path=place + fault.path) for fault in faults]
    lines = document.lines_of(fault.path for fault in faults)
    entries = [(lines[fault.path], str(fault)) for fault in faults]
    entries += [(each.line, each.message) for each in document.repeated_keys]
    entries = sorted(dict.fromkeys(entries), key=lambda entry: entry[0])
    more = [f"{name}: and {len(entries) - _MOST_FAULTS} more faults"] if len(entries) > _MOST_FAULTS else []
    return [*(f"{name}:{line}: {text}" for line, text in entries[:_MOST_FAULTS]), *more]


def _within(path: Sequence[str | int], fields: set[documents.FieldPath]) -> bool:
    return any(tuple(path[:length]) in fields for length in range(1, len(path) + 1))
