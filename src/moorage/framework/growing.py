"""Room that exists is used before any is obtained, and cheaper growth before dearer.

A term is first tried on existing nodes. Only if that lacks room is it tried again with growth. The selected clusters
then get just the growth that is missing, so that whatever divides the replicas has to fill what exists.
"""

import bisect
from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from moorage.api.placement import Strategy
from moorage.framework import obtaining
from moorage.framework.candidates import Candidates
from moorage.framework.cycle import Cycle, column
from moorage.framework.failures import Failure
from moorage.framework.run import Growing, Run
from moorage.state.arrays import Ints, Mask


class Tried(Protocol):
    """An `Attempt`."""

    run: Run
    cycle: Cycle
    failure: Failure | None

    @property
    def takes_replicas_away(self) -> bool: ...


T = TypeVar("T", bound=Tried)


def if_needed(first: T, again: Callable[[Growing], T]) -> T:
    """`first` has counted no growth."""
    cycle, failure = first.cycle, first.failure
    if failure is None:
        if not cycle.minds_capacity or not (first.takes_replicas_away or cycle.short_of_room.any()):
            return first
        if cycle.placement.strategy is Strategy.DUPLICATED and not cycle.placement.spread_constraints:
            return again(Growing())  # It goes to every cluster that has room, and not to enough of them.
        # To add one replica, adding a node is better than moving twenty.
        if first.takes_replicas_away and cycle.is_steady and _could_grow(first, cycle.current):
            staying = again(Growing(only_present=True))
            return first if staying.failure or staying.takes_replicas_away else staying
        return first
    among = cycle.feasible | cycle.short_of_room
    if not failure.is_for_room or failure.point in ("preFilter", "preScore") or not _could_grow(first, among):
        return first
    best = again(Growing())
    if best.failure or not cycle.placement.spread_constraints:
        return best
    # Only some clusters are selected, and selection knows no prices. So find the lowest price that is enough.
    offer = obtaining.offer(first.run, cycle)
    prices = np.unique(offer.price[among & (offer.pods > 0)])[:-1].tolist()

    def is_enough(price: float) -> bool:
        nonlocal best
        tried = again(Growing(price))
        best = best if tried.failure else tried
        return not tried.failure

    bisect.bisect_left(prices, True, key=is_enough)
    return best


def least_needed(run: Run, cycle: Cycle, selected: Candidates) -> Ints | None:
    """`cycle.free` with only the growth that the selected clusters need. None if there is nothing to divide."""
    binding, strategy = cycle.binding, cycle.placement.strategy
    if not (binding.is_counted and cycle.minds_capacity) or cycle.counts_sets or strategy is Strategy.DUPLICATED:
        return None
    free, existing = cycle.free, run.existing
    assert existing is not None
    have = np.minimum(existing + cycle.held, cycle.most) * selected.mask
    could = np.clip(cycle.most - have, 0, free - existing) * selected.mask
    # Under a spread constraint, a cluster may have been selected to hold at least one.
    given = np.clip(np.maximum(cycle.least, int(bool(cycle.placement.spread_constraints))) - have, 0, could)
    missing, prices = binding.replicas - int(have.sum() + given.sum()), obtaining.offer(run, cycle).price
    for tier, price in sorted(set(zip(cycle.tier[could > 0].tolist(), prices[could > 0].tolist(), strict=True))):
        if missing <= 0:
            break
        level = (could - given) * (cycle.tier == tier) * (prices == price)
        part = min(missing, int(level.sum()))
        given, missing = given + _shares(cycle, selected, part, level), missing - part
    least: Ints = existing + given
    return least


def _shares(cycle: Cycle, selected: Candidates, replicas: int, most: Ints) -> Ints:
    shares = np.zeros_like(most)
    if cycle.placement.strategy is Strategy.AGGREGATED:
        rows = selected.within(most > 0).rows
        rows = rows[np.argsort(cycle.held[rows] == 0, kind="stable")]
        shares[rows] = np.clip(replicas - (most[rows].cumsum() - most[rows]), 0, most[rows])
    elif replicas:
        shares = column(cycle.fleet, selected.within(most > 0).divide(replicas, most, between=(shares, most)))
    return shares


def _could_grow(tried: Tried, among: Mask) -> bool:
    return bool(obtaining.offer(tried.run, tried.cycle).pods[among].any())
