"""Each cluster's load before and after a plan."""

import collections
import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.resources import Component
from moorage.preview.derive.copies import Copies, Pods
from moorage.state import census


class Usage(NamedTuple):
    """Of one resource: millicores for `cpu`, whole units for the rest."""

    capacity: int
    before: int
    after: int
    obtainable: int = 0
    """What new nodes could add to the capacity."""

    @property
    def excess(self) -> int:
        return self.after - self.capacity - self.obtainable

    @property
    def is_overloaded(self) -> bool:
        return self.excess > 0 and self.after > self.before

    @property
    def needs_nodes(self) -> bool:
        return self.excess <= 0 and self.after > max(self.capacity, self.before)

    @property
    def share(self) -> float:
        return self.after / self.capacity if self.capacity else math.inf if self.after else 0

    def percent(self, amount: int) -> int:
        """Rounded, except that anything over the capacity is more than 100."""
        return max(round(100 * amount / self.capacity), 101 if amount > self.capacity else 0) if self.capacity else 0


@dataclass(frozen=True)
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

    @functools.cached_property
    def peak(self) -> int:
        return max((usage.percent(usage.after) for usage in self.usage.values()), default=0)

    @property
    def fullest_resource(self) -> tuple[str, Usage]:
        """Of a cluster that reports resources."""
        return max(self.usage.items(), key=lambda each: each[1].share)

    def shifted(self, shift: Mapping[str, int], added: Mapping[str, int]) -> "Load":
        """A further change, from where this one ends, on the cluster with more capacity."""
        usage = {}
        for resource in {**self.usage, **shift} if self.usage else ():
            if not self.cluster.summary.is_uncounted(resource):
                capacity, _, used, obtainable = self.usage.get(resource, Usage(0, 0, 0))
                after = max(0, used + shift.get(resource, 0))
                usage[resource] = Usage(capacity + added.get(resource, 0), used, after, obtainable)
        return Load(self.cluster, self.out, self.replicas_after, self.replicas_after, usage)


class Running(NamedTuple):
    """A workload on its clusters."""

    binding: Binding
    targets: Mapping[str, int]
    copies: Copies | None

    def pods(self, name: str, clusters: Mapping[str, Cluster]) -> Pods:
        replicas = self.targets.get(name)
        if self.copies and replicas is not None and name in clusters:
            return self.copies.pods(self.binding, clusters[name], replicas)
        return self.binding.pods(replicas)

    def replicas(self, clusters: Mapping[str, Cluster]) -> Mapping[str, int]:
        if not (self.copies and self.binding.is_counted):
            return self.targets
        return {name: sum(each.replicas for each in self.pods(name, clusters)) for name in self.targets}


def pod_changes(old: Running, new: Running, clusters: Mapping[str, Cluster]) -> Iterator[tuple[str, Pods, Pods]]:
    """Each cluster whose pods may change, with those that leave and those that come."""
    sizes = [(each.binding.requirements, each.binding.components, each.copies) for each in (old, new)]
    is_resized = sizes[0] != sizes[1]
    for name in {**old.targets, **new.targets} if is_resized or old.targets != new.targets else ():
        if not is_resized and old.targets.get(name) == new.targets.get(name):
            continue
        leaving, coming = old.pods(name, clusters), new.pods(name, clusters)
        if len(leaving) == len(coming) == 1 and leaving[0].requirements == coming[0].requirements:
            more = coming[0].replicas - leaving[0].replicas
            changed = (Component(coming[0].name, abs(more), coming[0].requirements),)
            leaving, coming = changed * (more < 0), changed * (more > 0)
        yield name, leaving, coming


def usage(cluster: Cluster, shift: collections.Counter[str], *, is_out: bool, grows: bool = True) -> dict[str, Usage]:
    """`shift` is how much more of each resource the plan uses there."""
    summary, found = cluster.summary, {}
    obtainable = census.obtainable(cluster) if grows else {}
    listed = [name for each in cluster.pools for name in each.shape.node if name in obtainable]
    for resource in dict.fromkeys((*summary.allocatable, *shift, *listed)) if summary.allocatable or listed else ():
        if not summary.is_uncounted(resource):
            capacity = summary.total(resource)
            before = capacity - summary.left(resource)
            after = 0 if is_out else max(0, before + shift[resource])
            found[resource] = Usage(capacity, before, after, obtainable.get(resource, 0))
    return found
