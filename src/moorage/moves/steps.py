"""From a move with a goal to its next write."""

import dataclasses
import datetime
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec

from moorage.api import applied, reports
from moorage.api import move as records
from moorage.api.binding import Binding
from moorage.api.move import Intent, Move
from moorage.decision.decide import Decision, MoveWrite
from moorage.decision.decider import Decider
from moorage.decision.patches import Report, stopping_task
from moorage.framework.bounds import UNLIMITED
from moorage.framework.failures import Failure
from moorage.framework.outcomes import SchedulingError
from moorage.moves import companions, cron_jobs, surge
from moorage.safety.check import Cause
from moorage.state.division import surplus

GIVEN_UP = "MoveGivenUp"


class Step(NamedTuple):
    """What one pass over a binding writes."""

    decision: Decision
    """To commit. Its targets are those of this step."""
    report: Report | None
    """None if the status is for the next pass to write."""
    decided: Decision | None = None
    """The decision that set a goal, or failed to, in this pass."""
    move: Move | None = None
    """As this step leaves it, even if the step ends it."""
    warning: tuple[str, str] | None = None
    """The reason and message of an Event."""
    instead: Callable[[Failure], "Step | None"] = lambda _refusal: None
    """What to write if this is refused."""

    @classmethod
    def of(cls, decision: Decision) -> "Step":
        return cls(decision, Report.of(decision), decision)

    def after_claim(self, refusal: Failure | None) -> "Step":
        """A claim that was refused is a failed write: it waits for nothing that the clusters could bring."""
        return Step.of(Decision(self.decision.binding, (), None, refusal)) if refusal else self


def annotate(binding: Binding, move: Move | None, report: Report | None = None) -> Step:
    """Store the move, or remove it, and answer any request. Nothing else changes."""
    write = MoveWrite(_annotations(move), applies_placement=False)
    return Step(Decision(binding, (), binding.targets, move=write), report, move=move)


def holds(move: Move) -> bool:
    """Whether the move has to stay after it was given up, since a decision would take the origin away."""
    return not move.intent.was_asked and not move.intent.fresh


def cause_of(intent: Intent) -> Cause:
    """Of a move that is under way."""
    return Cause(intent.cause if intent.was_asked else "", opted_in=True)


