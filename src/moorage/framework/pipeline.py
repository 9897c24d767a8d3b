"""One try at placing a binding: filter, score, select and assign, through a profile's plugins."""

import collections
import dataclasses
import functools
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from moorage.api.binding import Binding
from moorage.api.placement import AffinityTerm, Placement
from moorage.fleet import arrays
from moorage.fleet.arrays import Ints, Mask
from moorage.fleet.fleet import Fleet
from moorage.framework import calls, metrics, outcomes, results
from moorage.framework.answers import Answers
from moorage.framework.candidates import Candidates
from moorage.framework.cycle import UNLIMITED, Cycle, Scores, Trace
from moorage.framework.hooks import Hook

_MOST_REASONS = 20


class Failure(NamedTuple):
    """The reason and message of a False `Scheduled` condition."""

    reason: str
    message: str
    is_fault: bool = False
    """Something is broken, as opposed to the binding not fitting."""

    @classmethod
    def of(cls, error: outcomes.SchedulingError) -> "Failure":
        return cls(error.reason, str(error), isinstance(error, outcomes.PluginFault))


@dataclasses.dataclass(slots=True)
class Attempt:
    """A finished cycle: either `targets` or `failure` is set."""

    cycle: Cycle
    trace: Trace
    selected: Candidates | None = None
    targets: Mapping[str, int] | None = None
    failure: Failure | None = None


def first_refusals(cycle: Cycle) -> Iterator[tuple[str, outcomes.Refusal, Mask]]:
    """Each refusal with its plugin and the clusters that no earlier one had dropped."""
    left = cycle.fleet.where(lambda cluster: not cluster.terminating) & ~cycle.feasible
    for plugin, refusal in cycle._trace.refusals:
        dropped = left & refusal.clusters
        if dropped.any():
            left = left & ~dropped
            yield plugin, refusal, dropped


class Pipeline:
    def __init__(
        self,
        hooks: Mapping[str, Sequence[Hook]],
        *,
        gates: frozenset[str],
        propagate_empty_workloads: bool,
        timings: metrics.FrameworkMetrics | None,
    ) -> None:
        self._hooks, self._gates, self._timings = hooks, gates, timings
        self._propagate_empty_workloads = propagate_empty_workloads
        self._caller = calls.Caller(timings)
        self._normalizers = {
            hook: Hook.of(hook.plugin_name, "score", hook.plugin, "normalize")
            for hook in hooks["score"]
            if getattr(hook.plugin, "normalize", None)
        }

    def attempt(
        self,
        binding: Binding,
        placement: Placement,
        term: AffinityTerm | None,
        fleet: Fleet,
        answers: Answers,
        *,
        tracing: bool = False,
    ) -> Attempt:
        """Raises `Pending` when an async hook has to be asked first."""
        cycle = Cycle(
            binding,
            placement,
            term,
            fleet,
            gates=self._gates,
            estimate=self._estimate,
            answers=answers,
            tracing=tracing,
        )
        cycle._timed = self._timings is not None and self._timings.times_plugins_now()
        attempt = Attempt(cycle, cycle._trace)
        marks = [time.perf_counter()]
        try:
            self._filter(cycle)
            marks.append(time.perf_counter())
            self._score(cycle)
            marks.append(time.perf_counter())
            attempt.selected = self._select(cycle)
            marks.append(time.perf_counter())
            attempt.targets = self._assign(cycle, attempt.selected)
        except outcomes.SchedulingError as error:
            attempt.failure = Failure.of(error)
        marks.append(time.perf_counter())
        if self._timings:
            _observe(self._timings, marks, attempt.failure)
        if tracing:
            _estimate_for_the_record(cycle)
        return attempt

    def _skipped(self, point: str, cycle: Cycle) -> set[str]:
        """Run the hooks that precede a point; the names of the plugins that want to sit it out."""
        return {hook.plugin_name for hook in self._hooks[point] if self._caller.call(hook, cycle, results.skip)}

    def _filter(self, cycle: Cycle) -> None:
        skipped, call = self._skipped("preFilter", cycle), self._caller.call
        if (unreadable := _unreadable_clusters(cycle)) is not None:
            _drop(cycle, "Moorage", unreadable)
        for hook in self._hooks["filter"]:
            if not np.count_nonzero(cycle.feasible):
                break
            if hook.plugin_name not in skipped:
                for refusal in call(hook, cycle, results.refusals):
                    _drop(cycle, hook.plugin_name, refusal)
        if not np.count_nonzero(cycle.feasible):
            raise _nothing_fits(cycle)

    def _score(self, cycle: Cycle) -> None:
        skipped, total = self._skipped("preScore", cycle), None
        for hook in self._hooks["score"]:
            if hook.plugin_name in skipped:
                continue
            column = self._caller.call(hook, cycle, results.raw_scores)
            if column is None:
                cycle._trace.scores.append(Scores(hook.plugin_name, hook.weight, cycle._zeros))
                continue
            if normalizer := self._normalizers.get(hook):
                column = self._caller.call(normalizer, cycle, results.normalized, column[cycle.feasible])
            try:
                scores = results.final_scores(cycle, column)
            except outcomes.InvalidHookResult as error:
                raise self._caller.failure(hook, error) from None
            cycle._trace.scores.append(Scores(hook.plugin_name, hook.weight, scores))
            total = scores * hook.weight if total is None else total + scores * hook.weight
        cycle._score = None if total is None else arrays.read_only(total)

    def _estimate(self, cycle: Cycle) -> Ints:
        binding = cycle.binding
        free = np.full(len(cycle.fleet), UNLIMITED)
        if binding.replicas == 0 and not binding.components:
            return free
        estimates = []
        for hook in self._hooks["estimate"]:
            if estimate := self._caller.call(hook, cycle, results.estimate):
                estimates.append((hook.plugin_name, estimate))
                # As unsigned numbers, NO_OPINION is greater than any answer.
                np.minimum(free.view(np.uint64), estimate.replicas.view(np.uint64), out=free.view(np.uint64))
        cycle._trace.estimates = estimates
        free[free == UNLIMITED] = binding.replicas
        return free

    def _select(self, cycle: Cycle) -> Candidates:
        feasible = Candidates(cycle, ranked=cycle.feasible)
        for hook in self._hooks["select"]:
            selected = self._caller.call(hook, cycle, results.selection, feasible)
            if selected is not None:
                cycle._trace.selector = hook.plugin_name
                return selected
        raise outcomes.SchedulingError("failed to select clusters: every select plugin skipped")

    def _assign(self, cycle: Cycle, selected: Candidates) -> Mapping[str, int]:
        if not len(selected):
            raise outcomes.SchedulingError("failed to assign replicas: no clusters available to schedule")
        targets: dict[str, int] | None = None
        check = functools.partial(results.assignment, selected=selected)
        for hook in self._hooks["assign"]:
            amended = self._caller.call(hook, cycle, check, selected, None if targets is None else dict(targets))
            if amended is not None:
                targets = amended
                cycle._trace.assignments.append((hook.plugin_name, amended))
        if targets is None:
            raise outcomes.SchedulingError("failed to assign replicas: every assign plugin skipped")
        if cycle.binding.is_counted:
            targets = {name: replicas for name, replicas in targets.items() if replicas}
        if self._propagate_empty_workloads:
            targets = targets | {name: 0 for name in selected.by_name().names if name not in targets}
        return targets


