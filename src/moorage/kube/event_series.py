"""Folds occurrences into Event objects, by the rules that Kubernetes' own components follow. No I/O, no clock.

A repeat raises the count of the Event it repeats. Many different messages for one object and reason share one
Event. And each object may send only so many Events of a type.
"""

import functools
import re
import uuid
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal

import msgspec

MERGE_FROM_MESSAGES = 10
MERGE_WITHIN_SECONDS = 600
MERGED_PREFIX = "(combined from similar events): "
BURST = 25
REFILL_SECONDS = 300
REMEMBERED = 4096

EventType = Literal["Normal", "Warning"]
_DNS_SUBDOMAIN = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")


class Reference(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """The object that an Event is about."""

    api_version: str
    kind: str
    name: str
    namespace: str = ""
    uid: str = ""


class Occurrence(msgspec.Struct, frozen=True, gc=False):
    about: Reference
    type: EventType
    reason: str
    message: str
    wall_ns: int
    monotonic: float


@dataclass(slots=True)
class Series:
    """One Event object, and how often it has happened."""

    name: str = ""
    first_ns: int = 0
    count: int = 0
    merged: bool = False
    stored: bool = False  # whether the server is known to have it


@dataclass(slots=True)
class _Similar:
    last_at: float = 0
    messages: list[int] = field(default_factory=list)


@dataclass(slots=True)
class _Allowance:
    counted_at: float = 0
    tokens: float = BURST


class Correlator:
    def __init__(self) -> None:
        # Each makes a value for a key that it has not seen, and forgets the key that was used longest ago.
        recent = functools.lru_cache(REMEMBERED)
        self._series = recent(lambda _key: Series())
        self._similar = recent(lambda _key: _Similar())
        self._allowances = recent(lambda _key: _Allowance())
        self._last_ns = 0

    def observe(self, event: Occurrence) -> Series | None:
        """Count an occurrence. Returns the Event to write, or None when its object has sent too many."""
        topic, message = (event.about, event.type, event.reason), hash(event.message)  # messages can be long
        merged = self._is_one_of_many(topic, message, event.monotonic)
        series = self._series((topic, None if merged else message))
        if not series.count:
            series.name, series.first_ns, series.merged = self._name(event), event.wall_ns, merged
        series.count += 1
        return series if self._is_allowed(event) else None

    def _is_one_of_many(self, topic: Hashable, message: int, now: float) -> bool:
        similar = self._similar(topic)
        if now - similar.last_at > MERGE_WITHIN_SECONDS:
            similar.messages.clear()
        similar.last_at = now
        if message not in similar.messages:
            similar.messages.append(message)
        if len(similar.messages) < MERGE_FROM_MESSAGES:
            return False
        del similar.messages[0]
        return True

    def _is_allowed(self, event: Occurrence) -> bool:
        now = event.monotonic
        allowance = self._allowances((event.about, event.type))
        allowance.tokens = min(BURST, allowance.tokens + (now - allowance.counted_at) / REFILL_SECONDS)
        allowance.counted_at = now
        if allowance.tokens < 1:
            return False
        allowance.tokens -= 1
        return True

    def _name(self, event: Occurrence) -> str:
        self._last_ns = max(event.wall_ns, self._last_ns + 1)  # distinct even on a coarse or corrected clock
        name = f"{event.about.name}.{self._last_ns:x}"
        return name if len(name) <= 253 and _DNS_SUBDOMAIN.fullmatch(name) else str(uuid.uuid4())
