"""The nodes that one cluster could still add, less those that pods already wait for."""

from collections.abc import Iterable, Sequence

from moorage.api import pools as pools_api
from moorage.api import resources
from moorage.api.cluster import Cluster, ModelNodes
from moorage.api.resources import AssumedWorkload, Pod, demand
from moorage.state import packing


class Growth:
    def __init__(self, cluster: Cluster, nodes: Sequence[int]) -> None:
        """`nodes` is how many each pool has."""
        self._cluster, self._pools = cluster, cluster.pools
        self._addable = [each.max_nodes - count for each, count in zip(self._pools, nodes, strict=True)]
        self._empty = [each.shape.whole() for each in self._pools]
        self.runs = [
            [ModelNodes(count, node)] if count > 0 and not (pool.resting or cluster.down) else []
            for pool, count, node in zip(self._pools, self._addable, self._empty, strict=True)
        ]
        """For each pool, with what is free on them."""

    def add(self, pod: Pod, count: int) -> int:
        """Give pods new nodes, as an autoscaler would: no devices if they need none, and cheap ones first.

        Returns how many have found none.
        """
        pod = pod if self._cluster.inventory else pools_api.counted(pod, self._pools)
        needs = dict(pod.needs)
        suited = [(at, each) for at, each in enumerate(self._pools) if self.runs[at] and each.shape.holds(pod)]
        suited.sort(key=lambda it: (it[1].shape.has_devices, not self.opened(it[0]), _price(it[1], pod)))
        for at, _ in suited:
            placed = min(count, sum(run.count * packing.pods_per_node(run, needs) for run in self.runs[at]))
            packing.place(self.runs[at], needs, placed)
            self._share_the_ceiling(at)
            if not (count := count - placed):
                break
        return count

    def opened(self, at: int) -> int:
        return sum(run.count for run in self.runs[at] if run.capacity is not self._empty[at])

    def _share_the_ceiling(self, at: int) -> None:
        """A third of one shape's nodes leaves two thirds of each other shape's."""
        alike = [
            other for other, each in enumerate(self._pools) if each.name == self._pools[at].name and self.runs[other]
        ]
        left = 1 - sum(self.opened(other) / self._addable[other] for other in alike)
        for other in alike if len(alike) > 1 else ():
            opened = [run for run in self.runs[other] if run.capacity is not self._empty[other]]
            count = int(left * self._addable[other] + 1e-9)
            self.runs[other] = opened + ([ModelNodes(count, self._empty[other])] if count > 0 else [])


def after_backlog(
    cluster: Cluster, nodes: Sequence[int], assumed: Iterable[AssumedWorkload]
) -> tuple[Growth, dict[str, int]]:
    """Also returns the requests of pods that wait and whose sizes are not known."""
    growth, summary = Growth(cluster, nodes), cluster.summary
    unsized = resources.amounts(summary.allocating)
    for each in cluster.inventory.waiting if cluster.inventory else ():
        growth.add(each.pod, each.count)
        unsized = resources.plus(unsized, dict(each.pod.needs), -each.count)
    unsized, on_existing = {name: n for name, n in unsized.items() if n > 0}, list[resources.Component]()
    for workload in assumed:
        old, new = workload.split()
        on_existing += old if old is not new else ()
        for component in new:
            growth.add(component.pod, component.replicas)
    # A placement that ignores capacity overflows into growth without saying so.
    taken, bound = demand(on_existing), resources.amounts(summary.allocated)
    beyond = {name: amount + bound.get(name, 0) - summary.total(name) for name, amount in taken.items()}
    return growth, resources.plus(unsized, {name: amount for name, amount in beyond.items() if amount > 0})


def _price(pool: pools_api.Pool, pod: Pod) -> float:
    return float("inf") if pool.price is None else pool.price / pool.shape.holds(pod)