def _drop(cycle: Cycle, plugin: str, refusal: outcomes.Refusal) -> None:
    cycle._trace.refusals.append((plugin, refusal))
    # For booleans, a > b is "a and not b" in one pass.
    cycle.feasible = arrays.read_only(cycle.feasible > refusal.clusters)


def _unreadable_clusters(cycle: Cycle) -> outcomes.Refusal | None:
    fleet = cycle.fleet
    names = fleet.cached("unreadable", lambda: [cluster.name for cluster in fleet if cluster.faults])
    if not names:
        return None
    mask = fleet.named(names) & ~cycle.current
    return outcomes.Refusal(mask, "cluster(s) had unreadable fields", lambda cluster: "; ".join(cluster.faults))


def _nothing_fits(cycle: Cycle) -> outcomes.SchedulingError:
    counts: collections.Counter[str] = collections.Counter()
    short_of_room = np.zeros(len(cycle.fleet), bool)
    for _, refusal, dropped in first_refusals(cycle):
        counts[refusal.reason] += int(np.count_nonzero(dropped))
        if refusal.for_lack_of_room:
            short_of_room |= dropped
    reasons = sorted(f"{count} {reason}" for reason, count in counts.most_common(_MOST_REASONS))
    if len(counts) > _MOST_REASONS:
        reasons.append(f"and {len(counts) - _MOST_REASONS} more reasons")
    message = f"0/{len(cycle.fleet)} clusters are available: {', '.join(reasons) or 'no cluster exists'}."
    message += "".join(f" The affinity's {each.fault}." for each in cycle.affinities if each.fault)
    if not short_of_room.any():
        return outcomes.NoClusterFit(message)
    if cycle._free is not None:
        message += f" {Candidates(cycle, ranked=short_of_room).describe_room()}"
    return outcomes.Unschedulable(message)


def _estimate_for_the_record(cycle: Cycle) -> None:
    """An explanation shows capacity even where the decision had no use for it."""
    if cycle._free is None and cycle.feasible.any():
        try:
            cycle.free  # noqa: B018
        except outcomes.SchedulingError as error:
            cycle.note(f"capacity is unknown: {error}")
            cycle._free = np.full(len(cycle.fleet), UNLIMITED)


def _observe(timings: metrics.FrameworkMetrics, marks: Sequence[float], failure: Failure | None) -> None:
    for number, step in enumerate(("Filter", "Score", "Select", "AssignReplicas")[: len(marks) - 1]):
        seconds = marks[number + 1] - marks[number]
        timings.step(step).observe(seconds)
        if number < 2:
            failed_here = failure is not None and number == len(marks) - 2
            result = "Success" if not (failure and failed_here) else "Error" if failure.is_fault else "Unschedulable"
            timings.point(step, result).observe(seconds)
