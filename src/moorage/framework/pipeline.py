"""One try at placing a binding: filter, score, select and assign, through a profile's plugins."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Mapping, Sequence

import numpy as np

from moorage.api import sharing, versions
from moorage.api.binding import Binding
from moorage.api.placement import AffinityTerm, Placement
from moorage.clock import Work
from moorage.framework import calls, growing, metrics, outcomes, refusals, results
from moorage.framework.answers import Answers
from moorage.framework.bounds import UNLIMITED
from moorage.framework.candidates import Candidates
from moorage.framework.cycle import Cycle, not_terminating, zeros
from moorage.framework.estimates import Estimates
from moorage.framework.failures import Failure
from moorage.framework.hooks import Hook
from moorage.framework.run import Growing, Restriction, Run, Scores, Supposition, Trace
from moorage.framework.workloads import WorkloadStore
from moorage.state import arrays, division
from moorage.state.fleet import Fleet

_WORK_FOR_AN_ATTEMPT, _WORK_FOR_A_ROW = 200, 0.1


@dataclasses.dataclass(slots=True)
class Attempt:
    """A finished run: either `targets` or `failure` is set."""

    run: Run
    cycle: Cycle
    selected: Candidates | None = None
    targets: Mapping[str, int] | None = None
    failure: Failure | None = None

    @property
    def trace(self) -> Trace:
        return self.run.trace

    @property
    def takes_replicas_away(self) -> bool:
        """From a present target, other than by scaling down."""
        binding, targets = self.cycle.binding, self.targets
        if not binding.targets or targets is None:
            return False
        has_fewer = binding.replicas >= sum(binding.targets.values()) and division.surplus(binding.targets, targets)
        return bool(has_fewer or (not binding.is_counted and binding.targets.keys() - targets.keys()))

    def growing(self, targets: Mapping[str, int]) -> dict[str, int]:
        """How many of the replicas, or sets, that these targets add have to wait for new nodes."""
        if self.run.growing is None or (existing := self.run.existing) is None:
            return {}
        rows, added = self.cycle.fleet.rows, sharing.added(self.cycle.binding, targets)
        beyond = {name: count - int(existing[rows[name]]) for name, count in added.items() if name in rows}
        return {name: count for name, count in beyond.items() if count > 0}

    def suited(self) -> frozenset[str]:
        """For the next affinity term's `suited_earlier`."""
        cycle = self.cycle
        if not (self.failure and self.failure.is_for_room and cycle.binding.targets):
            return self.run.suited_earlier
        clusters = cycle.fleet.at(cycle.current & (cycle.feasible | cycle.short_of_room))
        return self.run.suited_earlier.union(each.name for each in clusters)

    def estimate(self) -> None:
        """Read capacity now, while `Pending` can still be answered. A failure is left for whoever reads it next."""
        with contextlib.suppress(outcomes.SchedulingError):
            self.cycle.free  # noqa: B018


