"""Turns the wish to move running replicas into a write that is safe, by asking the scheduler's own decision."""

import dataclasses
import datetime
from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec

from moorage.api.binding import Binding
from moorage.api.placement import Strategy
from moorage.decision.decider import Decider
from moorage.descheduler import readiness, steps
from moorage.descheduler.moves import Held, Move, Reason, surplus
from moorage.framework import outcomes
from moorage.framework.cycle import Cycle
from moorage.framework.pipeline import Attempt


class Forecast(NamedTuple):
    """A decision that succeeded."""

    targets: Mapping[str, int]
    term: str | None
    attempt: Attempt


def trigger_time(binding: Binding) -> datetime.datetime:
    """The earliest `rescheduleTriggeredAt` that asks for a fresh decision.

    It is compared with the scheduler's clock, in whole seconds. Taken from our clock, it would be ignored when that is
    behind, and would keep the binding fresh after the decision when that is ahead.
    """
    if binding.last_scheduled_time is None:
        raise Held(Reason.UNSETTLED, "it has no lastScheduledTime, without which a reschedule cannot be asked for")
    return binding.last_scheduled_time.replace(microsecond=0) + datetime.timedelta(seconds=1)


class Predictor:
    def __init__(self, decider: Decider, max_shift_percent: int) -> None:
        self.decider, self._max_shift_percent = decider, max_shift_percent

    def after(self, moves: Collection[Move]) -> "Predictor":
        """For the fleet as it will be when these moves have taken their capacity."""
        if not moves:
            return self
        overlay = self.decider.overlay()
        for move in moves:
            overlay.suppose(move.binding, move.expected)
        return Predictor(overlay, self._max_shift_percent)

    def can_predict(self, binding: Binding) -> bool:
        is_ours = binding.scheduler_name in self.decider.profiles and binding.is_claimed
        return is_ours and binding.placement is not None and binding.is_counted and any(binding.targets.values())

    def require_movable(self, binding: Binding) -> None:
        readiness.require_settled(binding, self.decider)
        if binding.evicting:
            raise Held(Reason.UNSETTLED, f"it is still leaving {', '.join(binding.evicting)}")
        if lacking := readiness.not_serving(binding):
            raise Held(Reason.UNHEALTHY, f"not all its replicas are ready in {', '.join(lacking)}")

    async def forecast(
        self, binding: Binding, evicted: Collection[str] = (), *, fresh: bool, with_capacity: bool = False
    ) -> Forecast:
        """The decision for the binding as it will be stored after such a write."""
        after = msgspec.structs.replace(
            binding,
            targets=_without(binding.targets, evicted),
            evicting=(*binding.evicting, *evicted),
            reschedule_triggered_at=trigger_time(binding) if fresh else binding.reschedule_triggered_at,
        )
        decision = await self.decider.decide(after, with_capacity=with_capacity)
        if decision.failure or decision.targets is None:
            raise Held(Reason.NOWHERE_TO_GO, decision.failure.message if decision.failure else "")
        return Forecast(decision.targets, decision.term, decision.attempts[-1])

    async def plan(self, binding: Binding, leaving: Collection[str], *, fresh: bool, why: str) -> tuple[Move, Forecast]:
        """Evict these clusters, and any other that the decision would then leave without replicas."""
        evicted = list(leaving)
        while True:
            forecast = await self.forecast(binding, evicted, fresh=fresh, with_capacity=True)
            more = [cluster for cluster in emptied(binding, forecast.targets) if cluster not in evicted]
            if not more:
                break
            evicted += more
        if back := [cluster for cluster in evicted if cluster in forecast.targets]:
            raise Held(Reason.NOWHERE_TO_GO, f"the scheduler would choose {', '.join(back)} again")

        step = self._step(binding, forecast, evicts=bool(evicted))
        expected = step or forecast.targets
        move = Move(
            binding=binding,
            targets=step or _without(binding.targets, evicted),
            evicted=tuple(sorted(evicted)),
            fresh=fresh and not step,
            is_partial=bool(step),
            expected=expected,
            room=_room_for(surplus(expected, binding.targets), forecast.attempt.cycle),
            why=why,
        )
        return move, forecast

    async def shield(self, reduction: Move) -> Move:
        """A reduction that also protects the replicas that it leaves in place.

        It makes the scheduler decide again, and that decision can drop a cluster that has lost a label since the last
        one, or fall back to the next affinity term.
        """
        binding, clusters = reduction.binding, self.decider.clusters.clusters
        staying = {name: count for name, count in reduction.targets.items() if count and name in clusters}
        if not staying or not self.can_predict(binding):
            return reduction
        reduced = msgspec.structs.replace(binding, targets=reduction.targets)
        decision = await self.decider.decide(reduced)
        if decision.targets is None:
            return reduction
        shift = sum(steps.shifted(staying, decision.targets).values())
        if decision.failure or shift > steps.allowance(binding.replicas, self._max_shift_percent):
            why = decision.failure.message if decision.failure else f"it would shift {shift} of them"
            raise Held(Reason.READY_REPLICAS_AT_RISK, f"the scheduler would take running replicas away too: {why}")
        leaving = [name for name in staying if not decision.targets.get(name)]
        if not leaving:
            return reduction
        why = f"to place its stuck replicas the scheduler leaves {', '.join(leaving)}"
        if "GracefulEviction" not in self.decider.gates:
            raise Held(Reason.READY_REPLICAS_AT_RISK, f"{why}, and the feature gate GracefulEviction is off")
        move, _ = await self.plan(reduced, leaving, fresh=False, why=why)
        return dataclasses.replace(move, binding=binding, stuck=reduction.stuck)

    def _step(self, binding: Binding, goal: Forecast, *, evicts: bool) -> dict[str, int] | None:
        """The targets to write when the goal is too far for one step; otherwise None."""
        allowed = steps.allowance(binding.replicas, self._max_shift_percent)
        shift = sum(steps.shifted(binding.targets, goal.targets).values())
        if shift <= allowed:
            return None
        cycle = goal.attempt.cycle
        placement, least = cycle.placement, {name: int(cycle.least[cycle.fleet.rows[name]]) for name in goal.targets}
        if placement.strategy is Strategy.DUPLICATED or sum(binding.targets.values()) != binding.replicas:
            obstacle = "there is no placement in between"
        elif goal.term is not None and goal.term != binding.observed_term:
            obstacle = "only the scheduler can change the affinity term"
        elif not self.decider.profiles[binding.scheduler_name].commits_as_karmada:
            obstacle = "a smaller step would bypass the profile's reserve and bind plugins"
        elif (step := steps.towards(binding.targets, goal.targets, allowed, least)) is None:
            obstacle = "a smaller step would leave a cluster below its minimum"
        else:
            reaches_all = all(step.get(cluster) for cluster, count in goal.targets.items() if count)
            if reaches_all or not (evicts and placement.spread_constraints):
                return step
            obstacle = "a smaller step could break a spread constraint"
        raise Held(Reason.STEP_TOO_LARGE, f"{shift} replica(s) would stop at once, {allowed} may, and {obstacle}")


