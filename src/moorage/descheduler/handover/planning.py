"""Turns the wish to move running replicas into a write after which any scheduler decides as predicted."""

import dataclasses
import datetime
from collections.abc import Collection, Mapping

import msgspec

from moorage.api import versions
from moorage.api.binding import Binding
from moorage.api.placement import Strategy
from moorage.descheduler.handover import shifts
from moorage.descheduler.prediction import Forecast, Predictor
from moorage.descheduler.proposals import Held, Proposal, Reason
from moorage.fleet.division import surplus
from moorage.moves import overlap


def trigger_time(binding: Binding) -> datetime.datetime:
    """The earliest `rescheduleTriggeredAt` that asks for a fresh decision.

    It is compared with the scheduler's clock, in whole seconds. Taken from our clock, it would be ignored when that is
    behind, and would keep the binding fresh after the decision when that is ahead.
    """
    if binding.last_scheduled_time is None:
        raise Held(Reason.UNSETTLED, "it has no lastScheduledTime, without which a reschedule cannot be asked for")
    return binding.last_scheduled_time.replace(microsecond=0) + datetime.timedelta(seconds=1)


async def plan(
    predictor: Predictor, binding: Binding, leaving: Collection[str], *, fresh: bool, why: str
) -> tuple[Proposal, Forecast]:
    """Evict these clusters, and any other that the decision would then leave without replicas."""
    evicted = list(leaving)
    while True:
        after = msgspec.structs.replace(
            binding,
            targets=_without(binding.targets, evicted),
            evicting=(*binding.evicting, *evicted),
            reschedule_triggered_at=trigger_time(binding) if fresh else binding.reschedule_triggered_at,
        )
        forecast = Forecast.of(await predictor.decider.decide(after, with_capacity=True))
        more = [cluster for cluster in emptied(binding, forecast.targets) if cluster not in evicted]
        if not more:
            break
        evicted += more
    if back := [cluster for cluster in evicted if cluster in forecast.targets]:
        raise Held(Reason.NOWHERE_TO_GO, f"the scheduler would choose {', '.join(back)} again")
    is_earlier_term = fresh and forecast.term not in (None, binding.observed_term)
    if is_earlier_term and predictor.decider.karmada < versions.RESCHEDULE_FROM_FIRST_TERM:
        # That scheduler starts at the term in use. Only once it has failed there can it be led to an earlier one.
        steady = msgspec.structs.replace(after, reschedule_triggered_at=None)
        if not (await predictor.decider.decide(steady)).failure:
            raise Held(Reason.OTHER_SCHEDULER, f"its scheduler would not go back to the affinity term {forecast.term}")
    if evicted and binding.propagates_dependencies:
        raise Held(Reason.READY_REPLICAS_AT_RISK, f"its copy in {evicted[0]} would lose what propagateDeps brought")

    step = _step(predictor, binding, forecast, evicts=bool(evicted))
    expected = step or forecast.targets
    if not surplus(expected, binding.targets):
        raise Held(Reason.NOWHERE_TO_GO, "no cluster would take the replicas over")
    proposal = Proposal(
        binding=binding,
        targets=step or _without(binding.targets, evicted),
        evicted=tuple(sorted(evicted)),
        fresh=fresh and not step,
        is_partial=bool(step),
        expected=expected,
        room=predictor.room_for(binding, expected, forecast),
        why=why,
    )
    return proposal, forecast


async def shield(predictor: Predictor, reduction: Proposal) -> Proposal:
    """A reduction that also protects the replicas that it leaves in place.

    It makes the scheduler decide again, and that decision can drop a cluster that has lost a label since the last
    one, or fall back to the next affinity term.
    """
    binding, decider = reduction.binding, predictor.decider
    staying = {name: count for name, count in reduction.targets.items() if count and name in decider.clusters.clusters}
    if not staying or not predictor.can_predict(binding):
        return reduction
    reduced = msgspec.structs.replace(binding, targets=reduction.targets)
    decision = await decider.decide(reduced)
    if decision.targets is None:
        return reduction
    shift = sum(shifts.shifted(staying, decision.targets).values())
    if decision.failure or shift > shifts.allowance(binding.replicas, predictor.pace.max_shift_percent):
        why = decision.failure.message if decision.failure else f"it would shift {shift} of them"
        raise Held(Reason.READY_REPLICAS_AT_RISK, f"the scheduler would take running replicas away too: {why}")
    leaving = [name for name in staying if not decision.targets.get(name)]
    if not leaving:
        return reduction
    why = f"to place its stuck replicas the scheduler leaves {', '.join(leaving)}"
    if "GracefulEviction" not in decider.gates:
        raise Held(Reason.READY_REPLICAS_AT_RISK, f"{why}, and the feature gate GracefulEviction is off")
    if obstacle := overlap.obstacle(binding, opted_in=True):
        raise Held(Reason.READY_REPLICAS_AT_RISK, f"{why}, and {obstacle}")
    proposal, _ = await plan(predictor, reduced, leaving, fresh=False, why=why)
    return dataclasses.replace(proposal, binding=binding, stuck=reduction.stuck)


def emptied(binding: Binding, targets: Mapping[str, int]) -> list[str]:
    """The clusters that would lose all their replicas."""
    return [cluster for cluster, count in binding.targets.items() if count and not targets.get(cluster)]


def _step(predictor: Predictor, binding: Binding, goal: Forecast, *, evicts: bool) -> dict[str, int] | None:
    """The targets to write when the goal is too far for one step; otherwise None."""
    allowed = shifts.allowance(binding.replicas, predictor.pace.max_shift_percent)
    shift = sum(shifts.shifted(binding.targets, goal.targets).values())
    if shift <= allowed:
        return None
    cycle = goal.attempt.cycle
    placement, least = cycle.placement, {name: int(cycle.least[cycle.fleet.rows[name]]) for name in goal.targets}
    if placement.strategy is Strategy.DUPLICATED or sum(binding.targets.values()) != binding.replicas:
        obstacle = "there is no placement in between"
    elif goal.term is not None and goal.term != binding.observed_term:
        obstacle = "only the scheduler can change the affinity term"
    elif not predictor.decider.profiles[binding.scheduler_name].commits_as_karmada:
        obstacle = "a smaller step would bypass the profile's reserve and bind plugins"
    elif (step := shifts.towards(binding.targets, goal.targets, allowed, least)) is None:
        obstacle = "a smaller step would leave a cluster below its minimum"
    else:
        reaches_all = all(step.get(cluster) for cluster, count in goal.targets.items() if count)
        if reaches_all or not (evicts and placement.spread_constraints):
            return step
        obstacle = "a smaller step could break a spread constraint"
    raise Held(Reason.STEP_TOO_LARGE, f"{shift} replica(s) would stop at once, {allowed} may, and {obstacle}")


def _without(targets: Mapping[str, int], clusters: Collection[str]) -> dict[str, int]:
    return {cluster: count for cluster, count in targets.items() if cluster not in clusters}