@dataclasses.dataclass(frozen=True)
class Stepper:
    decider: Decider
    binding: Binding
    now: datetime.datetime
    decision: Decision | None
    """Gives the capacity, and the cycle for the hooks around a write. The way back needs neither."""
    is_new: bool = False
    """The decision was made in this pass, and not only checked."""

    def at_once(self, move: Move, *, stop_first: bool = False) -> Step:
        move = self._keeping_data(move)
        goal = move.goal or {}
        left = [name for name in self.binding.targets if stop_first and name not in goal]
        return self._write(move, goal, tuple(stopping_task(name, move.intent.cause) for name in left))

    def step(self, move: Move, most: int = UNLIMITED, refusal: str = "") -> Step:
        move = self._keeping_data(move)
        binding, goal = self.binding, move.goal or {}
        if not binding.is_workload:
            return self._step_of_object(move, goal)
        if not binding.is_counted:
            return self.at_once(move)
        at = surge.position(binding, move, goal, self.decider.clusters.clusters)
        room, obstacles = self._room(at)
        added = surge.add(at, room, most)
        targets = {name: at.targets.get(name, 0) + added.get(name, 0) for name in sorted({*at.targets, *goal})}
        targets = (
            {name: count for name, count in targets.items() if count or goal.get(name) == 0}
            if surplus(targets, goal)
            else dict(goal)
        )
        was_idle = not surplus(binding.targets, move.proven)
        why = refusal or ("" if any(added.values()) else "; ".join(obstacles[:3]))
        if binding.dispatch_suspended:
            why = "its dispatching is suspended"
        after = msgspec.structs.replace(
            move,
            proven={name: at.proven.get(name, 0) for name in targets},
            stale=dict(at.stale),
            since=self.now if at.has_progressed or (was_idle and any(added.values())) else move.since,
            why=why if move.state == "Moving" else move.why,
        )
        return self._write(after, targets)._replace(instead=functools.partial(self._less, move, sum(added.values())))

    def _keeping_data(self, move: Move) -> Move:
        """Not every goal is a decision's. On the way back, the copy that was being started may have data by now."""
        check, cause, goal = self.decider.check, cause_of(move.intent), move.goal or {}
        left = check.present(self.binding).keys() - goal.keys()
        if left and (cause.by or self.decider.holds) and check.keeps_data(self.binding, cause):
            return msgspec.structs.replace(move, goal=goal | dict.fromkeys(sorted(left), 0))
        return move

    def _step_of_object(self, move: Move, goal: Mapping[str, int]) -> Step:
        leaving = sorted(self.binding.targets.keys() - goal.keys())
        if not cron_jobs.is_cron_job(self.binding):
            is_drain = move.intent.cause == records.DRAIN
            needed = companions.needed(self.binding, leaving, self.decider, any_policy=is_drain)
            why = f"workloads that may need it still run in {', '.join(needed)}" if needed else ""
            targets = dict.fromkeys(sorted({*goal, *needed}), 0)
        elif due := cron_jobs.due_in(self.binding, leaving, self.decider):
            # In its new clusters too, that run would happen twice.
            why, targets = f"a run is due in {', '.join(due)}", dict(self.binding.targets)
        else:
            why, targets = "", dict.fromkeys(sorted(goal), 0)
        after = msgspec.structs.replace(move, proven=targets, why=why if move.state == "Moving" else move.why)
        return self._write(after, targets)._replace(instead=functools.partial(self._less, move, 0))

    def _room(self, at: surge.Position) -> tuple[dict[str, int], list[str]]:
        """What each open destination can take now, and why not if it is nothing."""
        room, obstacles, outdated = {}, [], reports.outdated(self.binding)
        cycle = self.decision.attempts[-1].cycle if self.decision and not self.decision.failure else None
        for name in at.open if at.allowed else ():
            cluster, room[name] = self.decider.clusters.clusters.get(name), 0
            if cluster is None or not reports.is_up(cluster):
                obstacles.append(f"{name} is not ready")
            elif name in outdated:
                obstacles.append(f"{name} still reports replicas from before the move")
            elif cycle is None or not cycle.minds_capacity:
                room[name] = UNLIMITED  # The cluster may grow for pods that wait, and their readiness is the proof.
            else:
                try:
                    owed = at.targets.get(name, 0) - self.binding.targets.get(name, 0)
                    room[name] = max(0, int((cycle.free + cycle.obtainable)[cycle.fleet.rows[name]]) - max(0, owed))
                    if not room[name]:
                        obstacles.append(f"{name} has no room for the surge: short of {cycle.limit(cluster).resource}")
                except SchedulingError as error:
                    obstacles.append(f"the capacity of {name} is unknown: {error}")
        return dict.fromkeys(at.open, 0) | room, obstacles

    def _less(self, move: Move, surged: int, refusal: Failure) -> Step | None:
        if refusal.reason == "QuotaExceeded" and surged:
            return self.step(move, surged // 2, "" if surged > 1 else f"no quota for the surge: {refusal.message}")
        if refusal.reason not in ("QuotaExceeded", "Unschedulable"):
            return None
        if stored := records.under_way(self.binding):
            waiting = msgspec.structs.replace(stored, why=refusal.message) if stored.state == "Moving" else stored
            return annotate(self.binding, waiting, Report(refusal) if self.is_new else None)
        return annotate(self.binding, declined(move, refusal.message)) if move.intent.was_asked else None

    def _write(self, move: Move, targets: Mapping[str, int], tasks: tuple[Mapping[str, Any], ...] = ()) -> Step:
        binding, decision = self.binding, self.decision
        failure, has_arrived = decision.failure if decision else None, targets == move.goal
        move = msgspec.structs.replace(move, targets=dict(targets))
        kept: Move | None = move
        if has_arrived and move.state == "GivenUp" and not holds(move):
            kept = move = declined(move, move.why)
        elif (has_arrived and move.state == "Moving" and move.term in (None, binding.observed_term)) or (
            move.state != "Moving" and not targets
        ):
            # The status gets the new affinity term only on arrival, and the move lasts until it has it.
            kept = None
        if move.state == "GivenUp" and holds(move) and not failure:
            failure = Failure(GIVEN_UP, f"The move to {', '.join(move.tried)} was given up: {move.why}")

        applies = self.is_new and decision is not None and not decision.failure
        is_change = targets != binding.targets or (applies and applied.differs(binding))
        attempts = decision.attempts if decision and is_change and not decision.failure else ()
        write = MoveWrite(
            {**(decision.annotations if decision and applies else {}), **_annotations(kept)}, tasks, applies, move.goal
        )
        committed = Decision(binding, attempts, targets, components=self.decider.target_components(binding), move=write)
        # Each stamp could end a WorkloadRebalancer's request that is on its way, so the steps between make none.
        stamp = (applies and (is_change or binding.is_fresh)) or (has_arrived and is_change)
        report = Report(failure, move.term if has_arrived else None, stamp)
        if failure and move.state == "GivenUp" and not holds(move):
            return Step(committed, None if has_arrived else Report(), decision, move)
        return Step(committed, report, decision if self.is_new else None, move)


def declined(move: Move, why: str) -> Move:
    """What is left of a move that has not happened."""
    return Move(
        api_version=move.api_version, state="GivenUp", intent=move.intent, since=move.since, why=why, tried=move.tried
    )


def _annotations(move: Move | None) -> dict[str, str | None]:
    return {records.MOVE: move.encode() if move else None, records.REQUEST: None}
