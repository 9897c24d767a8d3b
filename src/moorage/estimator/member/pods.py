"""A member's pods, reduced to what they hold of a node, or to what they wait for."""

import collections
import functools
import sys
from typing import NamedTuple

import msgspec

from moorage.api import node_claims, resources
from moorage.estimator.member.demand import Demand, pod_demand
from moorage.estimator.member.nodes import NodeTable
from moorage.estimator.member.objects import OwnerReference, Pod


class Placed(NamedTuple):
    node: str
    demand: Demand
    controller: OwnerReference | None = None
    is_leaving: bool = False


class Unplaced(NamedTuple):
    pod: resources.Pod
    controller: OwnerReference | None = None
    since: float | None = None
    """When it was found to be unschedulable, if it was."""
    uid: str = ""


def reduce_pod(pod: Pod) -> Placed | Unplaced | None:
    is_leaving, controller = bool(pod.metadata.deletion_timestamp), _shared(pod.metadata.controller)
    if pod.status.phase in ("Succeeded", "Failed"):
        return None
    if pod.spec.node_name:
        return Placed(sys.intern(pod.spec.node_name), pod_demand(pod), controller, is_leaving)
    if is_leaving:
        return None  # It is no longer a replica; counting it would take the same replica back twice.
    since = None
    for condition in pod.status.conditions:
        if (condition.type, condition.status, condition.reason) == ("PodScheduled", "False", "Unschedulable"):
            since = condition.last_transition_time.timestamp() if condition.last_transition_time else 0.0
    claim = _claim(bytes(pod.spec.node_selector), bytes(pod.spec.affinity), bytes(pod.spec.tolerations))
    return Unplaced(resources.Pod(pod_demand(pod), claim), controller, since, pod.metadata.uid)


@functools.lru_cache(maxsize=4096)
def _shared(controller: OwnerReference | None) -> OwnerReference | None:
    return controller


@functools.lru_cache(maxsize=1024)
def _claim(selector: bytes, affinity: bytes, tolerations: bytes) -> node_claims.NodeClaim:
    of_nodes = (msgspec.json.decode(affinity) or {}).get("nodeAffinity") or {}
    return node_claims.parse(
        {
            "nodeSelector": msgspec.json.decode(selector),
            "hardNodeAffinity": of_nodes.get("requiredDuringSchedulingIgnoredDuringExecution"),
            "tolerations": msgspec.json.decode(tolerations),
        }
    )


class Pods:
    """By `namespace/name`."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self.placed: dict[str, Placed] = {}
        self.unplaced: dict[str, Unplaced] = {}
        self.with_devices: dict[str, Placed] = {}
        """Those of `placed` that request one."""
        self.daemons = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
        """What DaemonSets take of each node. They would take it of a new node too."""

    def keys(self) -> list[str]:
        return [*self.placed, *self.unplaced]

    def __len__(self) -> int:
        return len(self.placed) + len(self.unplaced)

    def put(self, key: str, pod: Placed | Unplaced | None) -> None:
        if pod is not None and pod == self.placed.get(key):
            return
        self.remove(key)
        if isinstance(pod, Placed):
            self.placed[key] = pod
            self._count(pod, 1)
            if any(resources.is_device(name) for name, _ in pod.demand):
                self.with_devices[key] = pod
        elif pod:
            self.unplaced[key] = pod

    def remove(self, key: str) -> None:
        self.unplaced.pop(key, None)
        if placed := self.placed.pop(key, None):
            self.with_devices.pop(key, None)
            self._count(placed, -1)

    def _count(self, pod: Placed, sign: int) -> None:
        self._nodes.charge(pod.node, pod.demand, sign)
        if pod.controller and pod.controller.kind == "DaemonSet":
            self.daemons[pod.node].update({name: sign * amount for name, amount in pod.demand})
            if not any(self.daemons[pod.node].values()):
                del self.daemons[pod.node]