def emptied(binding: Binding, targets: Mapping[str, int]) -> list[str]:
    """The clusters that would lose all their replicas."""
    return [cluster for cluster, count in binding.targets.items() if count and not targets.get(cluster)]


def _without(targets: Mapping[str, int], clusters: Collection[str]) -> dict[str, int]:
    return {cluster: count for cluster, count in targets.items() if cluster not in clusters}


def _room_for(added: Mapping[str, int], cycle: Cycle) -> dict[str, int]:
    """Checks what the scheduler does not: static weights and Duplicated ignore capacity, and targets ignore taints."""
    if not added:
        raise Held(Reason.NOWHERE_TO_GO, "no cluster would take the replicas over")
    try:
        room, free = {}, cycle.free.tolist()
    except outcomes.SchedulingError as error:
        raise Held(Reason.NOWHERE_TO_GO, f"capacity is unknown: {error}") from None
    for name, count in added.items():
        cluster, room[name] = cycle.fleet.get(name), free[cycle.fleet.rows[name]]
        if cluster is None or not cluster.ready or cluster.faults:
            raise Held(Reason.NOWHERE_TO_GO, f"{name} is not ready")
        if taint := next((each for each in cluster.taints if each.repels(cycle.placement.cluster_tolerations)), None):
            raise Held(Reason.NOWHERE_TO_GO, f"{name} has the taint {taint}")
        if room[name] < count:
            raise Held(Reason.NOWHERE_TO_GO, f"{name} has room for {room[name]} of {count} more replica(s)")
    return room
