"""What Karpenter and the cluster autoscaler say of themselves: their pools, their state, and their Events."""

import enum
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from moorage.api.selectors import Requirement
from moorage.api.taints import Taint
from moorage.api.wire import Wire
from moorage.estimator.member.demand import nanos_of
from moorage.schema import documents
from moorage.schema.quantity import amount

STATUS_NAME = "cluster-autoscaler-status"
SOURCES = ("cluster-autoscaler", "karpenter")
# Other refusals are about the pod itself, such as its anti-affinity, and say nothing against a pool.
_OF_A_POOL = re.compile(
    r"backoff|not ready for scale-up|max .*(size|limit) reached|exceed limits"
    r"|insufficient capacity|out of (stock|resources)",
    re.IGNORECASE,
)
_LONGEST_REASON = 200


class _Labelled(Wire, frozen=True):
    labels: dict[str, str] = {}


class _NodeSpec(Wire, frozen=True):
    requirements: tuple[Requirement, ...] = ()
    taints: tuple[Taint, ...] = ()


class _Template(Wire, frozen=True):
    metadata: _Labelled = _Labelled()
    spec: _NodeSpec = _NodeSpec()


class _PoolSpec(Wire, frozen=True):
    template: _Template = _Template()
    limits: dict[str, str | int | float] = {}
    replicas: int | None = None


class _Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    last_transition_time: datetime | None = None


class _PoolStatus(Wire, frozen=True):
    resources: dict[str, str | int | float] = {}
    conditions: tuple[_Condition, ...] = ()


class _Deletable(Wire, frozen=True):
    deletion_timestamp: str | None = None


class NodePoolObject(Wire, frozen=True):
    metadata: _Deletable = _Deletable()
    spec: _PoolSpec = _PoolSpec()
    status: _PoolStatus = _PoolStatus()


class NodePool(NamedTuple):
    """Karpenter's."""

    labels: dict[str, str]
    requirements: tuple[Requirement, ...]
    taints: tuple[Taint, ...]
    limits: dict[str, int]
    used: dict[str, int]
    grows: bool
    is_ready: bool
    failed_at: float | None
    """When its nodes stopped registering."""


def reduce_node_pool(pool: NodePoolObject) -> NodePool:
    template, failing = (
        pool.spec.template,
        {each.type: each for each in pool.status.conditions if each.status == "False"},
    )
    limits, used = (
        {name: amount(name, nanos_of(str(each))) for name, each in given.items()}
        for given in (pool.spec.limits, pool.status.resources)
    )
    requirements = tuple(map(_plain, template.spec.requirements))
    is_valid = not any(each.fault(comparisons=True) for each in requirements)
    failed = failing.get("NodeRegistrationHealthy")
    return NodePool(
        template.metadata.labels,
        requirements,
        template.spec.taints,
        limits,
        used,
        grows=is_valid and pool.spec.replicas is None and not pool.metadata.deletion_timestamp,
        is_ready="Ready" not in failing,
        failed_at=failed.last_transition_time.timestamp() if failed and failed.last_transition_time else None,
    )


def _plain(requirement: Requirement) -> Requirement:
    """Karpenter also has `Gte` and `Lte`."""
    step = {"Gte": -1, "Lte": 1}.get(requirement.operator)
    if step is None or len(requirement.values) != 1 or not requirement.values[0].isdecimal():
        return requirement
    return Requirement(requirement.key, requirement.operator[:2], (str(int(requirement.values[0]) + step),))


class _Health(Wire, frozen=True):
    max_size: int = 0


class _Backoff(Wire, frozen=True):
    error_code: str = ""
    error_message: str = ""


class _ScaleUp(Wire, frozen=True):
    status: str = ""
    backoff_info: _Backoff = _Backoff()


class _Group(Wire, frozen=True):
    name: str
    health: _Health = _Health()
    scale_up: _ScaleUp = _ScaleUp()


class _Status(Wire, frozen=True):
    node_groups: tuple[_Group, ...] | None = None


class ConfigMap(Wire, frozen=True):
    data: dict[str, str] = {}


class NodeGroup(NamedTuple):
    """The cluster autoscaler's. It gives no shape."""

    name: str
    max_nodes: int
    resting: str


def reduce_status(config_map: ConfigMap) -> tuple[NodeGroup, ...]:
    """No groups for the plain text that versions before 1.30 write."""
    found, faults = documents.read_documents(config_map.data.get("status", "").encode(), any_yaml=True)
    try:
        return tuple(_groups(found[0].value)) if found and not faults else ()
    except msgspec.ValidationError:
        return ()


def _groups(status: Any) -> Iterator[NodeGroup]:
    for each in msgspec.convert(status, _Status).node_groups or ():
        info = each.scale_up.backoff_info
        cause = _printable(info.error_message or info.error_code)
        resting = f"the cluster autoscaler is in backoff{f' ({cause})' if cause else ''}"
        # On Google's cloud a group's name is a URL.
        name = _printable(each.name.rpartition("/")[2])
        yield NodeGroup(name, each.health.max_size, resting if each.scale_up.status == "Backoff" else "")


class _Involved(Wire, frozen=True):
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class Event(Wire, frozen=True):
    involved_object: _Involved = _Involved()
    reason: str = ""
    message: str = ""
    last_timestamp: datetime | None = None
    event_time: datetime | None = None


class Outlook(enum.IntEnum):
    """Of two signs in the same second, the later in this list counts."""

    NONE_COMING = enum.auto()
    FAILED = enum.auto()
    COMING = enum.auto()


class Sign(NamedTuple):
    at: float
    outlook: Outlook
    why: str = ""
    pod: str = ""
    """Its UID."""
    pool: str = ""


def reduce_event(event: Event) -> Sign | None:
    about, when = event.involved_object, event.last_timestamp or event.event_time
    at, why = when.timestamp() if when else 0.0, _printable(event.message)
    if about.kind == "NodeClaim" and event.reason == "InsufficientCapacityError":
        return Sign(at, Outlook.FAILED, "its nodes are out of stock", pool=about.name.rpartition("-")[0])
    if about.kind == "Pod" and event.reason in ("TriggeredScaleUp", "Nominated"):
        return Sign(at, Outlook.COMING, pod=about.uid)
    if about.kind == "Pod" and event.reason in ("NotTriggerScaleUp", "FailedScheduling"):
        return Sign(at, Outlook.FAILED if _OF_A_POOL.search(event.message) else Outlook.NONE_COMING, why, about.uid)
    return None


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:_LONGEST_REASON])
