"""Each cluster's load before and after a plan, and the cluster as it would report itself once pods have moved."""

import collections
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from moorage.api.binding import Binding
from moorage.api.cluster import Cluster, ModelNodes
from moorage.api.resources import Component
from moorage.fleet import packing, room
from moorage.fleet.store import FleetStore
from moorage.schema import quantity
from moorage.schema.quantity import Quantity


class Usage(NamedTuple):
    """Of one resource: millicores for `cpu`, whole units for the rest."""

    capacity: int
    before: int
    after: int

    @property
    def is_overloaded(self) -> bool:
        return self.after > max(self.capacity, self.before)

    def percent(self, amount: int) -> int:
        """Rounded, except that anything over the capacity is more than 100."""
        return max(round(100 * amount / self.capacity), 101 if amount > self.capacity else 0) if self.capacity else 0


@dataclass(frozen=True, slots=True)
class Load:
    cluster: Cluster
    out: str
    """`drained` or `failed` when a what-if has taken it away."""
    replicas_before: int
    replicas_after: int
    usage: Mapping[str, Usage]
    """Empty when the cluster reports no resources."""

    @property
    def overloaded(self) -> list[str]:
        """The resources of which the plan asks more than the cluster has."""
        return [resource for resource, usage in self.usage.items() if usage.is_overloaded]

    @property
    def is_changed(self) -> bool:
        shifted = any(usage.before != usage.after for usage in self.usage.values())
        return bool(self.out) or shifted or self.replicas_before != self.replicas_after

    @property
    def peak(self) -> int:
        return max((usage.percent(usage.after) for usage in self.usage.values()), default=0)


class Ledger:
    """Adds up what moves. With a `store` to keep informed, later decisions see the room that earlier ones took or left.

    The scheduler's own assumptions cannot do that here: they never give room back.
    """

    def __init__(self, store: FleetStore | None) -> None:
        self._store = store
        self._shift: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        self.releases = 0
        """How often room has been given back on a cluster that can use it."""

    def move(self, old: Binding, old_targets: Mapping[str, int], new: Binding, new_targets: Mapping[str, int]) -> None:
        is_resized = (old.requirements, old.components) != (new.requirements, new.components)
        if old_targets == new_targets and not is_resized:
            return
        for name in {**old_targets, **new_targets}:
            leaving, coming = old_targets.get(name), new_targets.get(name)
            if not is_resized and leaving is not None and coming is not None:
                stay = min(leaving, coming)
                leaving, coming = leaving - stay or None, coming - stay or None
            if leaving is not None or coming is not None:
                self._record(name, pods_of(old, leaving), pods_of(new, coming))

    def restart(self) -> None:
        """Measure from here on."""
        self._shift.clear()

    def load(self, cluster: Cluster, out: str, replicas_before: int, replicas_after: int) -> Load:
        summary, shift = cluster.summary, self._shift[cluster.name]
        usage = {}
        for resource in {**summary.allocatable, **shift} if summary.allocatable else ():
            total = summary.allocatable.get(resource)
            capacity = quantity.amount(resource, total.nanos) if total else 0
            before = capacity - summary.left(resource)
            usage[resource] = Usage(capacity, before, 0 if out else max(0, before + shift[resource]))
        return Load(cluster, out, replicas_before, replicas_after, usage)

    def _record(self, name: str, leaving: Iterable[Component], coming: Iterable[Component]) -> None:
        shift: collections.Counter[str] = collections.Counter(room.demand(coming))
        shift.subtract(room.demand(leaving))
        self._shift[name].update(shift)
        cluster = self._store.clusters.get(name) if self._store else None
        if self._store and cluster and shift and not cluster.terminating:
            self.releases += bool(leaving)
            summary = msgspec.structs.replace(cluster.summary, allocated=plus(cluster.summary.allocated, shift))
            nodes = None if cluster.model_nodes is None else _repacked(cluster.model_nodes, leaving, coming)
            self._store.put(msgspec.structs.replace(cluster, summary=summary, model_nodes=nodes))


def pods_of(binding: Binding, replicas: int | None) -> tuple[Component, ...]:
    """What a target with this many replicas runs. None stands for no target."""
    if replicas is None:
        return ()
    if not binding.is_counted:
        return binding.components
    requirements = binding.requirements or (binding.components[0].requirements if binding.components else None)
    return (Component("", replicas, requirements),)


def plus(quantities: Mapping[str, Quantity], amounts: Mapping[str, int]) -> dict[str, Quantity]:
    """Resources with amounts added, never below zero."""
    total = dict(quantities)
    for name, amount in amounts.items():
        had = quantity.amount(name, total[name].nanos) if name in total else 0
        total[name] = Quantity(f"{max(0, had + amount)}{'m' if name == 'cpu' else ''}")
    return total


def gaps(pods: Iterable[Component]) -> list[ModelNodes]:
    """A model does not say which node a pod was on, only that it leaves a gap of its own size on some node."""
    return [ModelNodes(each.replicas, packing.node_needs(each.amounts)) for each in pods if each.replicas > 0]


def _repacked(
    nodes: Iterable[ModelNodes], leaving: Iterable[Component], coming: Iterable[Component]
) -> tuple[ModelNodes, ...]:
    runs = [*gaps(leaving), *nodes]
    for component in coming:
        packing.place(runs, packing.node_needs(component.amounts), component.replicas)
    alike: collections.Counter[tuple[tuple[str, int], ...]] = collections.Counter()
    for run in runs:
        if run.capacity.get("pods"):
            alike[tuple(run.capacity.items())] += run.count
    return tuple(ModelNodes(count, dict(capacity)) for capacity, count in alike.items())
