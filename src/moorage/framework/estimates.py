"""`cycle.free`: the least of the estimates, with as few questions to the members' estimators as the decision allows.

An estimator can only lower what a cluster's summary says, and under Karmada's selection and division a cluster that
loses still loses with less room. So those two run on the summaries and the answers at hand. If the clusters that the
result rests on have all been asked, it is the result of asking everyone. If not, they are asked, and the decision runs
again. Every other reader of `cycle.free` gets exact figures.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from moorage.api.placement import AffinityTerm
from moorage.framework import answers, calls, obtaining, outcomes, results
from moorage.framework.bounds import UNLIMITED
from moorage.framework.cycle import BY_CAPACITY, Cycle, column
from moorage.framework.hooks import Hook, Pending
from moorage.framework.run import Run, Trace
from moorage.state import division
from moorage.state.arrays import Ints, Mask
from moorage.state.capacity import Limit
from moorage.state.fleet import Fleet

# A round asks at most this many times as many clusters as all before it, and the one after the last asks everyone.
_MOST_GROWTH, _PARTIAL_ROUNDS = 20, 6
# So many rounds ask only the winners, as long as no answer lowers anything.
_PLAIN_ROUNDS = 3
_MOST_ROUNDS = _PARTIAL_ROUNDS + answers.MOST_ASKS
_PROMISED = Limit("room", "the rest is promised to workloads that are moving there")


class _Round(NamedTuple):
    term: AffinityTerm | None
    fleet: Fleet
    asked: Mask
    serial: int
    """The ledger's, when they were asked."""
    result: outcomes.Estimate | outcomes.SchedulingError | None
    notes: Sequence[str]


class _Question:
    """The hook sees a cycle in which only the clusters to ask are feasible."""

    paces_itself = True

    def __init__(self, hook: Hook, caller: calls.Caller, run: Run, cycle: Cycle, clusters: Mask) -> None:
        self.plugin_name = hook.plugin_name
        self._hook, self._caller = hook, caller
        self._run = dataclasses.replace(run, feasible=clusters, trace=Trace())
        self._cycle = msgspec.structs.replace(cycle, _run=self._run)

    async def ask(self) -> None:
        run, fleet = self._run, self._cycle.fleet
        serial = fleet.capacity.ledger.serial
        result: outcomes.Estimate | outcomes.SchedulingError | None
        try:
            result = await self._caller.wait_for(self._hook, run, self._cycle, results.estimate)
        except outcomes.SchedulingError as error:
            result = error
        run.answers.setdefault(self._hook, []).append(
            _Round(self._cycle.term, fleet, run.feasible, serial, result, run.trace.notes)
        )


