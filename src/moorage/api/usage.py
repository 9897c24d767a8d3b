"""The records of who used what, and of the queues' recent past. Each is kept in a ConfigMap, as gzipped JSON."""

import base64
import datetime
import gzip
import hashlib
import re
import zlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from moorage.api import wire

NAMESPACE, LABEL, DAY_LABEL = "karmada-system", "moorage/record", "moorage/day"
DAYS = 400
"""A day's ConfigMap is used again after so many, so that there are never more."""
OTHER = "(other)"
"""In place of the names of rows that have been added together."""
_KEY, _LARGEST = "record.json.gz", 32 << 20

_Hours = Annotated[float, msgspec.Meta(ge=0)]


class Row(msgspec.Struct, frozen=True, array_like=True):
    queue: str
    """With its parents, as in `research/vision`."""
    namespace: str
    cluster: str
    hours: dict[str, _Hours]
    """Of each resource and flavor: in cores, GiB or whole units."""


class Record(wire.Wire, frozen=True, kw_only=True, tag_field="kind"):
    api_version: Literal["moorage/v1alpha1"]
    scheduler: str


class Day(Record, frozen=True, kw_only=True, tag="UsageDay"):
    day: datetime.date
    """In UTC."""
    counted: tuple[tuple[float, float], ...] = ()
    """The spans in which a leader counted, in seconds since the epoch."""
    rows: tuple[Row, ...] = ()

    @property
    def name(self) -> str:
        return _name("usage", self.scheduler, f"-{self.day.toordinal() % DAYS:03}")


class QueuePast(wire.Wire, frozen=True, omit_defaults=True):
    average: dict[str, Annotated[float, msgspec.Meta(ge=0)]] = {}
    """Its use, weighted by `usageHalfLife`."""
    runs: tuple[tuple[float, float], ...] = ()
    """When each of its latest Jobs ended, and how many seconds it had run."""


class Recent(Record, frozen=True, kw_only=True, tag="RecentUsage"):
    at: float = 0
    queues: dict[str, QueuePast] = {}

    @property
    def name(self) -> str:
        return _name("recent", self.scheduler)


R = TypeVar("R", Day, Recent)


def label_of(kind: type[Record]) -> str:
    return "usage" if kind is Day else "recent"


def is_stored_in(body: Mapping[str, Any], kind: type[Record]) -> bool:
    names = body.get("metadata")
    labels = names.get("labels") if isinstance(names, dict) else None
    return body.get("kind") == "ConfigMap" and isinstance(labels, dict) and labels.get(LABEL) == label_of(kind)


def packed(record: Record) -> bytes:
    return gzip.compress(msgspec.json.encode(record), mtime=0)


def as_config_map(record: Day | Recent, version: str) -> dict[str, Any]:
    """`version` is that of the one that it replaces, if any."""
    labels = {LABEL: label_of(type(record))} | ({DAY_LABEL: str(record.day)} if isinstance(record, Day) else {})
    names = {"namespace": NAMESPACE, "name": record.name, "labels": labels}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": names | ({"resourceVersion": version} if version else {}),
        "binaryData": {_KEY: base64.b64encode(packed(record)).decode()},
    }


def read(body: Mapping[str, Any], kind: type[R]) -> R:
    """Raises ValueError."""
    try:
        unpacker = zlib.decompressobj(wbits=31)
        text = unpacker.decompress(base64.b64decode(body["binaryData"][_KEY]), _LARGEST)
    except (KeyError, TypeError, zlib.error):
        raise ValueError(f"binaryData[{_KEY}] is missing, or is not gzip") from None
    if unpacker.unconsumed_tail:
        raise ValueError(f"it holds more than {_LARGEST >> 20} MiB")
    return msgspec.json.decode(text, type=kind)


def _name(sort: str, scheduler: str, ending: str = "") -> str:
    is_plain = re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", scheduler)
    return f"moorage-{sort}-{scheduler if is_plain else hashlib.sha256(scheduler.encode()).hexdigest()[:16]}{ending}"
