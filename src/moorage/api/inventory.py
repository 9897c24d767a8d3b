"""What our estimator tells of a member beyond a count. These structs go over the wire as JSON."""

import msgspec

from moorage.api.kinds import Resource
from moorage.api.pools import Pool
from moorage.api.resources import Pod

POLL_SECONDS = 5.0


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    pass


class Pods(_Part, frozen=True):
    pod: Pod
    count: int


class Inventory(_Part, frozen=True):
    pools: tuple[Pool, ...] = ()
    is_complete: bool = False
    """No sign of an autoscaler that could add nodes of another sort."""
    waiting: tuple[Pods, ...] = ()
    """The pods that have no node."""
    failed: int = 0
    """How many of them have waited for growth that failed."""
    devices: dict[str, tuple[int, int]] | None = None
    """The total and the used of what ResourceSlices serve, by resource. None if they cannot be read."""
    served_as: dict[str, str] = {}
    """The `extendedResourceName` of each device class that has one."""
    holders: dict[str, dict[int, int]] = {}
    """For each workload with devices: how many of its pods are in each pool, by the pool's position."""


class NodesQuestion(_Part, frozen=True):
    """Where these pods could go if some of these workloads left."""

    namespace: str
    pods: tuple[Pods, ...]
    workloads: tuple[Resource, ...]
    gone: tuple[Resource, ...] = ()
    """Those that are leaving already."""
    assumed: tuple[Pods, ...] = ()


class Node(_Part, frozen=True):
    free: tuple[int, ...]
    """Like all amounts in a layout, in the order of its `resources`."""
    allows: tuple[bool, ...]
    """For each sort of pod in the question."""
    pods: tuple[tuple[int, int, tuple[int, ...]], ...] = ()
    """A workload's position in the question, how many of its pods are here, and what each of them takes."""


class Layout(_Part, frozen=True):
    """The answer: the nodes that could take a pod if all the workloads left."""

    resources: tuple[str, ...]
    needs: tuple[tuple[int, ...], ...]
    """Of each sort of pod in the question, with what LimitRanges add."""
    nodes: tuple[Node, ...]
    pods: tuple[int, ...]
    """How many each workload has in all: on these nodes, on others, or on none."""


def holder(workload: Resource) -> str:
    """A key of `holders`. One object can be named under any of its versions."""
    return f"{workload.kind}.{workload.api_version.rpartition('/')[0]}/{workload.namespace}/{workload.name}"
