"""Keeps the moves under way going and in view: when each is looked at next, its Events, and the metrics."""

import functools
from collections.abc import Callable

import structlog

from moorage.api import history
from moorage.api import move as records
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.move import Move
from moorage.decision.decider import Decider
from moorage.moves import progress
from moorage.moves.steps import Step
from moorage.scheduler.events import BindingEvents
from moorage.scheduler.metrics import MOVE_STATES, SchedulerMetrics
from moorage.state.store import is_heartbeat

# A member's report wakes a move at once. Room, quota and the other bindings are looked at this often.
_LOOK_SECONDS, _LOOK_WHEN_OVERDUE = 5.0, 1.0
# One that waits only for reports is looked at for what was overlooked.
_LOOK_WHILE_STARTING = 300.0

_log = structlog.get_logger()


class Moves:
    def __init__(
        self, decider: Decider, events: BindingEvents, metrics: SchedulerMetrics, wake: Callable[[Key], None]
    ) -> None:
        self._stored, self._events, self._metrics, self._clock = decider.bindings.stored, events, metrics, decider.clock
        self._moving, self._wake = set[Key](), wake
        for state in MOVE_STATES:
            metrics.moves.labels(state).set_function(functools.partial(self._count, state))
        metrics.stalled_moves.set_function(self._count_stalled)

    def next_look(self, binding: Binding) -> float | None:
        """After each pass: in how many seconds its move needs another, if it does."""
        if binding.deleting or (move := records.under_way(binding)) is None:
            self.forget(binding.key)
            return None
        self._moving.add(binding.key)
        if move.state != "Moving":
            return None if binding.targets == move.goal else _LOOK_SECONDS
        left = progress.seconds_left(binding, move, self._clock.date()) if binding.is_workload else _LOOK_SECONDS
        look = _LOOK_SECONDS if move.why or not progress.starting(binding, move) else _LOOK_WHILE_STARTING
        return min(look, max(_LOOK_WHEN_OVERDUE, left))

    def cluster_changed(self, old: Cluster | None, new: Cluster | None) -> None:
        if old and self._moving and (new is None or not is_heartbeat(old, new)):
            for key in self._moving:
                if (binding := self._stored.get(key)) and old.name in binding.targets:
                    self._wake(key)

    def forget(self, key: Key) -> None:
        self._moving.discard(key)

    def stepped(self, before: Binding, after: Binding, step: Step) -> None:
        """Tell what a stored step has changed."""
        if step.warning:
            self._tell(after, *step.warning, warning=True)
        old, new = records.under_way(before), step.move
        if new is None or (old is None and new == records.of(before)):
            return
        cause, has_ended = new.intent.cause, records.under_way(after) is None
        is_turn = old is None or old.state != new.state
        if new.state != "Moving":
            if is_turn:
                self._metrics.move_ends(cause, _state(new)).inc()
                self._tell(after, f"Move{new.state}", f"It {progress.describe(after, new)}", warning=True)
            return
        if is_turn or (old and old.goal != new.goal):
            route = f"from {history.counts(new.origin)} to {history.counts(new.goal or {})}"
            self._tell(after, "MoveStarted", f"Moving {route} for {cause}: {new.intent.message}")
        if has_ended:
            self._metrics.move_ends(cause, "finished").inc()
            self._tell(after, "MoveFinished", f"Moved to {history.counts(after.targets)}")
        elif new.why and new.why != (old and old.why):
            self._tell(after, "MoveWaiting", f"The move waits, as {new.why}", warning=after.is_workload)

    def _tell(self, binding: Binding, reason: str, message: str, *, warning: bool = False) -> None:
        (_log.warning if warning else _log.info)(message, binding=str(binding.key))
        self._events.tell(binding, reason, message, warning=warning)

    def _under_way(self) -> dict[Key, tuple[Binding, Move]]:
        bindings = filter(None, map(self._stored.get, list(self._moving)))
        return {each.key: (each, move) for each in bindings if not each.deleting and (move := records.under_way(each))}

    def _count(self, state: str) -> int:
        return sum(_state(move) == state for _, move in self._under_way().values())

    def _count_stalled(self) -> int:
        return sum(progress.is_stalled(*each, self._clock.date()) for each in self._under_way().values())


def _state(move: Move) -> str:
    return {"Moving": "waiting" if move.why else "moving", "Blocked": "blocked", "GivenUp": "given_up"}[move.state]
