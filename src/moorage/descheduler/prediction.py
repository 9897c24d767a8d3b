"""What the scheduler would decide, and the request for a move that follows from it."""

import copy
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import msgspec

from moorage.api import move as records
from moorage.api import reports
from moorage.api.binding import Binding, Key
from moorage.api.move import Intent, Request
from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.descheduler import readiness
from moorage.descheduler.failovers import Failovers
from moorage.descheduler.proposals import Proposal
from moorage.framework import outcomes
from moorage.framework.pipeline import Attempt
from moorage.moves import destinations, goals
from moorage.moves.held import Held, Reason
from moorage.safety import overlap, threats
from moorage.safety.check import Cause
from moorage.safety.threats import Threat
from moorage.state.division import surplus


class Forecast(NamedTuple):
    """A decision that succeeded."""

    targets: Mapping[str, int]
    term: str | None
    attempt: Attempt
    threats: Sequence[Threat]

    @classmethod
    def of(cls, decision: Decision) -> "Forecast":
        if decision.failure and decision.failure.reason == threats.WOULD_LOSE:
            raise Held(Reason.WOULD_LOSE, decision.failure.message)
        if decision.failure or decision.targets is None:
            raise Held(Reason.NOWHERE_TO_GO, decision.failure.message if decision.failure else "")
        return cls(decision.targets, decision.term, decision.attempts[-1], decision.threats)


@dataclasses.dataclass(frozen=True)
class Pace:
    max_surge: records.Surge
    deadline: float


class _NoRoom(Held):
    def __init__(self, cluster: str, detail: str) -> None:
        super().__init__(Reason.NOWHERE_TO_GO, f"{cluster} {detail}")
        self.cluster = cluster


class Predictor:
    def __init__(self, decider: Decider, pace: Pace, failovers: Failovers) -> None:
        self.decider, self.pace, self._failovers = decider, pace, failovers

    def after_moves(self, *, but: Key | None = None) -> "Predictor":
        """For the fleet as it will be when the moves under way have taken their room. Itself, if there are none."""
        if not (under_way := self.decider.state.goals.all(but=but)):
            return self
        other = copy.copy(self)
        other.decider = self.decider.snapshot()
        for goal in under_way:
            other.decider.state.suppose(*goal)
        return other

    def can_predict(self, binding: Binding) -> bool:
        is_ours = binding.scheduler_name in self.decider.profiles and binding.is_claimed
        return is_ours and binding.placement is not None and binding.is_counted and any(binding.targets.values())

    def require_movable(self, binding: Binding) -> None:
        """For the strategies that act only on the kinds that they were given, which are thereby opted in."""
        readiness.require_settled(binding, self.decider)
        if why := overlap.obstacle(binding, self.decider.workloads.of(binding).facts, opted_in=True):
            raise Held(Reason.CANNOT_OVERLAP, why)
        if binding.evicting:
            raise Held(Reason.UNSETTLED, f"it is still leaving {', '.join(binding.evicting)}")
        if lacking := readiness.not_serving(binding):
            raise Held(Reason.UNHEALTHY, f"not all its replicas are ready in {', '.join(lacking)}")

    def require_harmless(self, binding: Binding, targets: Mapping[str, int], cause: Cause) -> None:
        """For a write of the descheduler's own. What it asks the scheduler for is checked with the decision."""
        if why := threats.why_held(self.decider.check.threats(binding, targets, cause)):
            raise Held(Reason.WOULD_LOSE, why)

    def intent(self, binding: Binding, cause: str, message: str = "", *, fresh: bool = False) -> Intent:
        return Intent(
            cause=cause,
            message=message,
            max_surge=self.pace.max_surge,
            deadline_seconds=self.pace.deadline,
            fresh=fresh,
            avoid=tuple(sorted(self._failovers.to_avoid(binding))),
        )

    async def forecast(
        self, binding: Binding, intent: Intent, *, with_capacity: bool = True, opted_in: bool = True
    ) -> Forecast:
        """The goal that the scheduler would set."""
        decider = self.decider
        return Forecast.of(
            await goals.decide_for(
                intent, binding, decider, decider.decide, with_capacity=with_capacity, opted_in=opted_in
            )
        )

    async def ask(self, binding: Binding, intent: Intent, *, opted_in: bool = True) -> Proposal:
        """A request for a move that fits. A fresh decision is taken as it is; any other keeps off full clusters."""
        full: _NoRoom | None = None
        while True:
            try:
                goal = await self.forecast(binding, intent, opted_in=opted_in)
            except Held as held:
                raise full or held from None
            try:
                room = self.room_for(binding, goal.targets, goal)
                break
            except _NoRoom as error:
                if intent.fresh or error.cluster in intent.avoid:
                    raise
                full, intent = error, avoiding(intent, [error.cluster])
        request = Request(
            api_version="moorage/v1alpha1", intent=intent, generation=binding.generation + 1, opted_in=opted_in
        )
        return Proposal(
            binding=binding,
            targets=binding.targets,
            request=request,
            expected=goal.targets,
            room=room,
            why=intent.message,
            accepted=threats.what_is_accepted(goal.threats),
        )

    def room_for(self, binding: Binding, targets: Mapping[str, int], goal: Forecast) -> dict[str, int]:
        """Checks what the scheduler does not: static weights and Duplicated ignore capacity, and targets taints."""
        cycle, added = goal.attempt.cycle, surplus(targets, binding.targets)
        if not added:
            return {}
        try:
            room = dict(
                zip(cycle.fleet.names, ((cycle.free + cycle.obtainable) * cycle.feasible).tolist(), strict=True)
            )
        except outcomes.SchedulingError as error:
            raise Held(Reason.NOWHERE_TO_GO, f"capacity is unknown: {error}") from None
        for name, count in added.items():
            cluster = cycle.fleet.get(name)
            if why := "is gone" if cluster is None else destinations.unfit(cluster, binding):
                raise _NoRoom(name, why)
            if name in self._failovers.to_avoid(binding):
                raise _NoRoom(name, "has failed to run it lately")
            if name in reports.outdated(binding):
                raise _NoRoom(name, "reports more replicas than it has been given")
            if room[name] < count:
                raise _NoRoom(name, f"has room for {room[name]} of {count} more replica(s)")
        return room


def avoiding(intent: Intent, clusters: Collection[str]) -> Intent:
    return msgspec.structs.replace(intent, avoid=tuple(sorted({*intent.avoid, *clusters})))