class Pipeline:
    def __init__(
        self,
        hooks: Mapping[str, Sequence[Hook]],
        *,
        gates: frozenset[str],
        metadata: WorkloadStore,
        propagate_empty_workloads: bool,
        timings: metrics.FrameworkMetrics | None,
        work: Work,
    ) -> None:
        self._hooks, self._gates, self._timings = hooks, gates, timings
        self._metadata, self._propagate_empty_workloads = metadata, propagate_empty_workloads
        self.work = work
        self._work_for_a_cluster = _WORK_FOR_A_ROW + sum(
            hook.takes_one_cluster for each in hooks.values() for hook in each
        )
        self._caller = calls.Caller(timings)
        self.estimates = Estimates(hooks["estimate"], self._caller)
        self._placers = {id(hook.plugin) for hook in (*hooks["select"], *hooks["assign"]) if not hook.is_karmadas}
        self.minds_capacity = any(hook.plugin.minds_capacity for hook in hooks["filter"])
        self._normalizers = {hook: hook.companion() for hook in hooks["score"]}

    def attempt(
        self,
        binding: Binding,
        placement: Placement,
        term: AffinityTerm | None,
        fleet: Fleet,
        answers: Answers,
        *,
        tracing: bool = False,
        thorough: bool = False,
        with_capacity: bool = False,
        restriction: Restriction | None = None,
        supposed: Supposition | None = None,
        suited_earlier: frozenset[str] = frozenset(),
        may_preempt_first: bool = False,
    ) -> Attempt:
        """Raises `Pending` when an async hook has to be asked first.

        Unless `thorough` or `tracing`, no async estimate is asked for when the others already leave too little.
        Unless one of those or `with_capacity`, only the estimators that matter to the result are asked.
        With `may_preempt_first`, it fails without trying growth if a plugin asks for that.
        """

        def once(growth: Growing | None) -> Attempt:
            for is_thorough in (thorough or tracing, True):
                run = self._new_run(fleet, answers, suited_earlier, supposed, is_thorough=is_thorough)
                attempt = Attempt(run, Cycle(binding, placement, term, fleet, tracing, run))
                self._run(attempt, restriction, growth, asks_all=with_capacity)
                # If a plugin has acted on figures that lack an estimate, they have to be exact after all.
                if not run.skipped_estimates or (
                    attempt.failure and attempt.failure.reason != outcomes.NoClusterFit.reason
                ):
                    break
            return attempt

        if fleet.pools is None or supposed:
            return once(None)
        if restriction and restriction.goal is not None:
            return once(Growing())
        first = once(None)
        first.run.is_put_off = may_preempt_first and first.run.grows_last and first.failure is not None
        return growing.if_needed(first, once) if first.run.counts_pools and not first.run.is_put_off else first

    def _new_run(
        self,
        fleet: Fleet,
        answers: Answers,
        suited_earlier: frozenset[str],
        supposed: Supposition | None,
        *,
        is_thorough: bool,
    ) -> Run:
        self.work.done += _WORK_FOR_AN_ATTEMPT + int(self._work_for_a_cluster * len(fleet))
        is_timed = self._timings is not None and self._timings.times_plugins_now()
        run = Run(
            not_terminating(fleet),
            self._gates,
            self.estimates.free,
            answers,
            self._metadata,
            is_timed,
            may_skip_estimates=not is_thorough,
            minds_capacity=self.minds_capacity,
            suited_earlier=suited_earlier,
        )
        if supposed:
            run.free, run.supposing = arrays.read_only(supposed.free), supposed.key
        return run

    def _run(
        self, attempt: Attempt, restriction: Restriction | None, growth: Growing | None, *, asks_all: bool
    ) -> None:
        run, cycle, marks = attempt.run, attempt.cycle, [time.perf_counter()]
        is_supposed, run.promised = run.free is not None, restriction.promised if restriction else None
        try:
            skipped = self._skipped("preFilter", run, cycle)
            if growth and run.counts_pools:
                run.growing, run.free = growth, None
            self._filter(run, cycle, restriction, skipped)
            marks.append(time.perf_counter())
            self._score(run, cycle)
            marks.append(time.perf_counter())
            if restriction and restriction.goal is not None:
                attempt.targets = restriction.goal
                return
            if self.estimates.of_members and run.may_skip_estimates and not asks_all and self._may_ask_few(run, cycle):
                run.rests_on = np.zeros(len(cycle.fleet), bool)
            try:
                attempt.selected = self._select(run, cycle)
                marks.append(time.perf_counter())
                targets = (self._assign_growing if run.growing else self._assign)(run, cycle, attempt.selected)
                refusals.require_staying(run, cycle, targets)
                if restriction and restriction.exactly is not None:
                    refusals.require_exactly(targets, restriction.exactly)
            except outcomes.SchedulingError:
                self.estimates.confirm(run, cycle, None)
                raise
            self.estimates.confirm(run, cycle, targets)
            attempt.targets = targets
        except outcomes.SchedulingError as error:
            attempt.failure = outcomes.failure_of(error)
        marks.append(time.perf_counter())
        if self._timings and not is_supposed:
            _observe(self._timings, marks, attempt.failure)
        if cycle.tracing:
            _estimate_for_the_record(run, cycle)

    def _skipped(self, point: str, run: Run, cycle: Cycle) -> set[str]:
        """Run the hooks that precede a point; the names of the plugins that want to skip it."""
        hooks, call = self._hooks[point], self._caller.call
        return {hook.plugin_name for hook in hooks if call(hook, run, cycle, results.skip)} if hooks else set()

    def _filter(self, run: Run, cycle: Cycle, restriction: Restriction | None, skipped: set[str]) -> None:
        call = self._caller.call
        if (unreadable := refusals.of_unreadable_clusters(cycle)) is not None:
            refusals.apply(run, cycle, "Moorage", unreadable)
        left = np.count_nonzero(run.feasible)
        for hook in self._hooks["filter"]:
            if left and hook.plugin_name not in skipped:
                for result in call(hook, run, cycle, results.refusals):
                    refusals.apply(run, cycle, hook.plugin_name, result)
                    left = np.count_nonzero(run.feasible)
        if restriction and restriction.caps:
            for capped in refusals.of_caps(cycle, restriction.caps):
                refusals.apply(run, cycle, "Moorage", capped)
            left = np.count_nonzero(run.feasible)
        if restriction and restriction.exactly is not None:
            for limited in refusals.of_all_but(cycle, restriction.exactly):
                refusals.apply(run, cycle, "Moorage", limited)
            left = np.count_nonzero(run.feasible)
        if restriction and restriction.keeps:
            refusals.apply(run, cycle, "Moorage", refusals.of_keeps(cycle, restriction.keeps))
            left = np.count_nonzero(run.feasible)
        if not left:
            raise refusals.nothing_fits(run, cycle)

    def _score(self, run: Run, cycle: Cycle) -> None:
        skipped, total = self._skipped("preScore", run, cycle), None
        for hook in self._hooks["score"]:
            if hook.plugin_name in skipped:
                continue
            column = self._caller.call(hook, run, cycle, results.raw_scores)
            if column is None:
                run.trace.scores.append(Scores(hook, zeros(cycle.fleet)))
                continue
            if normalizer := self._normalizers[hook]:
                column = self._caller.call(normalizer, run, cycle, results.normalized, column[run.feasible])
            try:
                scores = results.final_scores(cycle, column)
            except outcomes.InvalidHookResult as error:
                raise self._caller.failure(hook, error) from None
            run.trace.scores.append(Scores(hook, scores))
            total = scores * hook.weight if total is None else total + scores * hook.weight
        run.score = None if total is None else arrays.read_only(total)

    def _may_ask_few(self, run: Run, cycle: Cycle) -> bool:
        """Only some selections and divisions say which clusters' room they rest on."""
        is_plain = run.bounds is None and run.steers is None and run.free is None and run.growing is None
        is_plain &= self._placers.issubset(run.asking_few)
        # Until Webster's method, each share depended on the sum of all clusters' room.
        return is_plain and cycle.fleet.karmada >= versions.WEBSTER_DIVISION

    def _select(self, run: Run, cycle: Cycle) -> Candidates:
        feasible = Candidates(cycle, ranked=run.feasible)
        for hook in self._hooks["select"]:
            selected = self._caller.call(hook, run, cycle, results.selection, feasible)
            if selected is not None:
                run.trace.selector = hook
                return selected
        raise outcomes.attributed(outcomes.SchedulingError("every select plugin skipped"), "select", "")

    def _assign_growing(self, run: Run, cycle: Cycle, selected: Candidates) -> Mapping[str, int]:
        """With the least growth that could do, and failing that with all that is allowed."""
        if (least := growing.least_needed(run, cycle, selected)) is not None:
            plenty, run.free, run.supposing = run.free, arrays.read_only(least), least.tobytes()
            noted = len(run.trace.notes)
            try:
                return self._assign(run, cycle, selected)
            except outcomes.PluginFault:
                raise
            except outcomes.SchedulingError:
                run.trace.assignments.clear()
                del run.trace.notes[noted:]
            finally:
                run.free, run.supposing = plenty, None
        return self._assign(run, cycle, selected)

    def _assign(self, run: Run, cycle: Cycle, selected: Candidates) -> Mapping[str, int]:
        if not len(selected):
            raise outcomes.attributed(outcomes.SchedulingError("no clusters available to schedule"), "assign", "")
        targets: dict[str, int] | None = None
        check = functools.partial(results.assignment, selected=selected)
        for hook in self._hooks["assign"]:
            amended = self._caller.call(hook, run, cycle, check, selected, None if targets is None else dict(targets))
            if amended is not None:
                targets = amended
                run.trace.assignments.append((hook, amended))
        if targets is None:
            raise outcomes.attributed(outcomes.SchedulingError("every assign plugin skipped"), "assign", "")
        if cycle.binding.is_counted:
            targets = {name: replicas for name, replicas in targets.items() if replicas}
        if self._propagate_empty_workloads:
            targets = targets | {name: 0 for name in selected.by_name().names if name not in targets}
        return targets


def _estimate_for_the_record(run: Run, cycle: Cycle) -> None:
    """An explanation shows capacity even where the decision had no use for it."""
    if run.free is None and run.feasible.any():
        try:
            cycle.free  # noqa: B018
        except outcomes.SchedulingError as error:
            cycle.note(f"capacity is unknown: {error}")
            run.free = np.full(len(cycle.fleet), UNLIMITED)


def _observe(timings: metrics.FrameworkMetrics, marks: Sequence[float], failure: Failure | None) -> None:
    for number, step in enumerate(("Filter", "Score", "Select", "AssignReplicas")[: len(marks) - 1]):
        seconds = marks[number + 1] - marks[number]
        timings.step(step).observe(seconds)
        if number < 2:
            failed_here = failure is not None and number == len(marks) - 2
            result = "Success" if not (failure and failed_here) else "Error" if failure.is_fault else "Unschedulable"
            timings.point(step, result).observe(seconds)
