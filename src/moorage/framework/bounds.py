"""Per-cluster bounds on a binding's replicas.

Plugins declare bounds and the dividers honour all of them at once. Were each plugin to amend the division in turn, the
later would undo the earlier, and the result would depend on their order.
"""

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from moorage.api.cluster import Cluster
from moorage.api.placement import Strategy
from moorage.fleet import arrays
from moorage.fleet.arrays import Ints
from moorage.fleet.fleet import Fleet
from moorage.framework import outcomes

if TYPE_CHECKING:
    from moorage.framework.cycle import Cycle

UNLIMITED = 2**31 - 1


@dataclasses.dataclass(frozen=True, eq=False)
class Bounds:
    """Returned by `filter_fleet`: how many replicas each cluster may end up with if it is selected.

    A cluster that no count suits is refused for lack of room. Under any bounds, even empty ones, a steady decision
    moves only the replicas that it must, whatever the strategy.
    """

    reason: str
    """For the clusters that are refused, as in a `Refusal`."""
    _: dataclasses.KW_ONLY
    least: Ints | None = None
    most: Ints | None = None
    within_capacity: bool = False
    """No cluster gets more than `free` plus `held`. Capacity is then read only if the decision needs more room."""


class Combined(NamedTuple):
    """The tightest of all the bounds that were declared."""

    least: Ints
    most: Ints
    within_capacity: bool


@dataclasses.dataclass(frozen=True, eq=False)
class _Declaration:
    """The `detail` of the refusal that bounds become. So they travel with it, also from an async hook's earlier run."""

    bounds: Combined
    cycle: "Cycle"

    def __call__(self, cluster: Cluster) -> str:
        cycle = self.cycle
        row, replicas = cycle.fleet.rows[cluster.name], cycle.binding.replicas
        least, most = int(cycle.least[row]), int(cycle.most[row])
        if least > most:
            return f"must get at least {least} replica(s) and at most {most}"
        need = least
        if cycle.placement.strategy is Strategy.DUPLICATED:
            if not least <= replicas <= most:
                return f"may get {f'at least {least}' if replicas < least else f'at most {most}'}, not {replicas}"
            need = replicas
        return f"can hold {cycle.room[row]} of the {need} replica(s) it must get: {cycle.limit(cluster).detail}"

    def on(self, fleet: Fleet) -> Combined:
        if fleet is self.cycle.fleet:
            return self.bounds
        # An async hook is asked again if a cluster that is new since then is feasible, so any row does for those.
        rows = [self.cycle.fleet.rows.get(name, 0) for name in fleet.names]
        return Combined(self.bounds.least[rows], self.bounds.most[rows], self.bounds.within_capacity)


def declared(refusals: Iterable[tuple[str, outcomes.Refusal]], fleet: Fleet) -> Combined | None:
    found = None
    for _, refusal in refusals:
        if isinstance(refusal.detail, _Declaration):
            found = _tightest(found, refusal.detail.on(fleet))
    return found


def as_refusal(cycle: "Cycle", reason: str, own: Combined, alongside: Iterable[outcomes.Refusal]) -> outcomes.Refusal:
    """The clusters that these bounds and the earlier ones leave no count for."""
    if not (cycle.binding.is_counted and cycle.binding.replicas):
        # No bound stands in the way of scaling to zero, or of an object that has no replicas.
        own = own._replace(least=cycle._zeros, most=np.full(len(cycle.fleet), UNLIMITED))
        return outcomes.Refusal(np.zeros(len(cycle.fleet), bool), reason, _Declaration(own, cycle))
    earlier = declared([*cycle._trace.refusals, *(("", each) for each in alongside)], cycle.fleet)
    least, most, within_capacity = _tightest(earlier, own)
    strategy, replicas = cycle.placement.strategy, cycle.binding.replicas
    need = np.maximum(least, replicas) if strategy is Strategy.DUPLICATED else least
    refused = need > (np.minimum(most, replicas) if strategy is Strategy.DUPLICATED else most)
    if counts_capacity(cycle, within_capacity) and (cycle.feasible & ~refused & (need > cycle.held)).any():
        refused |= need > cycle.free + cycle.held
    return outcomes.Refusal(refused, reason, _Declaration(own, cycle), for_lack_of_room=True)


def counts_capacity(cycle: "Cycle", within_capacity: bool) -> bool:
    """Whether `free` plus `held` caps a cluster's replicas."""
    by_capacity = cycle.placement.strategy in (Strategy.DYNAMIC_WEIGHT, Strategy.AGGREGATED)
    return by_capacity or (within_capacity and not cycle.counts_sets)


def _tightest(first: Combined | None, second: Combined) -> Combined:
    if first is None:
        return second
    return Combined(
        arrays.read_only(np.maximum(first.least, second.least)),
        arrays.read_only(np.minimum(first.most, second.most)),
        first.within_capacity or second.within_capacity,
    )
