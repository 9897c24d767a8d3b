"""Where a move should go: decided when it begins, checked at each step, and decided again when that no longer holds."""

import dataclasses
import datetime
from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

from msgspec.structs import replace

from moorage.api import applied
from moorage.api import move as records
from moorage.api.binding import Binding
from moorage.api.kinds import Kinds
from moorage.api.move import Intent, Move, Request
from moorage.decision import need
from moorage.decision.decide import Decision, MoveWrite
from moorage.decision.decider import Decider
from moorage.framework.move_rules import MoveRules
from moorage.framework.outcomes import NoClusterFit
from moorage.framework.run import Restriction
from moorage.moves import companions, cron_jobs, destinations, origins, progress, promises, risk, steps, surge
from moorage.moves.steps import Step, Stepper
from moorage.safety import overlap, threats
from moorage.state.division import surplus

NOT_SURGED = "MoveNotSurged"
_LONG_AGO = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


class Decide(Protocol):
    def __call__(
        self, binding: Binding, *, restriction: Restriction | None = None, with_capacity: bool = False
    ) -> Awaitable[Decision]: ...


async def next_step(decider: Decider, binding: Binding, now: Callable[[], datetime.datetime], decide: Decide) -> Step:
    """For a binding that needs deciding. Where no move is concerned, the step is the plain decision."""
    if records.needs_attention(binding) and not need.fault(binding):
        return await _Pass(decider, binding, now(), decide).attend()
    decision = await decide(binding)
    rules = decision.attempts[-1].run.move_rules if decision.attempts else None
    if rules is None and decider.holds and (cron_jobs.is_cron_job(binding) or companions.outlasts(decision, decider)):
        rules = MoveRules()
    if rules is None and records.MOVE not in binding.annotations:
        return Step.of(decision)
    step = _Pass(decider, binding, now(), decide).after(decision, rules)
    if rules is None or step.move is None:
        return step
    within = Restriction({}, opted_in=binding.resource in Kinds(*rules.additional_kinds))
    final = await promises.kept(decision, within, decider, lambda it: decide(binding, restriction=it), may_wait=True)
    return step if final is decision else _Pass(decider, binding, now(), decide).after(final, rules)


def begins_move(decider: Decider, decision: Decision) -> bool:
    """Whether a binding that is not moving would reach the decision's targets in steps."""
    if decision.failure or (rules := decision.attempts[-1].run.move_rules) is None:
        return False
    return _Pass(decider, decision.binding, _LONG_AGO, decider.decide).after(decision, rules).move is not None


async def decide_for(
    intent: Intent,
    binding: Binding,
    decider: Decider,
    decide: Decide,
    *,
    with_capacity: bool = True,
    opted_in: bool = True,
) -> Decision:
    """The goal of a move from the binding's targets. The kind of one that is under way has been `opted_in`."""
    caps = destinations.caps(binding, intent, binding.targets, decider.clusters.current())
    if intent.fresh:
        last = binding.last_scheduled_time or _LONG_AGO
        binding = replace(
            binding, last_scheduled_time=last, reschedule_triggered_at=last + datetime.timedelta(seconds=1)
        )
    # A proposal is for the size and the placement that the workload had.
    is_current = not (intent.fresh or applied.differs(binding))
    proposed = intent.targets if is_current and sum((intent.targets or {}).values()) == binding.replicas else None
    restriction = Restriction(caps, by=steps.cause_of(intent).by, opted_in=opted_in, exactly=proposed)

    def within(it: Restriction) -> Awaitable[Decision]:
        return decide(binding, restriction=it, with_capacity=with_capacity)

    moving = records.under_way(binding)
    may_wait = moving is None or moving.state != "Moving"
    return await promises.kept(await within(restriction), restriction, decider, within, may_wait=may_wait)


