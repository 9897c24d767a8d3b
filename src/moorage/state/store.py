"""The clusters as they change, and the `Fleet` that stands for them now."""

from collections.abc import Iterable, Mapping

import msgspec

from moorage.api import versions
from moorage.api.cluster import Cluster
from moorage.state.capacity import Capacity
from moorage.state.fleet import Fleet
from moorage.state.ledger import Ledger


class FleetStore:
    """Changes are only noted; the fleet catches up when it is next read, so a burst of them costs one update."""

    def __init__(self, clusters: Iterable[Cluster] = (), karmada: versions.Version = versions.DEFAULT) -> None:
        self._karmada = karmada
        self._clusters = {cluster.name: cluster for cluster in clusters}
        self._fleet: Fleet | None = None
        self._rows: list[Cluster] = []
        self.ledger = Ledger(self._clusters)

    @property
    def clusters(self) -> Mapping[str, Cluster]:
        return self._clusters

    def current(self) -> Fleet:
        changed = self.ledger.take_changed()
        if self._fleet is None:
            self._rows = sorted(self._clusters.values(), key=lambda cluster: cluster.name)
            self._fleet = Fleet(self._rows, Capacity(self._rows, self.ledger, self._karmada))
        elif changed:
            rows = self._fleet.rows
            self._fleet.capacity.refresh([rows[name] for name in changed if name in rows])
        return self._fleet

    def snapshot(self) -> "FleetStore":
        """It copies the columns and shares the indexes."""
        fleet, other = self.current(), FleetStore((), self._karmada)
        other._clusters, other._rows = dict(self._clusters), list(self._rows)
        other.ledger = self.ledger.snapshot(other._clusters)
        other._fleet = Fleet(other._rows, fleet.capacity.copy(other._rows, other.ledger), like=fleet)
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
    return msgspec.structs.replace(old, summary=new.summary, model_nodes=new.model_nodes) == new
