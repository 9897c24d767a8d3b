"""What every object's decoder shares: metadata, and keeping the readable part of a faulty object."""

import datetime
import functools
import re
import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar, cast

import msgspec

from moorage.schema import decoding, quantity
from moorage.schema.faults import Fault

T = TypeVar("T")
Int32 = decoding.Int32
Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
ABSENT = msgspec.Raw(b"null")

# msgspec gives the place of a fault only in its message, with `[...]` for any key of a map.
_PLACED = re.compile(r"(?P<text>.*) - at `\$(?P<path>[^`]*)`", re.DOTALL)
_STEP = re.compile(r"\[(\d+)\]|(\w+|\.\.\.)")


class UnreadableObject(ValueError):
    """Not even the object's name can be read."""


class _FaultInPart(msgspec.ValidationError):
    """Its argument is a Fault."""


class Wire(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """Part of an API object. Fields that we do not know are passed over."""


class Metadata(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: Int64 = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    creation_timestamp: Any = None
    deletion_timestamp: str | None = None


def decoder(kind: type[T]) -> Callable[[bytes | msgspec.Raw], T]:
    return msgspec.json.Decoder(kind, dec_hook=quantity.decode_hook).decode


def part_decoder(kind: Any, path: str, build: Callable[[Any, bytes], T]) -> Callable[[msgspec.Raw], T]:
    """A decoder for the field at `path` whose results are shared, since many objects hold the same bytes there."""
    decode = decoder(kind)

    @functools.lru_cache(maxsize=4096)
    def shared(data: bytes) -> T:
        try:
            return build(decode(data), data)
        except msgspec.ValidationError as error:
            fault = _fault(error)
            raise _FaultInPart(Fault((*path.split("."), *fault.path), fault.text)) from None

    return lambda raw: shared(bytes(raw))


def salvage(data: bytes | msgspec.Raw, decode: Callable[[bytes | msgspec.Raw], T]) -> tuple[T, tuple[Fault, ...]]:
    """Decode an object, dropping each faulty field of its spec, status or metadata. Also returns the faults.

    Dropping the whole object would read as its deletion, which moves workloads.
    """
    try:
        return decode(data), ()
    except msgspec.ValidationError:
        document = _without_nulls(msgspec.json.decode(data))
    faults: list[Fault] = []
    while True:
        try:
            return decode(msgspec.json.encode(document)), tuple(faults)
        except msgspec.ValidationError as error:
            faults.append(_fault(error))
            match faults[-1].path:
                case (str(section), str(field), *_) if field != "...":
                    del document[section][field]
                case (str(section), *_):
                    del document[section]
                case _:
                    raise UnreadableObject(str(error)) from None


def named_object(data: bytes | msgspec.Raw, decode: Callable[[bytes | msgspec.Raw], T]) -> T:
    """`salvage`, for a struct with a `name` and a field for its `faults`."""
    found: Any
    found, faults = salvage(data, decode)
    if not found.name:
        raise UnreadableObject(str(faults[0]) if faults else "metadata.name: is missing")
    return cast(T, msgspec.structs.replace(found, faults=tuple(map(str, faults))) if faults else found)


def _fault(error: msgspec.ValidationError) -> Fault:
    if isinstance(fault := error.args[0], Fault):
        return fault
    if not (placed := _PLACED.fullmatch(str(error))):
        return Fault((), str(error))
    return Fault(tuple(name or int(index) for index, name in _STEP.findall(placed["path"])), placed["text"])


def timestamp(moment: datetime.datetime) -> str:
    return moment.astimezone(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@functools.lru_cache(maxsize=4096)
def epoch(text: str) -> float | None:
    """The seconds of a timestamp, or None if it is none."""
    try:
        return datetime.datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        return None


def compact(strings: Mapping[str, str]) -> dict[str, str]:
    """Labels or annotations whose text is shared with other objects'. kubectl's copy of the object is left out."""
    return {
        sys.intern(key): _shared_text(value)
        for key, value in strings.items()
        if key != "kubectl.kubernetes.io/last-applied-configuration"
    }


@functools.lru_cache(maxsize=8192)
def _shared_text(text: str) -> str:
    # Not sys.intern: values are unbounded, and some Python versions never free an interned string.
    return text


def _without_nulls(value: Any) -> Any:
    """Kubernetes reads null as absent."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value
