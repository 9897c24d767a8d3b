"""Holds a decision against the reserve. Growth goes elsewhere or waits. A failover is steered, and never refused."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from moorage import placing
from moorage.admission.admission import Admission
from moorage.admission.post_filter import ClaimWrite
from moorage.api import jobs, move, sharing
from moorage.api.binding import Binding
from moorage.decision.decide import Decision
from moorage.framework.failures import Failure
from moorage.framework.outcomes import Unschedulable
from moorage.framework.run import Restriction
from moorage.reserve.displaced import Role
from moorage.reserve.packing import Packed
from moorage.reserve.reserve import Reserve
from moorage.state.fleet import Fleet

Again = Callable[[Restriction], Decision]


def role_of(binding: Binding, is_served: bool, admission: Admission | None, protect_priority: int) -> Role:
    if not (is_served and binding.namespace and binding.is_workload) or jobs.is_finished(binding):
        return "other"
    if binding.priority >= protect_priority:
        return "protected"
    return "filler" if admission and admission.would_make_way(binding) else "other"


def allows(reserve: Reserve, binding: Binding, targets: Mapping[str, int]) -> bool:
    return reserve.is_failing_over(binding) or not reserve.endangered(binding, targets)


def checked(decision: Decision, reserve: Reserve, restriction: Restriction | None, again: Again) -> Decision:
    binding, targets, restriction = decision.binding, decision.targets, restriction or Restriction({})
    if not (targets and binding.namespace and binding.is_workload and sharing.added(binding, targets)):
        return decision
    if restriction.by == move.DRAIN:
        return decision
    if reserve.is_failing_over(binding):
        is_in_the_way = reserve.endangered(binding, targets, only_now=True)
        if is_in_the_way and (backup := reserve.backup(binding)):
            steered = again(restriction._replace(exactly=backup))
            return decision if steered.failure else steered
        return decision
    if not (endangered := reserve.endangered(binding, targets)):
        return decision
    fleet = decision.attempts[-1].cycle.fleet
    for closed in () if restriction.exactly is not None else _worth_avoiding(decision, endangered, reserve, fleet):
        caps = {name: (binding.targets.get(name, 0), "has room that is kept for a failover") for name in closed}
        kept = {name for name in binding.targets if not binding.is_counted}
        other = again(
            restriction._replace(caps={**{k: v for k, v in caps.items() if k not in kept}, **restriction.caps})
        )
        if not other.failure and other.targets and not reserve.endangered(binding, other.targets):
            return other
    named = placing.some([each or "the clusters that are down" for each in endangered])
    failure = Failure(Unschedulable.reason, f"It would use room that is kept for a failover after the loss of {named}.")
    # Room that was held for it is of no use to it now.
    claim = ClaimWrite(None) if sharing.CLAIM in binding.annotations else None
    return Decision(binding, decision.attempts, None, failure, claim=claim)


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