class _Pass:
    def __init__(self, decider: Decider, binding: Binding, now: datetime.datetime, decide: Decide) -> None:
        self._decider, self._binding, self._decide = decider, decider.as_seen(binding), decide
        self._now, self._clusters = now.replace(microsecond=0), decider.clusters.clusters
        self._facts = decider.workloads.of(binding).facts

    def after(self, decision: Decision, rules: MoveRules | None) -> Step:
        """A decision for a binding that is not moving."""
        binding, goal = self._binding, decision.targets
        is_blocked = decision.failure is not None and decision.failure.reason == NoClusterFit.reason
        if decision.partial or not self._clusters or (not is_blocked and (decision.failure or goal == binding.targets)):
            return Step.of(decision)
        is_over = records.MOVE in binding.annotations and goal is not None and not (decision.failure and decision.move)
        no_record = MoveWrite({**decision.annotations, records.MOVE: None})
        plain = Step.of(dataclasses.replace(decision, move=no_record) if is_over else decision)
        goal = {} if is_blocked or goal is None else goal
        if rules is None or not risk.takes_running(binding, goal, self._clusters):
            return plain
        opted_in = binding.resource in Kinds(*rules.additional_kinds)
        if binding.is_workload and (why := overlap.obstacle(binding, self._facts, opted_in=opted_in)):
            if is_blocked and decision.targets != {}:
                return plain
            return plain._replace(warning=(NOT_SURGED, f"It is moved at once, as Karmada would move it: {why}."))
        if not risk.takes_ready(binding, goal, self._decider):
            return plain
        found = self._decider.assess(records.without(binding))
        intent = Intent(
            cause=records.SAFE_MOVES,
            message=(found if found.decides else need.Need.UNSUITED).value,
            max_surge=rules.max_surge,
            deadline_seconds=float(rules.deadline),
            fresh=binding.is_fresh,
        )
        return self._follow(origins.begin(binding, intent, goal, self._now, self._clusters), decision)

    async def attend(self) -> Step:
        binding = self._binding
        move, request = records.under_way(binding), records.request(binding)
        if not self._clusters:
            # The control plane is being restored. It has not lost its members.
            return Step(Decision(binding, (), None), None)
        if request:
            return await self._answer(request, move)
        if move:
            return await self._continue(move)
        if (record := records.of(binding)) or records.MOVE not in binding.annotations:
            return steps.annotate(binding, record if record and record.goal is None else None)
        return await self._begin_again()

    async def _begin_again(self) -> Step:
        """The targets may hold a surge that is not ready, which a plain decision would take for a scale-down."""
        binding = self._binding
        intent = Intent(
            cause=records.SAFE_MOVES,
            message=f"its annotation {records.MOVE} could not be read",
            max_surge=records.DEFAULT_SURGE,
            deadline_seconds=records.DEFAULT_DEADLINE,
        )
        if binding.is_workload and overlap.obstacle(binding, self._facts, opted_in=True):
            return steps.annotate(binding, None)
        move = replace(
            origins.begin(binding, intent, {}, self._now, self._clusters), proven=origins.ready(binding, self._clusters)
        )
        step = await self._decide_again(move, move.proven)
        return step._replace(warning=("MoveUnreadable", f"The annotation {records.MOVE} could not be read"))

    async def _answer(self, request: Request, earlier: Move | None) -> Step:
        binding, intent = self._binding, request.intent
        if earlier:
            move = replace(earlier, state="Moving", intent=intent, since=self._now, why="", tried=())
            return await self._decide_again(move, records.relied_on(binding, move))
        decision = await decide_for(intent, binding, self._decider, self._decide, opted_in=request.opted_in)
        goal = decision.targets or {}
        move = origins.begin(binding, intent, goal, self._now, self._clusters)
        why = overlap.obstacle(binding, self._facts, opted_in=request.opted_in) if binding.is_workload else None
        stops_first = intent.cause == records.DRAIN and not overlap.obstacle_to_any_move(binding)
        if decision.failure or (why and not stops_first):
            reason = decision.failure.message if decision.failure else why
            return steps.annotate(binding, steps.declined(move, reason or ""))
        if goal == binding.targets and decision.term in (None, binding.observed_term):
            return steps.annotate(binding, None)
        if why:
            stepper = Stepper(self._decider, binding, self._now, decision, is_new=True)
            step = stepper.at_once(replace(move, goal=dict(goal), term=decision.term), stop_first=True)
            return step._replace(warning=(NOT_SURGED, f"It is stopped before it starts elsewhere: {why}."))
        return self._follow(move, decision)

    async def _continue(self, move: Move) -> Step:
        binding, goal = self._binding, move.goal or {}
        evicted = [name for name in goal if name in binding.evicting or name in move.proven.keys() - binding.targets]
        is_short = bool(evicted) or any(name not in self._clusters or self._clusters[name].terminating for name in goal)
        is_edited = applied.differs(replace(binding, observed_term=move.term or binding.observed_term))
        if is_edited or binding.is_fresh:
            intent = replace(
                move.intent, fresh=binding.is_fresh or (move.intent.fresh and not is_edited), avoid=(), targets=None
            )
            return await self._decide_again(
                replace(move, intent=intent), records.relied_on(binding, move), is_wanted_anew=True
            )
        # A taint keeps a cluster out for as long as it should. The task of an application's failure may end at once.
        failed = [
            name for name in evicted if name in self._clusters and not destinations.unfit(self._clusters[name], binding)
        ]
        move = replace(move, intent=replace(move.intent, avoid=tuple(sorted({*move.intent.avoid, *failed}))))
        is_changed = is_short or binding.replicas != move.replicas
        if move.state == "GivenUp":
            return await self._go_on_returning(move, is_changed=is_changed, is_short=is_short)
        if is_changed or move.state == "Blocked":
            return await self._decide_again(move, records.relied_on(binding, move))
        if binding.targets == goal:
            return Stepper(self._decider, binding, self._now, None).at_once(move)
        if self._would_lose(move):
            return await self._decide_again(move, records.relied_on(binding, move))
        at = surge.position(binding, move, goal, self._clusters) if binding.is_counted else None
        if at and not at.has_progressed and progress.seconds_left(binding, move, self._now) <= 0:
            return self._give_up(move, progress.overdue(binding, move), None)
        in_term = replace(binding, observed_term=move.term or binding.observed_term)
        wants_room = bool(at and at.allowed and at.open)
        checked = await self._decide(in_term, restriction=Restriction({}, goal), with_capacity=wants_room)
        if not destinations.still_suit(binding, move, checked):
            return await self._decide_again(move, records.relied_on(binding, move))
        if not wants_room and at and at != surge.position(binding, move, goal, self._clusters):
            return await self._continue(move)  # A cluster changed while a plugin was asked.
        return Stepper(self._decider, binding, self._now, checked).step(move)

    def _would_lose(self, move: Move) -> bool:
        """A volume may have been added since it began, or leave to lose one withdrawn."""
        binding, cause = self._binding, steps.cause_of(move.intent)
        if not (cause.by or self._decider.holds):
            return False
        origin = replace(binding, targets={name: n for name, n in move.origin.items() if name in binding.targets})
        return bool(threats.refused(self._decider.check.threats(origin, move.goal or {}, cause)))

    async def _go_on_returning(self, move: Move, *, is_changed: bool, is_short: bool) -> Step:
        binding = self._binding
        if not is_changed and not (steps.holds(move) and need.follows_fleet(binding)):
            return Stepper(self._decider, binding, self._now, None).step(move)
        if not steps.holds(move):
            decision = await self._decide(
                replace(binding, targets=records.relied_on(binding, move)), with_capacity=True
            )
            goal = self._way_back(move) if decision.failure else dict(decision.targets or {})
            after = replace(move, goal=goal, replicas=binding.replicas, term=decision.term)
            return Stepper(self._decider, binding, self._now, decision, is_new=True).step(after)
        held = self._way_back(move)
        decision = await decide_for(move.intent, replace(binding, targets=held), self._decider, self._decide)
        destinations_now = surplus(decision.targets or {}, held).keys()
        if not is_short and (decision.failure or (destinations_now and destinations_now <= set(move.tried))):
            after = replace(move, goal=self._way_back(move, grows=True), replicas=binding.replicas)
            return Stepper(self._decider, binding, self._now, None).step(after)
        return self._follow(move, decision)

    async def _decide_again(self, move: Move, held: Mapping[str, int], *, is_wanted_anew: bool = False) -> Step:
        decision = await decide_for(move.intent, replace(self._binding, targets=held), self._decider, self._decide)
        return self._follow(
            replace(move, since=self._now) if is_wanted_anew and not decision.failure else move, decision
        )

    def _follow(self, move: Move, decision: Decision) -> Step:
        """Make the decision's targets the goal."""
        binding, failure = self._binding, decision.failure
        if failure and failure.is_fault and move.state == "Moving" and move.goal:
            return Step.of(Decision(binding, decision.attempts, None, failure))._replace(move=move)
        if failure and move.intent.was_asked:
            return self._give_up(move, move.why if move.state == "GivenUp" else failure.message, decision)
        stepper = Stepper(self._decider, binding, self._now, decision, is_new=True)
        move = replace(move, replicas=binding.replicas, tried=())
        if failure:
            since = move.since if move.state == "Blocked" else self._now
            why = (
                failure.message if failure.reason == threats.WOULD_LOSE else f"it fits nowhere else ({failure.reason})"
            )
            return stepper.step(
                replace(move, state="Blocked", goal=self._way_back(move), term=None, since=since, why=why)
            )
        since = move.since if move.state == "Moving" else self._now
        goal = dict(decision.targets or {})
        move = replace(move, state="Moving", goal=goal, term=decision.term, since=since, why="")
        is_beginning = not records.under_way(binding)
        return (
            stepper.at_once(move)
            if is_beginning and not risk.takes_ready(binding, goal, self._decider)
            else stepper.step(move)
        )

    def _give_up(self, move: Move, why: str, failed: Decision | None) -> Step:
        binding = self._binding
        after = replace(move, state="GivenUp", term=None, replicas=binding.replicas, why=why)
        if move.state != "GivenUp":
            after = replace(after, since=self._now, tried=tuple(surplus(move.goal or {}, move.origin)))
        after = replace(after, goal=self._way_back(move, grows=steps.holds(move)))
        return Stepper(self._decider, binding, self._now, failed, is_new=failed is not None).step(after)

    def _way_back(self, move: Move, *, grows: bool = False) -> dict[str, int]:
        return origins.way_back(self._binding, move, self._clusters, grows=grows)
