"""A placed workload that has lost a group it cannot replace runs in the groups that are left, and says so."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from moorage.api import sharing, spread
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.placement import Placement
from moorage.decision.decide import Decision, MoveWrite
from moorage.framework.answers import Answers
from moorage.framework.cycle import Cycle
from moorage.framework.run import Notice

_MOST_STEPS = 3


def in_fewer_groups(
    failed: Decision, clusters: Mapping[str, Cluster], given: Answers, again: Callable[[Answers, Placement], Decision]
) -> Decision:
    """Or the failure that is left once the groups are not in the way. Raises `Pending`.

    A new or edited placement is never bent, since its owner is there to mend it.
    """
    binding, cycle = failed.binding, failed.attempts[0].cycle
    if not (cycle.is_steady and _has_lost_a_group(binding, clusters)):
        return failed
    for placement in _looser(cycle):
        given = given.of_second_try
        decision = again(given, placement)
        if decision.failure is None:
            return failed if _leaves_a_cluster(binding, decision.targets or {}, clusters) else decision
        if decision.failure.is_for_room and failed.failure and not failed.failure.is_for_room:
            failed = decision
    return failed


def noted(decision: Decision, clusters: Mapping[str, Cluster], *, may_note: bool) -> Decision:
    """A success, with the annotation that its targets call for."""
    binding, attempt, targets = decision.binding, decision.attempts[-1], decision.targets or {}
    has_left_a_down_cluster = any(name in clusters and clusters[name].down for name in binding.targets.keys() - targets)
    is_short = may_note and (attempt.cycle.placement is not binding.placement or has_left_a_down_cluster)
    how = "; ".join(spread.too_few(binding, targets, clusters)) if is_short else ""
    if how:
        attempt.trace.notices.append(Notice(spread.UNMET, f"Until another group can take it, {how}."))
    if how == binding.annotations.get(spread.ANNOTATION, ""):
        return decision
    return dataclasses.replace(decision, move=MoveWrite({spread.ANNOTATION: how or None}))


def _has_lost_a_group(binding: Binding, clusters: Mapping[str, Cluster]) -> bool:
    present = _present(binding, clusters)
    if binding.evicting or present != binding.targets or spread.ANNOTATION in binding.annotations:
        return any(spread.too_few(binding, present, clusters))
    # An eviction's task may have ended before its replicas were replaced. That looks like a scale-up.
    had = max(present.values(), default=0) if sharing.is_duplicated(binding) else sum(present.values())
    return 0 < had != binding.replicas and any(spread.too_few(replace(binding, replicas=had), present, clusters))


def _present(binding: Binding, clusters: Mapping[str, Cluster]) -> dict[str, int]:
    return {name: n for name, n in binding.targets.items() if name in clusters and not clusters[name].terminating}


def _looser(cycle: Cycle) -> Iterator[Placement]:
    """With as many groups as there are, and then with fewer, since some may have no room."""
    placement = cycle.placement
    usable = cycle.fleet.at(cycle.feasible & (cycle.most > 0))
    counted = [(each, len(spread.groups(each, usable))) for each in placement.spread_constraints]
    top = max(min(each.min_groups, count) for each, count in counted)
    for most in dict.fromkeys([*range(top, 1, -1)[:_MOST_STEPS], 1]):
        lowered = tuple(replace(each, min_groups=min(each.min_groups, n, most)) for each, n in counted if n)
        if usable and lowered != placement.spread_constraints:
            yield replace(placement, spread_constraints=lowered)


def _leaves_a_cluster(binding: Binding, targets: Mapping[str, int], clusters: Mapping[str, Cluster]) -> bool:
    """Other than by scaling down. The spread would then be short because of a label, and not of a failure."""
    present = _present(binding, clusters)
    is_scaled_down = binding.is_counted and sum(targets.values()) == binding.replicas < sum(present.values())
    return not targets.keys() <= present.keys() if is_scaled_down else not present.keys() <= targets.keys()
