"""The state of a control plane as data. These structs are the format of `moorage status -o json`."""

import datetime
from typing import Literal

import msgspec

from moorage.api import history
from moorage.decision.forecast import ExpectedStart
from moorage.preview.plan.pools import PoolLine

Amounts = dict[str, int]
NOT_DECIDED = "NotDecided"


class _Part(msgspec.Struct, kw_only=True, rename="camel"):
    pass


class Leader(_Part, kw_only=True):
    lease: str
    holder: str
    since: datetime.datetime | None
    renewed: datetime.datetime | None
    expired: bool


class Waiter(_Part, kw_only=True):
    binding: str
    since: datetime.datetime | None
    reason: str
    message: str
    lacks_replicas: int
    lacks: Amounts
    priority: int
    queue: str | None
    place: int | None
    """In its queue, from 1."""
    ahead: list[str]
    """The nearest few."""
    held_for: str | None
    """What it waits for while room is held for it."""
    preempted_by: str | None
    expected_start: ExpectedStart | None = None
    """Only under queues or preemption."""


class Queue(_Part, kw_only=True):
    name: str
    used: Amounts
    guaranteed: Amounts
    limit: Amounts
    waiting: int
    parent: str | None = None
    """Its amounts, and the number that wait, include those of the queues under it."""
    lending_limit: Amounts = {}


class Holder(_Part, kw_only=True):
    binding: str
    amount: int
    queue: str | None
    priority: int
    clusters: dict[str, int]


class Scarce(_Part, kw_only=True):
    resource: str
    capacity: int
    used: int
    """As the clusters report it, so with what Karmada does not manage."""
    by_namespace: dict[str, int]
    holder_count: int
    holders: list[Holder]


class Move(_Part, kw_only=True):
    binding: str
    state: Literal["Asked", "Moving", "Blocked", "GivenUp", "Evicting"]
    cause: str
    origin: dict[str, int]
    goal: dict[str, int] | None
    since: datetime.datetime | None
    """Its last progress."""
    waits_for: str


class Drain(_Part, kw_only=True):
    cluster: str
    stages: dict[str, int]
    """How many of the bindings that are still there are at each stage."""
    held_up: dict[str, str]


class Change(_Part, kw_only=True):
    binding: str
    change: history.Change


class Violation(_Part, kw_only=True):
    binding: str
    cluster: str
    """Empty if it is the targets together."""
    rule: str
    reason: str


class FleetStatus(_Part, kw_only=True):
    """Amounts are millicores for cpu, bytes for sizes, and whole units for the rest. Later releases may add fields."""

    api_version: Literal["moorage/v1alpha1"]
    kind: Literal["FleetStatus"]
    at: datetime.datetime
    stale: str | None
    """Why it may be out of date."""
    clusters: int
    unwell_clusters: dict[str, str]
    bindings: dict[str, int]
    """By phase."""
    leaders: list[Leader]
    leaders_unknown: str | None
    waiting: list[Waiter]
    queues: list[Queue]
    queue_warnings: list[str] = []
    """Guarantees and limits that do not match the fleet."""
    scarce: list[Scarce]
    moves: list[Move]
    drains: list[Drain]
    changes: list[Change]
    violations: list[Violation] = []
    """Targets that stay, although the rules of spread and capacity would not choose them."""
    pools: list[PoolLine] = []
    pool_faults: dict[str, str] = {}
    """By cluster: why its annotation cannot be read."""
