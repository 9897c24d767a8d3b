"""Async hooks in a decision that never awaits.

When a decision meets an async hook that has not answered yet, it stops with `Pending`. Its caller awaits the question
and decides again from the start, on the fleet as it is by then, and this time the hook's answer is at hand. So the run
that counts has no await in it: nothing can change between reading capacity and claiming it.
"""

import contextlib
import dataclasses
import functools
import pickle
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from moorage.api.resources import Component, demand
from moorage.framework import outcomes, results
from moorage.framework.bounds import UNLIMITED, CheckedBounds
from moorage.framework.candidates import Candidates
from moorage.framework.cycle import BY_CAPACITY, Cycle, column
from moorage.framework.hooks import Hook, Pending
from moorage.framework.run import Notice, Run
from moorage.state.arrays import Ints
from moorage.state.fleet import Fleet

MOST_ASKS = 4


@dataclasses.dataclass(slots=True)
class _Answer:
    asks: int
    cycle: Cycle
    """Of the run that asked, which went no further."""
    serial: int
    """The ledger's, when the hook was asked."""
    by_summary: Ints | None
    value: Any = None
    error: outcomes.SchedulingError | None = None
    free: Ints | None = None
    """None if nothing had read it."""
    written: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    deleted: frozenset[str] = frozenset()
    """With `written`, what the hook did to its `cycle.state`."""
    notes: list[str] = dataclasses.field(default_factory=list)
    notices: list[Notice] = dataclasses.field(default_factory=list)


class Answers(dict[Hashable, Any]):
    """What async hooks have answered for one decision: by affinity term, but the members' estimators for all terms."""

    failed: Sequence[Any] = ()
    """The attempts at the terms that failed before a pause, which are not tried again."""

    def __init__(self) -> None:
        self.worked_out: dict[Hashable, Any] = {}

    @functools.cached_property
    def of_second_try(self) -> "Answers":
        """For the same binding under other rules. What the members' estimators have said holds under any."""
        other = Answers()
        other.update((key, rounds) for key, rounds in self.items() if isinstance(key, Hook))
        return other


class _Outdated(Exception):
    """The answer does not hold for the fleet as it is now."""


class _Question:
    paces_itself = False

    def __init__(self, hook: Hook, run: Run, cycle: Cycle, call: Callable[[], Awaitable[Any]], asks: int) -> None:
        self.plugin_name = hook.plugin_name
        self._hook, self._run, self._cycle, self._call, self._asks = hook, run, cycle, call, asks

    async def ask(self) -> None:
        hook, run, cycle = self._hook, self._run, self._cycle
        by_summary = _by_summary(cycle) if hook.point == "assign" else None
        answer = _Answer(self._asks, cycle, cycle.fleet.capacity.ledger.serial, by_summary)
        state, notes, notices = cycle.state(hook.plugin), len(run.trace.notes), len(run.trace.notices)
        before = {key: (value, _fingerprint(value)) for key, value in state.items()}
        run.is_estimating = hook.point == "estimate"
        try:
            value = await self._call()
            # By name, since the fleet's rows may have moved by the time it is used.
            answer.value = value.names if isinstance(value, Candidates) else value
        except outcomes.SchedulingError as error:
            answer.error = error
        except Pending as first:
            # The hook read capacity, which another async hook has to tell.
            await first.question.ask()
            return
        answer.written = {
            key: value
            for key, value in state.items()
            if key not in before or before[key][0] is not value or before[key][1] != _fingerprint(value)
        }
        answer.free, answer.deleted = run.free, frozenset(before.keys() - state.keys())
        answer.notes, answer.notices = run.trace.notes[notes:], run.trace.notices[notices:]
        run.answers[_key(hook, run, cycle)] = answer


def recall(hook: Hook, run: Run, cycle: Cycle, call: Callable[[], Awaitable[Any]], selected: Candidates | None) -> Any:
    """The hook's checked result for this cycle's fleet. Raises `Pending` if `call` has to be awaited first."""
    answer: _Answer | None = run.answers.get(_key(hook, run, cycle))
    if answer is None:
        raise Pending(_Question(hook, run, cycle, call, 1))
    if answer.error:
        raise answer.error
    try:
        # What the hook keeps in its state may go by row, and we cannot move that along with the clusters.
        if answer.written and answer.cycle.fleet.names != cycle.fleet.names:
            raise _Outdated
        value = _brought_up_to_date(answer, hook.point, cycle, selected)
    except _Outdated:
        if answer.asks >= MOST_ASKS:
            raise kept_changing(hook) from None
        raise Pending(_Question(hook, run, cycle, call, answer.asks + 1)) from None
    state = cycle.state(hook.plugin)
    state.update(answer.written)
    for key in answer.deleted:
        state.pop(key, None)
    run.trace.notes += answer.notes
    run.trace.notices += answer.notices
    return value


