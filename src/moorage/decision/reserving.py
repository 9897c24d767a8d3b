"""Holds a decision against the reserve. Growth goes elsewhere or waits. A failover is steered, and never refused."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from moorage import placing
from moorage.admission.admission import Admission
from moorage.admission.post_filter import ClaimWrite
from moorage.api import jobs, move, sharing
from moorage.api.binding import Binding
from moorage.decision.decide import Decision
from moorage.framework.cycle import BY_CAPACITY
from moorage.framework.failures import Failure
from moorage.framework.outcomes import Unschedulable
from moorage.framework.run import Restriction
from moorage.reserve.displaced import Role
from moorage.reserve.packing import Packed
from moorage.reserve.reserve import Reserve
from moorage.state.fleet import Fleet

Again = Callable[[Binding, Restriction], Decision]


def role_of(binding: Binding, is_served: bool, admission: Admission | None, protect_priority: int) -> Role:
    if not (is_served and binding.namespace and binding.is_workload) or jobs.is_finished(binding):
        return "other"
    if binding.priority >= protect_priority:
        return "protected"
    return "filler" if admission and admission.would_make_way(binding) else "other"


def allows(reserve: Reserve, binding: Binding, targets: Mapping[str, int]) -> bool:
    return reserve.owed(binding) is not None or not reserve.endangered(binding, targets)


def checked(decision: Decision, reserve: Reserve, restriction: Restriction | None, again: Again) -> Decision:
    binding, restriction = decision.binding, restriction or Restriction({})
    if not (binding.namespace and binding.is_workload) or restriction.by == move.DRAIN:
        return decision
    if (owed := reserve.owed(binding)) is None:
        return _as_growth(decision, reserve, restriction, again)
    if owed >= binding.replicas:
        return _steered(decision, reserve, restriction, again)
    # Growth that has to wait must not keep lost replicas from being replaced.
    whole = _as_growth(decision, reserve, restriction, again)
    if not whole.failure and reserve.overfills(binding, whole.targets or {}):
        whole = _refused(whole, "Its growth does not fit beside the replicas that are failing over.")
    if not whole.failure or whole.failure.is_fault or not owed:
        return whole
    restored = _steered(again(replace(binding, replicas=owed), restriction), reserve, restriction, again)
    if restored.failure or not sharing.added(binding, restored.targets or {}):
        return whole
    remark = f"Placed {owed} of {binding.replicas} replicas. {whole.failure.remark}".strip()
    failure = dataclasses.replace(whole.failure, reason=Unschedulable.reason, remark=remark)
    return dataclasses.replace(restored, binding=binding, failure=failure, partial=restored.placing)


def _steered(decision: Decision, reserve: Reserve, restriction: Restriction, again: Again) -> Decision:
    binding, targets = decision.binding, decision.targets
    if not (targets and sharing.added(binding, targets)):
        return decision
    is_in_the_way = reserve.endangered(binding, targets, only_now=True) or reserve.overfills(binding, targets)
    if is_in_the_way and (backup := reserve.backup(binding)):
        steered = again(binding, restriction._replace(exactly=backup))
        return decision if steered.failure else steered
    return decision


def _as_growth(decision: Decision, reserve: Reserve, restriction: Restriction, again: Again) -> Decision:
    binding, targets = decision.binding, decision.targets
    if not (targets and sharing.added(binding, targets) and (endangered := reserve.endangered(binding, targets))):
        return decision
    fleet = decision.attempts[-1].cycle.fleet
    may_choose = restriction.exactly is None and _has_a_choice(binding)
    for closed in _worth_avoiding(decision, endangered, reserve, fleet) if may_choose else ():
        caps = {name: (binding.targets.get(name, 0), "has room that is kept for a failover") for name in closed}
        kept = {name for name in binding.targets if not binding.is_counted}
        caps = {name: cap for name, cap in caps.items() if name not in kept}
        other = again(binding, restriction._replace(caps={**caps, **restriction.caps}))
        if not other.failure and other.targets and not reserve.endangered(binding, other.targets):
            return other
    named = placing.some([each or "the clusters that are down" for each in endangered])
    return _refused(decision, f"It would use room that is kept for a failover after the loss of {named}.")


def _refused(decision: Decision, why: str) -> Decision:
    # Room that was held for it is of no use to it now.
    claim = ClaimWrite(None) if sharing.CLAIM in decision.binding.annotations else None
    return Decision(decision.binding, decision.attempts, None, Failure(Unschedulable.reason, why), claim=claim)


def _has_a_choice(binding: Binding) -> bool:
    """Otherwise its policy says which clusters it gets, and how much in each."""
    assert binding.placement
    is_limited = any(each.max_groups for each in binding.placement.spread_constraints)
    return is_limited or (binding.is_counted and binding.placement.strategy in BY_CAPACITY)


def _worth_avoiding(
    decision: Decision, endangered: Mapping[str, Packed], reserve: Reserve, fleet: Fleet
) -> Iterator[list[str]]:
    """The clusters that others would need, those whose loss is in question, and those that it has just chosen."""
    needed = np.logical_or.reduce([each.wanted for each in endangered.values()])
    lost = np.logical_or.reduce([reserve.clusters_of(each) for each in endangered])
    chosen = fleet.named(sharing.added(decision.binding, decision.targets or {}))
    feasible, tried = decision.attempts[-1].cycle.feasible, set[bytes]()
    for mask in (needed, lost, chosen):
        if (mask & chosen).any() and (feasible & ~mask).any() and mask.tobytes() not in tried:
            tried.add(mask.tobytes())
            yield [each.name for each in fleet.at(mask)]
