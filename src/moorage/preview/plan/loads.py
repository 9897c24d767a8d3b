"""Each cluster's load before and after a plan."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.resources import Component
from moorage.schema import quantity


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


def pod_changes(
    old: Binding, old_targets: Mapping[str, int], new: Binding, new_targets: Mapping[str, int]
) -> Iterator[tuple[str, Sequence[Component], Sequence[Component]]]:
    """Each cluster whose pods change, with those that leave and those that come."""
    is_resized = (old.requirements, old.components) != (new.requirements, new.components)
    for name in {**old_targets, **new_targets} if is_resized or old_targets != new_targets else ():
        leaving, coming = old_targets.get(name), new_targets.get(name)
        if not is_resized and leaving is not None and coming is not None:
            stay = min(leaving, coming)
            leaving, coming = leaving - stay or None, coming - stay or None
        if old.pods(leaving) or new.pods(coming):
            yield name, old.pods(leaving), new.pods(coming)


def usage(cluster: Cluster, shift: collections.Counter[str], *, is_out: bool) -> dict[str, Usage]:
    """`shift` is how much more of each resource the plan uses there."""
    summary, found = cluster.summary, {}
    for resource in {**summary.allocatable, **shift} if summary.allocatable else ():
        total = summary.allocatable.get(resource)
        capacity = quantity.amount(resource, total.nanos) if total else 0
        before = capacity - summary.left(resource)
        found[resource] = Usage(capacity, before, 0 if is_out else max(0, before + shift[resource]))
    return found
