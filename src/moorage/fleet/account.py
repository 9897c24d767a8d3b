"""One cluster's free capacity, less the workloads that are assumed to be on it."""

import copy
from collections.abc import Mapping

from moorage.api.binding import Key
from moorage.api.cluster import Cluster
from moorage.api.resources import AssumedWorkload, demand
from moorage.fleet import packing


class Account:
    """Like real pods, an assumed workload stays on its model nodes when another leaves.

    Packing them all again at each release would cost far more than deciding does.
    """

    __slots__ = ("_on_nodes", "_taken", "_unfit", "cluster", "nodes")

    def __init__(self, cluster: Cluster, assumed: Mapping[Key, AssumedWorkload]) -> None:
        self.cluster = cluster
        self.nodes = None if cluster.model_nodes is None else list(cluster.model_nodes)
        self._taken: dict[str, int] = {}
        self._on_nodes: dict[Key, list[packing.Taken]] = {}
        self._unfit: dict[Key, AssumedWorkload] = {}
        for key, workload in assumed.items():
            self.take(key, workload)

    def copy(self) -> "Account":
        other = copy.copy(self)
        for field in ("nodes", "_taken", "_on_nodes", "_unfit"):
            setattr(other, field, copy.copy(getattr(self, field)))
        return other

    def left(self, resource: str) -> int:
        return max(0, self.cluster.summary.left(resource) - self._taken.get(resource, 0))

    def take(self, key: Key, workload: AssumedWorkload) -> None:
        for name, amount in demand(workload.components).items():
            self._taken[name] = self._taken.get(name, 0) + amount
        self._pack(key, workload)

    def give_back(self, key: Key, workload: AssumedWorkload) -> None:
        for name, amount in demand(workload.components).items():
            self._taken[name] -= amount
        if self._unpack(key):
            # What found no node before gets the freed capacity first.
            for waiting, unfit in list(self._unfit.items()):
                self._unpack(waiting)
                self._pack(waiting, unfit)

    def _pack(self, key: Key, workload: AssumedWorkload) -> None:
        if self.nodes is not None:
            taken = self._on_nodes[key] = []
            for each in workload.components:
                if packing.place(self.nodes, packing.node_needs(each.amounts), each.replicas, taken=taken) is None:
                    self._unfit[key] = workload
                    return

    def _unpack(self, key: Key) -> bool:
        self._unfit.pop(key, None)
        taken = self._on_nodes.pop(key, ())
        for each in taken:
            packing.give_back(self.nodes or [], each)
        return bool(taken)
