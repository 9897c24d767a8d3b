"""One cluster's free capacity, less the workloads that are assumed to be on it."""

import copy
from collections.abc import Mapping
from typing import NamedTuple

from moorage.api.binding import Key
from moorage.api.cluster import Cluster
from moorage.api.resources import AssumedWorkload, Keeps, demand, plus
from moorage.state import gaps, packing


class Holder(NamedTuple):
    """A binding may have both: replicas that were just added, and a claim for those that it still lacks."""

    key: Key
    is_claim: bool = False


def _is_landing(holder: Holder, workload: AssumedWorkload) -> bool:
    """Whether these are a preemptor's pods, on their way to the nodes that it freed."""
    return workload.keeps == Keeps.FREED and not holder.is_claim


class Account:
    """Like real pods, an assumed workload stays on its model nodes when another leaves.

    Packing them all again at each release would cost far more than deciding does.
    """

    __slots__ = ("_landing", "_on_nodes", "_surplus", "_taken", "_unfit", "cluster", "nodes")

    def __init__(self, cluster: Cluster, assumed: Mapping[Holder, AssumedWorkload]) -> None:
        self.cluster = cluster
        self.nodes = None if cluster.model_nodes is None else list(cluster.model_nodes)
        self._taken: dict[str, int] = {}
        self._surplus: Mapping[str, int] = {}
        self._landing = 0
        self._on_nodes: dict[Holder, list[packing.Taken]] = {}
        self._unfit: dict[Holder, AssumedWorkload] = {}
        for holder, workload in assumed.items():
            self.take(holder, workload)

    def copy(self) -> "Account":
        other = copy.copy(self)
        for field in ("nodes", "_taken", "_on_nodes", "_unfit"):
            setattr(other, field, copy.copy(getattr(self, field)))
        return other

    def left(self, resource: str) -> int:
        left = self.cluster.summary.left(resource) - self._taken.get(resource, 0)
        # A pod that is let into the surplus, or in beside a preemptor's pods, may land on the very node that was freed.
        if (self._surplus or self._landing) and not self.cluster.inventory and gaps.has_several_nodes(self.cluster):
            left -= left if self._landing else self._surplus.get(resource, 0)
        return max(0, left)

    def take(self, holder: Holder, workload: AssumedWorkload) -> None:
        for name, amount in demand(workload.split()[0]).items():
            self._taken[name] = self._taken.get(name, 0) + amount
        if workload.surplus:
            self._surplus = plus(self._surplus, workload.surplus)
        self._landing += _is_landing(holder, workload)
        self._pack(holder, workload)

    def give_back(self, holder: Holder, workload: AssumedWorkload) -> None:
        for name, amount in demand(workload.split()[0]).items():
            self._taken[name] -= amount
        if workload.surplus:
            self._surplus = plus(self._surplus, workload.surplus, -1)
        self._landing -= _is_landing(holder, workload)
        if self._unpack(holder):
            # What found no node before gets the freed capacity first.
            for waiting, unfit in list(self._unfit.items()):
                self._unpack(waiting)
                self._pack(waiting, unfit)

    def _pack(self, holder: Holder, workload: AssumedWorkload) -> None:
        if self.nodes is not None:
            taken = self._on_nodes[holder] = []
            for each in workload.split()[0]:
                if packing.place(self.nodes, packing.node_needs(each.amounts), each.replicas, taken=taken) is None:
                    self._unfit[holder] = workload
                    return

    def _unpack(self, holder: Holder) -> bool:
        self._unfit.pop(holder, None)
        taken = self._on_nodes.pop(holder, ())
        for each in taken:
            packing.give_back(self.nodes or [], each)
        return bool(taken)