def kept_changing(hook: Hook) -> outcomes.PluginFault:
    return outcomes.PluginFault(f"the clusters kept changing while {hook.plugin_name} was asked")


def _key(hook: Hook, run: Run, cycle: Cycle) -> Hashable:
    """A choice of clusters or counts holds only for the capacity that was supposed."""
    return id(cycle.term), hook, (run.supposing, run.growing) if hook.point in ("select", "assign") else None


def _brought_up_to_date(answer: _Answer, point: str, cycle: Cycle, selected: Candidates | None) -> Any:
    value = answer.value
    if point in ("preFilter", "preScore", "postFilter") or (value is None and point in ("select", "assign")):
        return value
    earlier = earlier_rows(answer.cycle.fleet, cycle.fleet)
    if selected is not None:
        _require_room(answer, cycle, earlier, column(cycle.fleet, value))
        try:
            return results.assignment(cycle, value, selected)
        except outcomes.InvalidHookResult:
            raise _Outdated from None
    # The division minds capacity under the other strategies, whatever a filter or a selection has let through.
    chose_by_room = answer.free is not None and cycle.placement.strategy not in BY_CAPACITY
    whole = 1 if cycle.counts_sets else cycle.binding.replicas
    if point == "select":
        chosen = Candidates(cycle, ranked=cycle.feasible).named(value)
        if len(chosen) != len(value):
            raise _Outdated
        if chose_by_room:
            _require_room(answer, cycle, earlier, chosen.mask * whole)
        return chosen
    if (cycle.feasible & ~(answer.cycle.feasible[earlier] & (earlier >= 0))).any():
        raise _Outdated
    if point == "filter":
        if chose_by_room:
            _require_room(answer, cycle, earlier, cycle.feasible * whole)
        return [
            each.at(earlier) if isinstance(each, CheckedBounds) else each._replace(clusters=each.clusters[earlier])
            for each in value
        ]
    if point == "estimate" and value:
        ceiling = value.ceiling[earlier] if isinstance(value.ceiling, np.ndarray) else value.ceiling
        return value._replace(replicas=less_assumed(value.replicas[earlier], cycle, answer.serial), ceiling=ceiling)
    return None if value is None else value[earlier]


def _require_room(answer: _Answer, cycle: Cycle, earlier: Ints, counts: Ints) -> None:
    """The answer is outdated if a cluster had room for its count when the hook was asked, and has none now."""
    added = counts - cycle.held
    for then, now in ((answer.by_summary, _by_summary), (answer.free, lambda cycle: cycle.free)):
        if then is not None and ((added <= then[earlier]) & (added > now(cycle))).any():
            raise _Outdated


def _by_summary(cycle: Cycle) -> Ints:
    return cycle.fleet.capacity.replicas(cycle.binding.requirements, models=False)


def _fingerprint(value: object) -> bytes | None:
    """Shows a change in place. Only objects such as locks and open connections have none."""
    with contextlib.suppress(Exception):
        return pickle.dumps(value)
    return None


def earlier_rows(earlier: Fleet, fleet: Fleet) -> Ints:
    """For each row, that of the same cluster in the earlier fleet, or -1."""
    if earlier.names is fleet.names:
        return np.arange(len(fleet))
    return np.array([earlier.rows.get(name, -1) for name in fleet.names], np.int64)


def less_assumed(replicas: Ints, cycle: Cycle, serial: int) -> Ints:
    """Take from an estimate what was placed after it was asked for."""
    since: dict[str, list[Component]] = {}
    rows = cycle.fleet.rows
    for cluster, workload in cycle.fleet.capacity.ledger.assumed_since(serial):
        if cluster in rows and replicas[rows[cluster]] > 0:
            since.setdefault(cluster, []).extend(workload.components)
    return less(replicas, cycle, {name: demand(each) for name, each in since.items()}) if since else replicas


def less(replicas: Ints, cycle: Cycle, taken: Mapping[str, Mapping[str, int]]) -> Ints:
    """Lowers an estimate, in place, by the replicas that these amounts in each cluster displace."""
    binding = cycle.binding
    needs = demand(binding.components if cycle.counts_sets else [Component("", 1, binding.requirements)])
    if len(needs) > 1:
        # Pod slots seldom bound an answer, and ClusterCapacity counts them exactly.
        del needs["pods"]
    for cluster, amounts in taken.items():
        row = cycle.fleet.rows.get(cluster)
        if row is not None and 0 < replicas[row] < UNLIMITED:
            displaced = max((-(-amounts.get(name, 0) // amount) for name, amount in needs.items()), default=0)
            replicas[row] = max(0, int(replicas[row]) - displaced)
    return replicas
