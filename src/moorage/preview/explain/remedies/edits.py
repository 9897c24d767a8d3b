"""A change that might make a failed binding fit. It is only a guess until the real decision has been run with it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.resources import demand
from moorage.framework.cycle import Cycle
from moorage.state import capacity
from moorage.state.arrays import Mask

MODELS_GATE = "CustomizedClusterResourceModeling"
# How large a change feels, on a scale where giving up all replicas, or all of a request, is 1.
SMALL, MEDIUM, LARGE = 0.3, 0.5, 0.9


class Edit(NamedTuple):
    phrase: str
    size: float
    binding: Binding
    clusters: Sequence[Cluster] = ()


class Change(NamedTuple):
    """An edit that can be made in 1 to `steps` steps."""

    kind: str
    """Of several remedies of one kind, only the smallest is shown."""
    edit: Callable[[int], Edit]
    steps: int = 1
    opens_the_way: bool = False
    """If it is not enough alone, it may be together with another."""

    @classmethod
    def whole(cls, kind: str, phrase: str, size: float, binding: Binding, clusters: Sequence[Cluster] = ()) -> "Change":
        return cls(kind, lambda _steps: Edit(phrase, size, binding, clusters), opens_the_way=True)


class Trial(NamedTuple):
    """A binding and some clusters after one or more edits."""

    binding: Binding
    clusters: Mapping[str, Cluster] = {}
    phrases: tuple[str, ...] = ()
    kinds: frozenset[str] = frozenset()
    size: float = 0.0

    def after(self, change: Change, steps: int) -> "Trial":
        edit = change.edit(steps)
        clusters = {**self.clusters, **{cluster.name: cluster for cluster in edit.clusters}}
        phrases, kinds = (*self.phrases, edit.phrase), self.kinds | {change.kind}
        return Trial(edit.binding, clusters, phrases, kinds, self.size + edit.size)


def with_placement(cycle: Cycle, **fields: Any) -> Binding:
    return replace(cycle.binding, placement=replace(cycle.placement, **fields))


def roomiest(cycle: Cycle, among: Mask, most: int, *, models: bool) -> list[Cluster]:
    binding, fleet, rows = cycle.binding, cycle.fleet, among.nonzero()[0]
    free = fleet.capacity.replicas(binding.requirements, models=models)[rows] * (not binding.components)
    return fleet.at(capacity.roomiest(fleet.capacity, rows, free, demand(binding.pods(1)))[:most])
