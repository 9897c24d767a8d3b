"""How little capacity to add, and where, so that what each loss leaves without room fits.

The exact answer is an integer program. This buys room a few pods at a time, for the loss that lacks most, on the
cluster where it costs least and serves most other losses. The sweep then proves the result with real decisions.
"""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from moorage.api.placement import Strategy
from moorage.api.resources import demand
from moorage.decision.decider import Decider
from moorage.framework.cycle import Cycle
from moorage.preview.plan.loads import Load
from moorage.preview.plan.results import Planned
from moorage.schema import quantity
from moorage.state import supposed
from moorage.state.arrays import Ints, Mask
from moorage.state.fleet import Fleet

Additions = Mapping[str, Mapping[str, int]]
"""By cluster, then by resource."""
_PURCHASES = 8
"""Each purchase is this part of what a want still lacks."""
_LARGEST = 2**53


@dataclass(slots=True)
class Want:
    """Pods of one size that found no room."""

    needs: Mapping[str, int]
    count: int
    among: Mask


@dataclass(slots=True)
class Shortfall:
    """Of one loss."""

    excess: Additions
    wants: collections.deque[Want] = field(default_factory=collections.deque)
    left: dict[str, Ints] = field(default_factory=dict)
    """What is free, but too little for a pod that is wanted."""

    def __bool__(self) -> bool:
        return bool(self.excess or self.wants)


async def shortfall(decider: Decider, unplaced: Sequence[Planned], overloaded: Sequence[Load]) -> Shortfall:
    """`decider` is the snapshot in which the loss was tried. Its free room is used up."""
    found = Shortfall(
        {load.cluster.name: {name: load.usage[name].excess for name in load.overloaded} for load in overloaded}
    )
    for outcome in unplaced:
        if outcome.report and outcome.failure and outcome.failure.reason != "NoClusterFit":
            decision = await decider.decide(outcome.binding, with_capacity=True)
            short = (each.cycle for each in decision.attempts if each.failure and each.failure.is_for_room)
            if (cycle := next(short, None)) and (want := _take_what_fits(cycle, decider)):
                found.wants.append(want)
    clusters = list(decider.clusters.current())
    for name in {name for want in found.wants for name in want.needs}:
        left = np.array([max(-_LARGEST, min(each.summary.left(name), _LARGEST)) for each in clusters], np.int64)
        # What a resource model has left lies on other nodes than a new one.
        is_modelled = np.array([each.model_nodes is not None and name != "pods" for each in clusters], bool)
        found.left[name] = np.where(is_modelled, np.minimum(left, 0), left)
    return found


def _take_what_fits(cycle: Cycle, decider: Decider) -> Want | None:
    binding, among = cycle.binding, cycle.feasible | cycle.short_of_room
    by_cluster = cycle.placement.spread_by("cluster")
    most_clusters = by_cluster.max_groups if by_cluster else 0
    if not among.any():
        return None
    if not binding.is_counted or cycle.placement.strategy is Strategy.DUPLICATED:
        return _want(demand(binding.pods(binding.replicas)), 1, among & ~cycle.current)
    free = np.where(cycle.feasible, cycle.free, 0)
    if most_clusters:
        best = np.argsort(-np.where(among, free + cycle.held, -1), kind="stable")[:most_clusters]
        among = among & np.isin(np.arange(len(among)), best)
    missing = binding.replicas - int((free + cycle.held)[among].sum())
    if missing <= 0:
        return None  # Something else than room stands in its way.
    for cluster, count in zip(cycle.fleet.at(among), free[among].tolist(), strict=True):
        if count:
            decider.clusters.put(supposed.with_pods_moved(cluster, (), binding.pods(count), leaves_gaps=True))
    return _want(demand(binding.pods(1)), missing, among)


def _want(needs: Mapping[str, int], count: int, among: Mask) -> Want | None:
    is_countable = needs and max(needs.values()) * count < _LARGEST
    return Want(needs, count, among) if is_countable and among.any() else None


def cover(shortfalls: Sequence[Shortfall], fleet: Fleet) -> Additions:
    """Uses the shortfalls up."""
    added: dict[str, Ints] = collections.defaultdict(lambda: np.zeros(len(fleet), np.int64))
    for each in shortfalls:
        for cluster, amounts in each.excess.items():
            for name, amount in amounts.items():
                added[name][fleet.rows[cluster]] = max(added[name][fleet.rows[cluster]], min(amount, _LARGEST))
    _buy([each for each in shortfalls if each.wants], added, fleet)
    rows = np.flatnonzero(np.any([column > 0 for column in added.values()], axis=0)).tolist() if added else []
    return {
        fleet.names[row]: {name: _rounded_up(name, int(added[name][row])) for name in sorted(added) if added[name][row]}
        for row in rows
    }


def _rounded_up(resource: str, amount: int) -> int:
    """To a figure that people would write."""
    unit = 100 if resource == "cpu" else 1 << (30 if amount > 1 << 34 else 20) if quantity.is_size(resource) else 1
    return amount + -amount % unit


def _buy(shortfalls: Sequence[Shortfall], added: dict[str, Ints], fleet: Fleet) -> None:
    # Amounts of different resources are compared as shares of what the fleet has.
    names = {name for each in shortfalls for name in each.left}
    worth = {name: 1 / max(1, sum(cluster.summary.total(name) for cluster in fleet)) for name in names}

    def size(want: Want) -> float:
        return sum(amount * worth[name] for name, amount in want.needs.items())

    lacking = np.array([sum(size(want) * want.count for want in each.wants) for each in shortfalls])
    wanted_on = np.array([each.wants[0].among for each in shortfalls], float)
    while any(each.wants for each in shortfalls):
        at = int(np.argmax(lacking))
        shortfall, want = shortfalls[at], shortfalls[at].wants[0]
        if placed := _place(want, shortfall.left, added):
            lacking[at] = max(lacking[at] - placed * size(want), np.finfo(float).tiny)
        else:
            count = -(-want.count // _PURCHASES)
            short = {
                name: np.maximum(0, count * need - shortfall.left[name] - added[name])
                for name, need in want.needs.items()
            }
            value = (lacking @ wanted_on) / np.sum(
                [amounts * worth[name] for name, amounts in short.items()], axis=0
            ).clip(1e-30)
            row = int(np.argmax(np.where(want.among, value, -1)))
            for name, amounts in short.items():
                added[name][row] += amounts[row]
        if not want.count:
            shortfall.wants.popleft()
            wanted_on[at] = shortfall.wants[0].among if shortfall.wants else 0
            lacking[at] *= bool(shortfall.wants)


def _place(want: Want, left: Mapping[str, Ints], added: Mapping[str, Ints]) -> int:
    fitting = np.min([(left[name] + added[name]) // need for name, need in want.needs.items()], axis=0)
    room = np.where(want.among, fitting.clip(0, want.count), 0)
    taken = np.minimum(room, np.maximum(0, want.count - (np.cumsum(room) - room)))
    for name, need in want.needs.items():
        left[name][:] -= taken * need
    want.count -= int(taken.sum())
    return int(taken.sum())