class Estimates:
    def __init__(self, hooks: Sequence[Hook], caller: calls.Caller) -> None:
        self.hooks, self._caller = sorted(hooks, key=lambda hook: hook.is_async), caller
        self.of_members = next((hook for hook in hooks if hook.is_async and hook.is_karmadas), None)
        """The hook that asks the members' estimators."""

    def free(self, run: Run, cycle: Cycle) -> Ints:
        """While `run.rests_on` is set, the clusters in `run.unasked` may have less room than this says."""
        binding = cycle.binding
        free = np.full(len(cycle.fleet), UNLIMITED)
        if binding.replicas == 0 and not binding.components:
            return free
        estimates, run.is_estimating = [], True
        try:
            for hook in self.hooks:
                if hook.is_async and run.may_skip_estimates and _is_too_little(run, cycle, free):
                    run.skipped_estimates = True
                    break
                if hook is self.of_members:
                    estimate = self._answered(hook, run, cycle)
                else:
                    estimate = self._caller.call(hook, run, cycle, results.estimate)
                if estimate:
                    estimates.append((hook.plugin_name, estimate))
                    # As unsigned numbers, NO_OPINION is greater than any answer.
                    np.minimum(free.view(np.uint64), estimate.replicas.view(np.uint64), out=free.view(np.uint64))
        finally:
            run.is_estimating = False
        run.trace.estimates = estimates
        unbounded = free == UNLIMITED
        if run.rests_on is not None:
            run.rests_on |= unbounded  # An answer could be more than what stands in for "no limit".
        free[unbounded] = binding.replicas
        run.existing = free
        total = free + obtaining.allowed(run, cycle, obtaining.within_ceilings(run, cycle)) if run.growing else free
        if run.promised:
            run.existing, total = (answers.less(each.copy(), cycle, run.promised) for each in (free, total))
            estimates.append(("Moorage", outcomes.Estimate(run.existing, lambda _: _PROMISED, outcomes.NO_OPINION)))
        return total

    def confirm(self, run: Run, cycle: Cycle, targets: Mapping[str, int] | None) -> None:
        """Raises `Pending` unless the result holds whatever the unasked clusters would say. A failure quotes them."""
        rests_on, unasked, free, hook = run.rests_on, run.unasked, run.free, self.of_members
        run.rests_on = run.unasked = None
        if rests_on is None or unasked is None or hook is None:
            return
        if targets is None or free is None:
            raise self._ask(hook, run, cycle, unasked)
        decisive = rests_on | (column(cycle.fleet, targets) > 0)
        if not (needed := unasked & decisive).any():
            run.free = None
            return
        rounds = _rounds_of_term(hook, run, cycle)
        if len(rounds) >= _PARTIAL_ROUNDS:
            raise self._ask(hook, run, cycle, unasked)
        # If no answer has lowered anything, another decision took the winners, and the new ones are likely to hold.
        if len(rounds) >= _PLAIN_ROUNDS or (rounds and _has_lowered(hook, run)):
            needed[_likely_next(free + cycle.held, cycle.feasible & ~unasked, unasked, int(decisive.sum()))] = True
        raise self._ask(hook, run, cycle, needed)

    def _answered(self, hook: Hook, run: Run, cycle: Cycle) -> outcomes.Estimate | None:
        replicas, unasked, limit = np.full(len(cycle.fleet), outcomes.NO_OPINION), cycle.feasible.copy(), None
        ceiling: Ints | int = outcomes.NO_OPINION
        for each in run.answers.get(hook, ()):
            if isinstance(each.result, outcomes.SchedulingError):
                raise each.result
            earlier = answers.earlier_rows(each.fleet, cycle.fleet)
            asked = each.asked[earlier] & (earlier >= 0)
            unasked &= ~asked
            if each.result:
                told = answers.less_assumed(each.result.replicas[earlier], cycle, each.serial)
                replicas[asked], limit = told[asked], each.result.limit
                if isinstance(each.result.ceiling, np.ndarray):
                    ceiling = np.where(
                        asked, answers.less_assumed(each.result.ceiling[earlier], cycle, each.serial), ceiling
                    )
            run.trace.notes += each.notes
        ledger, key = cycle.fleet.capacity.ledger, cycle.binding.key
        if run.allows_partial and (ledger.is_partial(key) or "SchedulingOvercommitProtection" not in run.gates):
            # Until the pods exist, an estimator would offer the room that the last part took again. Karmada's deducts
            # what it is sent only if it has the gate itself, and we cannot tell which has.
            added = column(cycle.fleet, ledger.added(key))
            replicas = np.maximum(replicas - added, np.minimum(replicas, 0))
        if unasked.any():
            if run.rests_on is None:
                raise self._ask(hook, run, cycle, unasked)
            run.unasked = unasked
        return outcomes.Estimate(replicas, limit, ceiling) if limit else None

    def _ask(self, hook: Hook, run: Run, cycle: Cycle, clusters: Mask) -> Pending | outcomes.PluginFault:
        if len(_rounds_of_term(hook, run, cycle)) >= _MOST_ROUNDS:
            return answers.kept_changing(hook)
        return Pending(_Question(hook, self._caller, run, cycle, clusters))


def _likely_next(room: Ints, asked: Mask, unasked: Mask, winners: int) -> Ints:
    """Those that may have more room than the answers that would win so far. A wrong guess costs only another round."""
    known = np.sort(room[asked])
    rivals = int(np.count_nonzero(unasked & (room >= known[-winners:][0]))) if len(known) else 0
    return division.heaviest(room * unasked, max(1, len(known), min(rivals, _MOST_GROWTH * len(known))))


def _has_lowered(hook: Hook, run: Run) -> bool:
    columns = {name: each.replicas.view(np.uint64) for name, each in run.trace.estimates}
    own = columns.pop(hook.plugin_name, None)
    return own is not None and not (columns and (own >= np.minimum.reduce(list(columns.values())))[run.feasible].all())


def _rounds_of_term(hook: Hook, run: Run, cycle: Cycle) -> list[_Round]:
    return [each for each in run.answers.get(hook, ()) if each.term is cycle.term]


def _is_too_little(run: Run, cycle: Cycle, free: Ints) -> bool:
    """The least estimate counts, so a further one could only make it less."""
    binding = cycle.binding
    if cycle.placement.strategy not in BY_CAPACITY:
        return False
    needed = 1 if cycle.counts_sets else binding.replicas if binding.is_counted else 0
    if run.growing:
        free = free + obtaining.allowed(run, cycle, obtaining.offer(run, cycle).pods)
    return int((free + cycle.held + (cycle.current & cycle.counts_sets))[cycle.feasible].sum()) < needed
