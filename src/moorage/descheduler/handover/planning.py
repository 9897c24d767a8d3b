"""Turns the wish to move running replicas into a write after which any scheduler decides as predicted."""

import dataclasses
import datetime
from collections.abc import Collection, Mapping

import msgspec

from moorage.api import versions
from moorage.api.binding import Binding
from moorage.api.placement import Strategy
from moorage.decision import decide
from moorage.descheduler.prediction import Forecast, Predictor
from moorage.descheduler.proposals import Proposal
from moorage.framework.cycle import BY_CAPACITY
from moorage.moves.held import Held, Reason
from moorage.safety import overlap
from moorage.safety.check import Cause
from moorage.state.division import surplus


def trigger_time(binding: Binding) -> datetime.datetime:
    """The earliest `rescheduleTriggeredAt` that asks for a fresh decision.

    It is compared with the scheduler's clock, in whole seconds. Taken from our clock, it would be ignored when that is
    behind, and would keep the binding fresh after the decision when that is ahead.
    """
    if binding.last_scheduled_time is None:
        raise Held(Reason.UNSETTLED, "it has no lastScheduledTime, without which a reschedule cannot be asked for")
    return binding.last_scheduled_time.replace(microsecond=0) + datetime.timedelta(seconds=1)


async def plan(
    predictor: Predictor, binding: Binding, leaving: Collection[str], cause: str, *, fresh: bool, why: str
) -> tuple[Proposal, Forecast]:
    """Evict these clusters, and any other that the decision would then leave without replicas."""
    evicted, decider = list(leaving), predictor.decider.as_karmada()
    while True:
        staying = _without(binding.targets, evicted)
        # A fresh division by room may take from the clusters that stay. A steady one only adds to them.
        is_fresh = fresh and not (any(staying.values()) and _is_by_room(binding))
        after = msgspec.structs.replace(
            binding,
            targets=staying,
            evicting=(*binding.evicting, *evicted),
            reschedule_triggered_at=trigger_time(binding) if is_fresh else binding.reschedule_triggered_at,
        )
        forecast = Forecast.of(await decider.decide(after, with_capacity=True))
        more = [cluster for cluster in emptied(binding, forecast.targets) if cluster not in evicted]
        if not more:
            break
        evicted += more

    if back := [cluster for cluster in evicted if cluster in forecast.targets]:
        raise Held(Reason.NOWHERE_TO_GO, f"the scheduler would choose {', '.join(back)} again")
    if not evicted or surplus(staying, forecast.targets):
        raise Held(Reason.OTHER_SCHEDULER, "its scheduler would take ready replicas before others have started")
    if any(staying.values()) and _may_choose_anew(binding):
        # Room is the one thing that the prediction may see otherwise than the scheduler does.
        where = ", ".join(name for name, count in staying.items() if count)
        raise Held(Reason.OTHER_SCHEDULER, f"by other figures of room than ours, its scheduler would empty {where}")
    is_earlier_term = is_fresh and forecast.term not in (None, binding.observed_term)
    if is_earlier_term and decider.karmada < versions.RESCHEDULE_FROM_FIRST_TERM:
        # That scheduler starts at the term in use. Only once it has failed there can it be led to an earlier one.
        steady = msgspec.structs.replace(after, reschedule_triggered_at=None)
        if not (await decider.decide(steady)).failure:
            raise Held(Reason.OTHER_SCHEDULER, f"its scheduler would not go back to the affinity term {forecast.term}")
    if binding.propagates_dependencies:
        raise Held(Reason.READY_REPLICAS_AT_RISK, f"its copy in {evicted[0]} would lose what propagateDeps brought")
    if not surplus(forecast.targets, binding.targets):
        raise Held(Reason.NOWHERE_TO_GO, "no cluster would take the replicas over")
    predictor.require_harmless(binding, forecast.targets, Cause(cause, opted_in=True))
    proposal = Proposal(
        binding=binding,
        targets=staying,
        evicted=tuple(sorted(evicted)),
        fresh=is_fresh,
        expected=forecast.targets,
        room=predictor.room_for(binding, forecast.targets, forecast),
        why=why,
    )
    return proposal, forecast


async def shield(predictor: Predictor, reduction: Proposal, cause: str) -> Proposal:
    """A reduction that also protects the replicas that it leaves in place.

    It makes the scheduler decide again, and that decision can drop a cluster that has lost a label since the last
    one, or fall back to the next affinity term.
    """
    binding, decider = reduction.binding, predictor.decider.as_karmada()
    if predictor.decider.holds:
        # The replicas that it takes back do not run, but they would start elsewhere without their volumes.
        predictor.require_harmless(binding, reduction.targets, Cause(cause, is_surged=False))
    staying = {name: count for name, count in reduction.targets.items() if count and name in decider.clusters.clusters}
    if not staying or not predictor.can_predict(binding):
        return reduction
    reduced = msgspec.structs.replace(binding, targets=reduction.targets)
    decision = await decider.decide(reduced)
    if decision.targets is None:
        return reduction
    shift = sum(count for name, count in surplus(staying, decision.targets).items() if decision.targets.get(name))
    if decision.failure or shift:
        why = decision.failure.message if decision.failure else f"it would shift {shift} of them"
        raise Held(Reason.READY_REPLICAS_AT_RISK, f"the scheduler would take running replicas away too: {why}")
    leaving = [name for name in staying if not decision.targets.get(name)]
    if not leaving:
        return reduction

    why = f"to place its stuck replicas the scheduler leaves {', '.join(leaving)}"
    if "GracefulEviction" not in decider.gates:
        raise Held(Reason.READY_REPLICAS_AT_RISK, f"{why}, and the feature gate GracefulEviction is off")
    if obstacle := overlap.obstacle(binding, decider.workloads.of(binding).facts, opted_in=True):
        raise Held(Reason.READY_REPLICAS_AT_RISK, f"{why}, and {obstacle}")
    proposal, _ = await plan(predictor, reduced, leaving, cause, fresh=False, why=why)
    return dataclasses.replace(proposal, binding=binding, stuck=reduction.stuck)


def emptied(binding: Binding, targets: Mapping[str, int]) -> list[str]:
    """The clusters that would lose all their replicas."""
    return [cluster for cluster, count in binding.targets.items() if count and not targets.get(cluster)]


def _is_by_room(binding: Binding) -> bool:
    return binding.placement is not None and binding.placement.strategy in BY_CAPACITY


def _may_choose_anew(binding: Binding) -> bool:
    """Whether room decides which clusters it has at all: under a spread constraint, or by a later affinity term."""
    if (placement := binding.placement) is None:
        return False
    has_later_term = len(decide.terms_to_try(binding, placement)) > 1
    is_spread = bool(placement.spread_constraints) and placement.strategy is not Strategy.STATIC_WEIGHT
    return is_spread or (has_later_term and _is_by_room(binding))


def _without(targets: Mapping[str, int], clusters: Collection[str]) -> dict[str, int]:
    return {cluster: count for cluster, count in targets.items() if cluster not in clusters}
