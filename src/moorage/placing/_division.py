"""Karmada's division of replicas among the selected clusters."""

import numpy as np

from moorage import Candidates, Cycle, Ints, SchedulingError, Strategy, Unschedulable
from moorage.api import versions
from moorage.framework.cycle import BY_CAPACITY, rest_on
from moorage.framework.failures import Unmet
from moorage.placing import _bounded, _weights
from moorage.state import division


def divide(cycle: Cycle, selected: Candidates) -> dict[str, int]:
    """Targets by the placement's strategy, within any bounds."""
    if not cycle.binding.is_counted:
        return dict.fromkeys(selected.by_name().names, 0)
    if cycle.placement.strategy is None:
        scheduling = cycle.placement.replica_scheduling
        raise SchedulingError(
            f"unsupported replica scheduling strategy, replicaSchedulingType: {scheduling and scheduling.type}, "
            f"replicaDivisionPreference: {scheduling and scheduling.division}, "
            "please try another scheduling strategy"
        )
    if _bounded.is_steered(cycle):
        return _bounded.divide(cycle, selected)
    if len(cycle.affinities) > 1:
        return _assign_by_tier(cycle, selected)
    return _assign(cycle, selected, cycle.binding.replicas)


def _assign_by_tier(cycle: Cycle, selected: Candidates) -> dict[str, int]:
    """Fill the term's own clusters, then each overflow affinity's."""
    targets: dict[str, int] = {}
    unplaced = cycle.binding.replicas
    for tier in np.unique(selected.by_name().tier).tolist():
        clusters = selected.within(cycle.tier == tier)
        share = min(unplaced, int(clusters.by_name().total.sum()))
        if cycle.placement.strategy not in BY_CAPACITY:
            rest_on(cycle, clusters.by_name().rows)
        cycle.note(f"tier {tier} takes {share} of the {unplaced} left")
        targets |= _assign(cycle, clusters, share)
        unplaced -= share
        if not unplaced:
            return targets
    unmet = Unmet("replicas in all tiers", cycle.binding.replicas - unplaced, cycle.binding.replicas)
    raise Unschedulable(unmet, shortage=selected.shortage())


def _assign(cycle: Cycle, selected: Candidates, replicas: int) -> dict[str, int]:
    strategy = cycle.placement.strategy
    if strategy is Strategy.DUPLICATED:
        return dict.fromkeys(selected.by_name().names, replicas)
    if strategy is Strategy.STATIC_WEIGHT:
        return selected.divide(replicas, _weights.static_weights(cycle, selected))
    if cycle.binding.is_fresh:
        cycle.note("a reschedule was asked for, so all replicas are divided anew, by free plus held")
        return _divide(cycle, selected, replicas, cycle.free + cycle.held, "do fresh scale")
    if not cycle.binding.targets:
        return _divide(cycle, selected, replicas, cycle.free, "scale up") if replicas else {}
    holders = selected.named(cycle.binding.targets)
    held = {name: cycle.binding.targets[name] for name in holders.names}
    is_old = cycle.fleet.karmada < versions.SCALE_DOWN_OVER_SELECTED
    if is_old and sum(held.values()) > replicas and len(held) < len(cycle.binding.targets):
        shrunk = _scale_down_all(cycle, replicas)
        if not any(cluster.terminating for cluster in cycle.fleet.at(cycle.fleet.named(shrunk))):
            return shrunk
        # Karmada decides again at once, to get those replicas off the cluster that is leaving.
        held = {name: count for name, count in shrunk.items() if name in held}
    missing = replicas - sum(held.values())
    if missing == 0:
        cycle.note(f"the {replicas} replica(s) that these clusters hold stay where they are")
        return held
    if missing < 0:
        cycle.note(f"{-missing} replica(s) go; the rest are divided by what each cluster holds")
        return _divide(cycle, holders, replicas, cycle.held, "scale down")
    cycle.note(f"{replicas - missing} replica(s) stay, and {missing} more are divided by free capacity")
    added = _divide(cycle, selected, missing, cycle.free, "scale up", holders_first=True)
    return held | {name: count + held.get(name, 0) for name, count in added.items()}


def _scale_down_all(cycle: Cycle, replicas: int) -> dict[str, int]:
    """Until Karmada 1.16, targets that are no longer selected keep their share, even those that no longer exist."""
    held = cycle.binding.targets
    names = sorted(held, key=lambda name: -held[name])
    if cycle.placement.strategy is Strategy.AGGREGATED:
        names = names[: int(np.cumsum([held[name] for name in names]).searchsorted(replicas)) + 1]
    names.sort(reverse=division.ties_favour_greater_name(cycle.binding.resource.uid))
    weights = np.array([held[name] for name in names])
    is_webster = cycle.fleet.karmada >= versions.WEBSTER_DIVISION
    shares = division.webster(replicas, weights) if is_webster else division.by_floors(replicas, weights, weights)
    return dict(sorted((names[at], count) for at, count in shares.items()))


def _divide(
    cycle: Cycle, clusters: Candidates, replicas: int, weights: Ints, step: str, *, holders_first: bool = False
) -> dict[str, int]:
    own_weights = weights * clusters.mask
    room = int(own_weights.sum())
    if room < replicas:
        raise Unschedulable(Unmet("replicas", room, replicas, step=step), shortage=clusters.shortage())
    if cycle.placement.strategy is Strategy.AGGREGATED and replicas:
        clusters = _weights.fewest(clusters, replicas, own_weights, first=cycle.held > 0 if holders_first else None)
    return clusters.divide(replicas, weights)
