"""A member cluster in memory. Each kind of object has a store, which holds it reduced to what answers need."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

from moorage.estimator.member import packing
from moorage.estimator.member.demand import Demand, pod_demand
from moorage.estimator.member.limit_ranges import LimitRanges
from moorage.estimator.member.nodes import NodeTable
from moorage.estimator.member.objects import Pod
from moorage.estimator.member.question import Workload
from moorage.estimator.member.quotas import Quotas
from moorage.estimator.member.stuck import Stuck, StuckPods, stuck_of


class Placed(NamedTuple):
    node: str
    demand: Demand


def reduce_pod(pod: Pod) -> Placed | Stuck | None:
    """All that is kept of a pod: what it holds of its node, or since when it has found no node."""
    if pod.status.phase in ("Succeeded", "Failed"):
        return None
    return Placed(sys.intern(pod.spec.node_name), pod_demand(pod)) if pod.spec.node_name else stuck_of(pod)


class Pods:
    def __init__(self, nodes: NodeTable, stuck: StuckPods) -> None:
        self._nodes = nodes
        self._stuck = stuck
        self._placed: dict[str, Placed] = {}

    def keys(self) -> list[str]:
        return [*self._placed, *self._stuck.pods.keys()]

    def __len__(self) -> int:
        return len(self._placed) + len(self._stuck.pods)

    def is_bound(self, key: str) -> bool:
        return key in self._placed

    def put(self, key: str, pod: Placed | Stuck | None) -> None:
        if pod is not None and pod == self._placed.get(key):
            return
        self.remove(key)
        if isinstance(pod, Placed):
            self._placed[key] = pod
            self._nodes.charge(*pod, pods=1)
        elif pod:
            self._stuck.pods.put(key, pod)

    def remove(self, key: str) -> None:
        if placed := self._placed.pop(key, None):
            self._nodes.charge(*placed, pods=-1)
        else:
            self._stuck.pods.remove(key)


class Member:
    def __init__(self) -> None:
        self.nodes = NodeTable()
        self.quotas = Quotas()
        self.limit_ranges = LimitRanges()
        self.stuck = StuckPods()
        self.pods = Pods(self.nodes, self.stuck)
        self._after_assumed = packing.AfterAssumed(self.nodes)

    def count_objects(self) -> int:
        workloads = len(self.stuck.deployments) + len(self.stuck.replica_sets)
        return len(self.nodes) + len(self.pods) + workloads + len(self.quotas) + len(self.limit_ranges)

    def sets_on_nodes(self, workload: Workload, assumed: Sequence[Workload], limit: int) -> int:
        if not self.nodes:
            return 0
        free = self._after_assumed([other.groups for other in assumed])
        return packing.count_sets(self.nodes, workload.groups, free, limit)
