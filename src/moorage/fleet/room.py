"""What is left of each cluster once recent decisions, which its status does not show yet, are counted."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from moorage.api.binding import Key
from moorage.api.cluster import Cluster
from moorage.api.resources import Component
from moorage.fleet import packing


class AssumedWorkload(msgspec.Struct, frozen=True):
    """Pods that were placed on a cluster too recently for it to report them."""

    namespace: str
    components: tuple[Component, ...]


def demand(components: Iterable[Component]) -> dict[str, int]:
    """The total of each resource that the components ask for, with their number of `pods`."""
    totals: dict[str, int] = collections.defaultdict(int)
    for component in components:
        for name, amount in {**component.amounts, "pods": 1}.items():
            totals[name] += amount * component.replicas
    return {name: total for name, total in totals.items() if total > 0}


class Room:
    """One cluster's free capacity, less the workloads taken from it."""

    __slots__ = ("_summary", "_taken", "nodes")

    def __init__(self, cluster: Cluster, assumed: Iterable[AssumedWorkload]) -> None:
        self._summary = cluster.summary
        self._taken: dict[str, int] = {}
        self.nodes = None if cluster.model_nodes is None else list(cluster.model_nodes)
        for workload in assumed:
            self.take(workload)

    def left(self, resource: str) -> int:
        return max(0, self._summary.left(resource) - self._taken.get(resource, 0))

    def take(self, workload: AssumedWorkload) -> None:
        for name, amount in demand(workload.components).items():
            self._taken[name] = self._taken.get(name, 0) + amount
        if self.nodes is not None:
            for component in workload.components:
                if packing.place(self.nodes, packing.node_needs(component.amounts), component.replicas) is None:
                    break


class Rooms:
    """The assumed workloads of every cluster, and its `Room`, which is worked out again only when it is read."""

    def __init__(self, clusters: Mapping[str, Cluster]) -> None:
        self._clusters = clusters
        self._rooms: dict[str, Room] = {}
        self._by_cluster: dict[str, dict[Key, AssumedWorkload]] = {}
        self._serials: dict[tuple[str, Key], int] = {}
        self.serial = 0
        """Counts the assumptions made so far."""
        self.changed: set[str] = set()
        """Clusters whose columns are out of date."""

    def of(self, cluster: Cluster) -> Room:
        if self._clusters.get(cluster.name) is not cluster:
            # A plugin that was waiting still looks at an earlier fleet.
            return Room(cluster, self.assumed(cluster.name))
        room = self._rooms.get(cluster.name)
        if room is None:
            room = self._rooms[cluster.name] = Room(cluster, self.assumed(cluster.name))
        return room

    def assumed(self, cluster: str) -> Sequence[AssumedWorkload]:
        return list(self._by_cluster.get(cluster, {}).values())

    def assumed_since(self, serial: int) -> Iterator[tuple[str, AssumedWorkload]]:
        for (cluster, key), made in reversed(self._serials.items()):
            if made <= serial:
                return
            yield cluster, self._by_cluster[cluster][key]

    def assume(self, cluster: str, key: Key, workload: AssumedWorkload) -> None:
        self.release(cluster, key)
        self.serial += 1
        self._serials[cluster, key] = self.serial
        self._by_cluster.setdefault(cluster, {})[key] = workload
        self.changed.add(cluster)
        if room := self._rooms.get(cluster):
            room.take(workload)

    def release(self, cluster: str, key: Key) -> None:
        if self._serials.pop((cluster, key), None) is not None:
            del self._by_cluster[cluster][key]
            if not self._by_cluster[cluster]:
                del self._by_cluster[cluster]
            self.invalidate(cluster)

    def invalidate(self, cluster: str) -> None:
        self._rooms.pop(cluster, None)
        self.changed.add(cluster)
