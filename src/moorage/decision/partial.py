"""The most replicas that can be added to a divided binding whose decision has failed for lack of room."""

import dataclasses

from msgspec.structs import replace

from moorage import placing
from moorage.api import sharing
from moorage.decision.decide import Decision
from moorage.framework import outcomes
from moorage.framework.answers import Answers
from moorage.framework.failures import Failure
from moorage.framework.pipeline import Attempt, Pipeline
from moorage.framework.run import Supposition
from moorage.state import division


def with_what_fits(decision: Decision, pipeline: Pipeline, answers: Answers) -> Decision:
    """It still fails, so its generation is not reported as observed, and no eviction ends. Raises `Pending`."""
    binding, failure, claim = decision.binding, decision.failure, decision.claim
    record = claim.record if claim else sharing.claim(binding)
    # A ClusterResourceBinding is not in the ledger, so it would be offered the same room again and again.
    if failure is None or failure.is_fault or not binding.namespace or (record and record.victims):
        return decision
    short = [attempt for attempt in decision.attempts if attempt.run.allows_partial and _lacks_room(attempt)]

    def saying(placed: int) -> Failure:
        remark = f"Placed {placed} of {binding.replicas} replicas. {failure.remark}".strip()
        return dataclasses.replace(failure, reason=outcomes.Unschedulable.reason, remark=remark)

    for attempt in short:
        if found := _largest(attempt, pipeline, answers):
            return dataclasses.replace(
                decision,
                targets=found.targets,
                failure=saying(found.cycle.binding.replicas),
                term=found.cycle.term.name if found.cycle.term else None,
                claim=None,
                partial=found,
            )
    held = sum(binding.targets.values())
    return dataclasses.replace(decision, failure=saying(held)) if short and 0 < held < binding.replicas else decision


def _lacks_room(attempt: Attempt) -> bool:
    return attempt.failure is not None and attempt.failure.is_for_room and placing.is_divided(attempt.cycle)


def _largest(failed: Attempt, pipeline: Pipeline, answers: Answers) -> Attempt | None:
    """The plugins decide for fewer replicas, so that every limit and constraint holds. Nothing is taken away."""
    cycle, fleet = failed.cycle, failed.cycle.fleet
    binding = replace(cycle.binding, reschedule_triggered_at=None)
    kept = {name: n for name, n in binding.targets.items() if (each := fleet.get(name)) and not each.terminating}
    low, high = sum(kept.values()) + 1, binding.replicas - 1
    if failed.failure and failed.failure.shortage:
        high = min(high, int(cycle.room[cycle.feasible].sum()))
    if low > high:
        return None
    # The failure may have come before any estimator was asked.
    exact = pipeline.attempt(binding, cycle.placement, cycle.term, fleet, answers, thorough=True)
    try:
        free = exact.cycle.free
    except outcomes.SchedulingError:
        return None
    best, replicas = None, high
    while low <= high:
        supposed = Supposition(free, (replicas, free.tobytes()))
        fewer = replace(binding, replicas=replicas)
        trial = pipeline.attempt(fewer, cycle.placement, cycle.term, fleet, answers, thorough=True, supposed=supposed)
        if trial.targets is not None and not division.surplus(kept, trial.targets):
            best, low = trial, replicas + 1
        elif (
            trial.failure
            and replicas < int(trial.cycle.least[trial.cycle.feasible].sum())
            and not trial.failure.shortage
        ):
            low = replicas + 1
        else:
            high = replicas - 1
        replicas = (low + high + 1) // 2
    return best
