"""A member cluster in memory. Each kind of object has a store, which holds it reduced to what answers need."""

from collections.abc import Sequence, Sized

from moorage.estimator.member import gathering, packing
from moorage.estimator.member.devices import Devices
from moorage.estimator.member.growth import Growth, Prospect
from moorage.estimator.member.limit_ranges import LimitRanges
from moorage.estimator.member.nodes import NodeTable
from moorage.estimator.member.objects import OwnerReference
from moorage.estimator.member.pods import Pods
from moorage.estimator.member.question import Workload
from moorage.estimator.member.quotas import Quotas
from moorage.estimator.member.workloads import Workloads


class Member:
    def __init__(self) -> None:
        self.nodes = NodeTable()
        self.quotas = Quotas()
        self.limit_ranges = LimitRanges()
        self.workloads = Workloads()
        self.pods, self.devices = Pods(self.nodes), Devices(self.nodes)
        self.growth = Growth(self.nodes, self.pods, self.devices)
        self._after_assumed = packing.AfterAssumed(self.nodes)

    def count_objects(self) -> int:
        stores: tuple[Sized, ...] = (self.nodes, self.pods, self.quotas, self.limit_ranges, self.devices, self.growth)
        return sum(map(len, stores)) + len(self.workloads.deployments) + len(self.workloads.replica_sets)

    def admit(self, workload: Workload, namespace: str) -> Workload:
        """As its pods would be here."""
        self.devices.catch_up()
        return self.devices.counted(self.limit_ranges.admit(workload, namespace))

    def sets_on_nodes(self, workload: Workload, assumed: Sequence[Workload], limit: int) -> int:
        if not self.nodes:
            return 0
        if any(each.keeps for each in assumed):
            limit = min(limit, gathering.most_beside(self.nodes, assumed, workload.groups))
        free = self._after_assumed([each.groups for each in sorted(assumed, key=lambda each: -each.keeps)])
        return packing.count_sets(self.nodes, workload.groups, free, limit)

    def stuck_pods(self, namespace: str, before: float, now: float) -> list[tuple[str, OwnerReference]]:
        """Those unschedulable since `before` with no node on its way, and those whose growth has failed."""
        prefix = f"{namespace}/"
        own = {key: each for key, each in self.pods.unplaced.items() if key.startswith(prefix)}
        self.devices.catch_up()
        prospects = self.growth.report(now).prospects if own else {}
        return [
            (key.removeprefix(prefix), each.controller)
            for key, each in own.items()
            if each.controller and each.since is not None
            if prospects[key] is Prospect.FAILED or (prospects[key] is Prospect.NONE and each.since < before)
        ]
