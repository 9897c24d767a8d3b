"""Karmada's choice of clusters under spread constraints."""

import functools

import msgspec
import numpy as np

from moorage import Candidates, Cycle, Placement, Plugin, SchedulingError, SpreadConstraint, Strategy
from moorage.plugins import _bounded, _regions, _words
from moorage.plugins.spread import groups, selection

_HONOURED = ("region", "cluster")


class DefaultSelector(Plugin):
    """Selects every feasible cluster, or the best-ranked ones that the spread by cluster and region allows."""

    last_resort = True

    def select(self, cycle: Cycle, candidates: Candidates) -> Candidates:
        placement = cycle.placement
        if not placement.spread_constraints:
            return candidates
        _warn_of_ignored_constraints(cycle)
        honoured = [each for each in map(placement.spread_by, _HONOURED) if each]
        if honoured and not _ignores_constraints(placement) and _bounded.applies(cycle):
            usual = functools.partial(as_karmada, cycle, candidates)
            constraints = groups.read(cycle, [msgspec.structs.replace(each, label="") for each in honoured])
            return selection.select(cycle, candidates, constraints, usual=usual, spreads_replicas=False).clusters
        try:
            return as_karmada(cycle, candidates)
        except SchedulingError as error:
            if error.attributed or not honoured:
                raise
            raise _words.too_few_clusters(cycle, str(error)) from None


def as_karmada(cycle: Cycle, candidates: Candidates) -> Candidates:
    """The selection for a placement with spread constraints, blind to any bounds."""
    placement = cycle.placement
    if _ignores_constraints(placement):
        return candidates
    by_cluster, by_region = placement.spread_by("cluster"), placement.spread_by("region")
    if by_region:
        return _regions.select(cycle, candidates, by_region, by_cluster)
    if by_cluster:
        return _select_by_cluster(cycle, candidates, by_cluster)
    raise SchedulingError("just support cluster and region spread constraint")


def _warn_of_ignored_constraints(cycle: Cycle) -> None:
    ignores_all = _ignores_constraints(cycle.placement)
    names = dict.fromkeys(name for each in cycle.placement.spread_constraints for name in groups.names(each))
    if ignored := [name for name in names if ignores_all or name not in _HONOURED]:
        under = " under static weights" if ignores_all else ""
        message = (
            f"The spread by {_words.some(ignored)} is ignored{under}, as in Karmada. "
            "The scheduler's TopologySpread plugin honours it."
        )
        cycle.warn("SpreadConstraintIgnored", message)


def _ignores_constraints(placement: Placement) -> bool:
    """True of static weights, except for the odd `weightPreference: {}`."""
    if placement.strategy is not Strategy.STATIC_WEIGHT or placement.replica_scheduling is None:
        return False
    return placement.replica_scheduling.weight_preference is None or bool(placement.static_weights)


def _select_by_cluster(cycle: Cycle, ranked: Candidates, constraint: SpreadConstraint) -> Candidates:
    if len(ranked) < constraint.min_groups:
        raise SchedulingError(
            "the number of feasible clusters is less than spreadConstraint.MinGroups: "
            f"{len(ranked)} feasible, {constraint.min_groups} needed"
        )
    count = max(0, min(len(ranked), constraint.max_groups or len(ranked)))
    if cycle.placement.strategy is Strategy.DUPLICATED:
        return ranked if count == len(ranked) else ranked[:count]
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
        raise SchedulingError(
            f"no enough resource when selecting {count} clusters: the best {count} could hold {room} of {need}. "
            + ranked.describe_room()
        )
    if cycle.tracing and picks != list(range(count)):
        cycle.note(f"the {count} best-ranked clusters could not hold {need}, so roomier ones took their place")
    return ranked[picks]
