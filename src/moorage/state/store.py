"""The clusters as they change, and the `Fleet` that stands for them now."""

from collections.abc import Iterable, Mapping

import msgspec

from moorage.api import versions
from moorage.api.cluster import Cluster
from moorage.state.capacity import Capacity
from moorage.state.choosy import ChoosyPods
from moorage.state.fleet import Fleet
from moorage.state.ledger import Ledger
from moorage.state.pool_room import PoolRoom


class FleetStore:
    """Changes are only noted; the fleet catches up when it is next read, so a burst of them costs one update."""

    def __init__(self, clusters: Iterable[Cluster] = (), karmada: versions.Version = versions.DEFAULT) -> None:
        self._karmada = karmada
        self._clusters = {cluster.name: cluster for cluster in clusters}
        self._fleet: Fleet | None = None
        self._rows: list[Cluster] = []
        self.ledger, self.choosy = Ledger(self._clusters), ChoosyPods()

    @property
    def clusters(self) -> Mapping[str, Cluster]:
        return self._clusters

    def current(self) -> Fleet:
        changed, with_other_pods = self.ledger.take_changed(), self.choosy.take_changed()
        if self._fleet is None:
            self._rows = sorted(self._clusters.values(), key=lambda cluster: cluster.name)
            self._fleet = Fleet(self._rows, Capacity(self._rows, self.ledger, self._karmada))
            if any(each.pools or each.inventory for each in self._rows):
                self._fleet.pools = PoolRoom(self._rows, self.ledger, self.choosy)
        elif changed or with_other_pods:
            rows = self._fleet.rows
            self._fleet.capacity.refresh(outdated := [rows[name] for name in changed if name in rows])
            if self._fleet.pools:
                self._fleet.pools.refresh(outdated, (rows[name] for name in with_other_pods if name in rows))
        return self._fleet

    def snapshot(self) -> "FleetStore":
        """It copies the columns and shares the indexes."""
        fleet, other = self.current(), FleetStore((), self._karmada)
        other._clusters, other._rows = dict(self._clusters), list(self._rows)
        other.ledger, other.choosy = self.ledger.snapshot(other._clusters), self.choosy.snapshot()
        other._fleet = Fleet(other._rows, fleet.capacity.copy(other._rows, other.ledger), like=fleet)
        other._fleet.pools = fleet.pools and fleet.pools.copy(other._rows, other.ledger, other.choosy)
        return other

    def put(self, cluster: Cluster) -> None:
        old = self._clusters.get(cluster.name)
        self._clusters[cluster.name] = cluster
        self.ledger.follow(cluster.name)
        if self._fleet is not None and old is not None and is_heartbeat(old, cluster):
            self._rows[self._fleet.rows[cluster.name]] = cluster
        else:
            self._fleet = None

    def remove(self, name: str) -> None:
        if self._clusters.pop(name, None):
            self.ledger.follow(name)
            self._fleet = None


def is_heartbeat(old: Cluster, new: Cluster) -> bool:
    """Whether nothing but capacity differs."""
    if (new.pools is not old.pools or new.inventory is not old.inventory) and sorts_of_nodes(old) != sorts_of_nodes(
        new
    ):
        return False
    room = {"summary": new.summary, "model_nodes": new.model_nodes, "pools": new.pools, "inventory": new.inventory}
    return msgspec.structs.replace(old, **room) == new


def sorts_of_nodes(cluster: Cluster) -> object:
    """All that is known of its pools but their numbers."""
    inventory = cluster.inventory
    seen = inventory and (inventory.is_complete, inventory.devices is None, sorted(inventory.devices or ()))
    return [(each.name, each.shape, each.price, each.max_nodes > 0) for each in cluster.pools], seen
