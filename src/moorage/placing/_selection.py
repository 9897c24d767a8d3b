"""Karmada's choice of clusters under spread constraints."""

import numpy as np

from moorage import Candidates, Cycle, Placement, SchedulingError, SpreadConstraint, Strategy
from moorage.framework.cycle import rest_on
from moorage.framework.failures import Unmet
from moorage.placing import _regions


def select(cycle: Cycle, candidates: Candidates) -> Candidates:
    """What Karmada selects by the spread constraints, blind to any bounds."""
    placement = cycle.placement
    if not placement.spread_constraints or ignores_spread(placement):
        return candidates
    by_cluster, by_region = placement.spread_by("cluster"), placement.spread_by("region")
    if by_region:
        return _regions.select(cycle, candidates, by_region, by_cluster)
    if by_cluster:
        return _select_by_cluster(cycle, candidates, by_cluster)
    raise SchedulingError("just support cluster and region spread constraint")


def ignores_spread(placement: Placement) -> bool:
    """True of static weights, except for the odd `weightPreference: {}`."""
    if placement.strategy is not Strategy.STATIC_WEIGHT or placement.replica_scheduling is None:
        return False
    return placement.replica_scheduling.weight_preference is None or bool(placement.static_weights)


def _select_by_cluster(cycle: Cycle, ranked: Candidates, constraint: SpreadConstraint) -> Candidates:
    if len(ranked) < constraint.min_groups:
        raise SchedulingError(Unmet("clusters", len(ranked), constraint.min_groups))
    count = max(0, min(len(ranked), constraint.max_groups or len(ranked)))
    if cycle.placement.strategy is Strategy.DUPLICATED:
        if count == len(ranked):
            return ranked
        rest_on(cycle, ranked.rows[:count])
        return ranked[:count]
    need = 1 if cycle.counts_sets else cycle.binding.replicas
    totals, picks = ranked.total, list(range(count))
    if cycle.counts_sets and cycle.is_bounded:
        # A present target holds the one set that there is.
        totals = totals + cycle.current[ranked.rows]
    room = int(totals[:count].sum())
    if room < need and count < len(ranked):
        # From the worst-ranked pick upwards, trade each for the roomiest cluster left out.
        reserve = np.arange(count, len(ranked))
        for position in reversed(range(count)):
            roomiest = int(totals[reserve].argmax())
            gain = int(totals[reserve[roomiest]] - totals[position])
            if gain > 0:
                picks[position], reserve[roomiest] = int(reserve[roomiest]), position
                room += gain
            if room >= need:
                break
    if room < need or not count:
        raise SchedulingError(Unmet("replicas within maxGroups", room, need, among=count), shortage=ranked.shortage())
    # Where all are taken, it matters only that they have room enough.
    leading = count if count < len(ranked) else int(totals.cumsum().searchsorted(need)) + 1
    rest_on(cycle, ranked.rows[[*range(leading), *(pick for pick in picks if pick >= count)]])
    if cycle.tracing and picks != list(range(count)):
        cycle.note(f"the {count} best-ranked clusters could not hold {need}, so roomier ones took their place")
    return ranked[picks]
