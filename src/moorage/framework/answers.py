"""Async hooks in a decision that never awaits.

When a decision meets an async hook that has not answered yet, it stops with `Pending`. Its caller awaits the question
and decides again from the start, on the fleet as it is by then, and this time the hook's answer is at hand. So the run
that counts has no await in it: nothing can change between reading capacity and claiming it.
"""

import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np

from moorage.api.resources import Component
from moorage.fleet import room
from moorage.fleet.arrays import Ints, Mask
from moorage.fleet.fleet import Fleet
from moorage.framework import outcomes
from moorage.framework.candidates import Candidates
from moorage.framework.cycle import UNLIMITED, Cycle, Notice
from moorage.framework.hooks import Hook

_MOST_ASKS = 4


@dataclasses.dataclass(slots=True)
class _Answer:
    value: Any
    error: outcomes.SchedulingError | None
    fleet: Fleet
    asked: Mask
    assumptions_made: int
    state: dict[str, Any]
    notes: list[str]
    notices: list[Notice]
    asks: int


class _Outdated(Exception):
    """The answer does not cover the clusters that matter now."""


class Question:
    """An async hook's call that a decision waits for."""

    def __init__(self, hook: Hook, cycle: Cycle, call: Callable[[], Awaitable[Any]], asks: int) -> None:
        self.plugin_name = hook.plugin_name
        self._hook, self._cycle, self._call, self._asks = hook, cycle, call, asks

    async def ask(self) -> None:
        hook, cycle, trace = self._hook, self._cycle, self._cycle._trace
        assumptions_made, notes, notices = cycle.fleet._rooms.serial, len(trace.notes), len(trace.notices)
        value, error = None, None
        try:
            value = await self._call()
        except outcomes.SchedulingError as raised:
            error = raised
        except Pending as first:
            # The hook read capacity, which another async hook has to tell.
            await first.question.ask()
            return
        cycle._answers._given[id(cycle.term), hook] = _Answer(
            value,
            error,
            cycle.fleet,
            cycle.feasible,
            assumptions_made,
            cycle.state(hook.plugin),
            trace.notes[notes:],
            trace.notices[notices:],
            self._asks,
        )


class Pending(BaseException):
    """Not an `Exception`, so that it passes through a plugin that reads `cycle.free` inside a `try`."""

    def __init__(self, question: Question) -> None:
        self.question = question


class Answers:
    """What async hooks have answered for one decision."""

    def __init__(self) -> None:
        self._given: dict[tuple[int, Hook], _Answer] = {}

    def recall(self, hook: Hook, cycle: Cycle, call: Callable[[], Awaitable[Any]], selected: Candidates | None) -> Any:
        """The hook's checked result for this cycle's fleet. Raises `Pending` if `call` has to be awaited first."""
        answer = self._given.get((id(cycle.term), hook))
        if answer is None:
            raise Pending(Question(hook, cycle, call, 1))
        if answer.error:
            raise answer.error
        try:
            value = _brought_up_to_date(answer, hook, cycle, selected)
        except _Outdated:
            if answer.asks >= _MOST_ASKS:
                raise outcomes.PluginFault(f"the clusters kept changing while {hook.plugin_name} was asked") from None
            raise Pending(Question(hook, cycle, call, answer.asks + 1)) from None
        cycle._states[id(hook.plugin)] = dict(answer.state)
        cycle._trace.notes += answer.notes
        cycle._trace.notices += answer.notices
        return value


def _brought_up_to_date(answer: _Answer, hook: Hook, cycle: Cycle, selected: Candidates | None) -> Any:
    value, fleet = answer.value, cycle.fleet
    if hook.point in ("preFilter", "preScore"):
        return value
    if hook.point == "select":
        if value is None:
            return None
        chosen = Candidates(cycle, ranked=cycle.feasible).named(value)
        if len(chosen) != len(value):
            raise _Outdated
        return chosen
    if hook.point == "assign":
        if value and selected is not None and len(selected.named(value)) != len(value):
            raise _Outdated
        return value
    earlier = _earlier_rows(answer.fleet, fleet)
    if (cycle.feasible & ~(answer.asked[earlier] & (earlier >= 0))).any():
        raise _Outdated
    if value is None:
        return None
    if hook.point == "filter":
        return [refusal._replace(clusters=refusal.clusters[earlier]) for refusal in value]
    if hook.point == "estimate":
        return value._replace(replicas=_less_assumed(value.replicas[earlier], cycle, answer.assumptions_made))
    return value[earlier]


def _earlier_rows(earlier: Fleet, fleet: Fleet) -> Ints:
    """For each row, that of the same cluster in the earlier fleet, or -1."""
    if earlier is fleet:
        return np.arange(len(fleet))
    return np.array([earlier.rows.get(name, -1) for name in fleet.names], np.int64)


def _less_assumed(replicas: Ints, cycle: Cycle, assumptions_made: int) -> Ints:
    """Take from an estimate what was placed after it was asked for."""
    since: dict[str, list[Component]] = {}
    for cluster, workload in cycle.fleet._rooms.assumed_since(assumptions_made):
        since.setdefault(cluster, []).extend(workload.components)
    binding = cycle.binding
    needs = room.demand(binding.components if cycle.counts_sets else [Component("", 1, binding.requirements)])
    if len(needs) > 1:
        # Pod slots seldom bound an answer, and ClusterCapacity counts them exactly.
        del needs["pods"]
    for cluster, components in since.items():
        row = cycle.fleet.rows.get(cluster)
        if row is not None and 0 < replicas[row] < UNLIMITED:
            taken = room.demand(components)
            displaced = max((-(-taken.get(name, 0) // amount) for name, amount in needs.items()), default=0)
            replicas[row] = max(0, int(replicas[row]) - displaced)
    return replicas
