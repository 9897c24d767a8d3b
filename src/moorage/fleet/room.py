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
    """One cluster's free capacity, less the workloads taken from it.

    Like real pods, an assumed workload stays on its model nodes when another leaves. Packing them all again at each
    release would cost far more than deciding does.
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
            # What found no node before has the first claim on the room.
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
        room = self._rooms.get(cluster.name)
        if room is None or room.cluster is not cluster:
            room = Room(cluster, self._by_cluster.get(cluster.name, {}))
            # Otherwise a plugin that was waiting still looks at an earlier fleet.
            if self._clusters.get(cluster.name) is cluster:
                self._rooms[cluster.name] = room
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
            room.take(key, workload)

    def release(self, cluster: str, key: Key) -> None:
        if self._serials.pop((cluster, key), None) is None:
            return
        workload = self._by_cluster[cluster].pop(key)
        self.changed.add(cluster)
        if not self._by_cluster[cluster]:
            del self._by_cluster[cluster]
            self._rooms.pop(cluster, None)
        elif room := self._rooms.get(cluster):
            room.give_back(key, workload)

    def update(self, name: str) -> None:
        """Follow a cluster that has changed or gone. Its nodes are packed again only if their counts differ."""
        self.changed.add(name)
        room, cluster = self._rooms.get(name), self._clusters.get(name)
        if room and cluster and room.cluster.model_nodes == cluster.model_nodes:
            room.cluster = cluster
        else:
            self._rooms.pop(name, None)
