"""Karmada's choice of clusters, or under bounds the nearest one that can hold the replicas."""

import functools

import msgspec

from moorage import Candidates, Cycle, Plugin, SchedulingError, placing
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
        is_bound = placing.is_steered(cycle) or cycle.stays.any()
        if honoured and not placing.ignores_spread(placement) and is_bound:
            usual = functools.partial(placing.select, cycle, candidates)
            constraints = groups.read(cycle, [msgspec.structs.replace(each, label="") for each in honoured])
            return selection.select(cycle, candidates, constraints, usual=usual, spreads_replicas=False).clusters
        try:
            return placing.select(cycle, candidates)
        except SchedulingError as error:
            raise (placing.too_few_clusters(cycle, error) if honoured else error) from None


def _warn_of_ignored_constraints(cycle: Cycle) -> None:
    ignores_all = placing.ignores_spread(cycle.placement)
    names = dict.fromkeys(name for each in cycle.placement.spread_constraints for name in groups.names(each))
    if ignored := [name for name in names if ignores_all or name not in _HONOURED]:
        under = " under static weights" if ignores_all else ""
        message = (
            f"The spread by {placing.some(ignored)} is ignored{under}, as in Karmada. "
            "The scheduler's TopologySpread plugin honours it."
        )
        cycle.warn("SpreadConstraintIgnored", message)
