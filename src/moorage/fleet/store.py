"""The clusters as they change, and the `Fleet` that stands for them now."""

from collections.abc import Iterable, Mapping

import msgspec

from moorage.api.cluster import Cluster
from moorage.fleet import room
from moorage.fleet.fleet import Fleet


class FleetStore:
    """Changes are only noted; the fleet catches up when it is next read, so a burst of them costs one update."""

    def __init__(self, clusters: Iterable[Cluster] = ()) -> None:
        self._clusters = {cluster.name: cluster for cluster in clusters}
        self._fleet: Fleet | None = None
        self.rooms = room.Rooms(self._clusters)

    @property
    def clusters(self) -> Mapping[str, Cluster]:
        return self._clusters

    def current(self) -> Fleet:
        changed = self.rooms.changed
        if self._fleet is None:
            self._fleet = Fleet(self._clusters.values(), self.rooms)
        elif changed:
            rows = self._fleet.rows
            self._fleet.capacity.refresh(rows[name] for name in changed if name in rows)
        changed.clear()
        return self._fleet

    def put(self, cluster: Cluster) -> None:
        old = self._clusters.get(cluster.name)
        self._clusters[cluster.name] = cluster
        self.rooms.update(cluster.name)
        if self._fleet is not None and old is not None and is_heartbeat(old, cluster):
            self._fleet._replace(cluster)
        else:
            self._fleet = None

    def remove(self, name: str) -> None:
        if self._clusters.pop(name, None):
            self.rooms.update(name)
            self._fleet = None


def is_heartbeat(old: Cluster, new: Cluster) -> bool:
    """Whether nothing but capacity differs."""
    return msgspec.structs.replace(old, summary=new.summary, model_nodes=new.model_nodes) == new
