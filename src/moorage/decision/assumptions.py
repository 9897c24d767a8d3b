"""Overcommit protection: which placed replicas still count against a cluster that does not report them yet.

Only replicas that a decision adds are assumed, and only until the member reports them, so none is counted twice.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from moorage.api.binding import Binding, Key, MemberStatus
from moorage.api.resources import Component
from moorage.fleet.room import AssumedWorkload, Rooms

LIFETIME_SECONDS = 300.0


class _Entry(NamedTuple):
    made_at: float
    by_cluster: Mapping[str, AssumedWorkload]


class Assumptions:
    def __init__(self, rooms: Rooms) -> None:
        self._rooms = rooms
        self._entries: dict[Key, _Entry] = {}
        self.on_release: Callable[[str], None] = lambda _cluster: None
        """Told of each cluster that gets room back."""

    def __len__(self) -> int:
        return len(self._entries)

    def record(self, binding: Binding, targets: Mapping[str, int], now: float) -> Callable[[], None]:
        """Assume what going from the binding's targets to these adds. Returns the way to take that back."""
        key = binding.key
        before = self._entries.get(key, _Entry(now, {}))
        assumed = {
            cluster: workload
            for cluster, replicas in targets.items()
            if (workload := _in_flight(binding, cluster, replicas, before.by_cluster.get(cluster)))
        }
        self._set(key, _Entry(now, assumed))
        return lambda: self._set(key, before)

    def observe(self, old: Binding, new: Binding) -> None:
        """End or shrink assumptions as members report the workload, or as others take targets away."""
        entry = self._entries.get(new.key)
        if entry is None:
            return
        was, now = ({member.cluster: member for member in each.members} for each in (old, new))
        remaining = {}
        for cluster, workload in entry.by_cluster.items():
            if cluster not in new.targets:
                # Unless it was taken away, its write is still on the way.
                if cluster not in old.targets:
                    remaining[cluster] = workload
            elif left := _not_yet_reported(new, workload, was.get(cluster), now.get(cluster)):
                remaining[cluster] = left
        if remaining != entry.by_cluster:
            self._set(new.key, _Entry(entry.made_at, remaining))

    def forget(self, key: Key) -> None:
        self._set(key, _Entry(0, {}))

    def expire(self, now: float) -> None:
        for key in [key for key, entry in self._entries.items() if now - entry.made_at >= LIFETIME_SECONDS]:
            self.forget(key)

    def _set(self, key: Key, entry: _Entry) -> None:
        old = self._entries.pop(key, _Entry(0, {})).by_cluster
        if entry.by_cluster:
            self._entries[key] = entry
        for cluster, workload in entry.by_cluster.items():
            if old.get(cluster) != workload:
                self._rooms.assume(cluster, key, workload)
                if cluster in old:
                    self.on_release(cluster)
        for cluster in old.keys() - entry.by_cluster.keys():
            self._rooms.release(cluster, key)
            self.on_release(cluster)


def _in_flight(
    binding: Binding, cluster: str, replicas: int, earlier: AssumedWorkload | None
) -> AssumedWorkload | None:
    namespace = binding.resource.namespace
    if not binding.is_counted:
        is_new = binding.components and cluster not in binding.targets
        return AssumedWorkload(namespace, binding.components) if is_new else earlier
    count = replicas - binding.targets.get(cluster, 0) + (earlier.components[0].replicas if earlier else 0)
    component = Component(binding.resource.name, min(count, replicas), binding.requirements)
    return AssumedWorkload(namespace, (component,)) if component.replicas > 0 else None


def _not_yet_reported(
    binding: Binding, workload: AssumedWorkload, was: MemberStatus | None, now: MemberStatus | None
) -> AssumedWorkload | None:
    if now is None:
        return workload
    was = was or MemberStatus(now.cluster)
    if now.health == "Healthy" and was.health != "Healthy":
        return None
    became_ready = (now.ready_replicas or 0) - (was.ready_replicas or 0)
    if not binding.is_counted or became_ready <= 0:
        return workload
    first = workload.components[0]
    rest = Component(first.name, first.replicas - became_ready, first.requirements)
    return AssumedWorkload(workload.namespace, (rest,)) if rest.replicas > 0 else None
