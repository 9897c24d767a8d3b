"""The bindings whose last pass failed, and whether more capacity could help one.

Heartbeats free a little capacity all the time, and thousands of bindings may fit nowhere. So a binding is queued again
only after cheaper checks, which ask no estimator and write nothing, have failed to rule it out.
"""

from collections.abc import Collection
from typing import NamedTuple

from moorage.api.binding import Binding, Key
from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.framework.answers import Answers
from moorage.framework.failures import Failure
from moorage.framework.hooks import Pending
from moorage.framework.outcomes import NoClusterFit, Unschedulable


class Wait(NamedTuple):
    generation: int
    reason: str = ""
    """Empty while its first decision is under way."""
    for_capacity: bool = True
    was_refused: bool = False
    """Its decision succeeded, and a hook around the write refused it."""
    is_in_line: bool = False
    """It waits for room in a scheduler that shares capacity, which has its own way to wake it."""

    @classmethod
    def after(cls, decision: Decision, failure: Failure, generation: int, *, is_usual: bool) -> "Wait":
        if decision.claim and failure is decision.failure and failure.reason == Unschedulable.reason:
            return cls(generation, failure.reason, for_capacity=False, is_in_line=True)
        # The presets' filters leave no cluster at all only for reasons other than capacity.
        return cls(generation, failure.reason, not (is_usual and fits_no_term(decision)), decision.failure is None)


Waiting = dict[Key, Wait]


def fits_no_term(decision: Decision) -> bool:
    return all(each.failure and each.failure.reason == NoClusterFit.reason for each in decision.attempts)


def is_retry(waiting: Waiting, binding: Binding) -> bool:
    """Whether it has failed as it is now, so that new work and evictions should go ahead of it."""
    wait = waiting.get(binding.key)
    return wait is not None and bool(wait.reason) and wait.generation == binding.generation


class FreedCapacity:
    """Some clusters that have more capacity than they had."""

    def __init__(self, decider: Decider, clusters: Collection[str]) -> None:
        self._decider, self._fleet = decider, decider.clusters.current()
        self._freed = self._fleet.named(clusters)
        self._takes_one: dict[object, bool] = {}

    def could_help(self, binding: Binding, wait: Wait) -> bool:
        if not wait.reason or wait.was_refused:
            return True
        if self._decider.profiles[binding.scheduler_name].is_usual and not self._fits_a_replica(binding):
            return False
        try:
            decision = self._decider.decide_now(binding, Answers())
        except Pending:
            return True
        return decision.placing is not None or (decision.failure is not None and decision.failure.reason != wait.reason)

    def _fits_a_replica(self, binding: Binding) -> bool:
        alike = binding.requirements and tuple(binding.requirements.amounts.items())
        if alike not in self._takes_one:
            by_summary = self._fleet.capacity.replicas(binding.requirements, models=False)
            self._takes_one[alike] = bool(by_summary[self._freed].any())
        return self._takes_one[alike]
