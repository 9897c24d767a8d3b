"""The postFilter step of a decision that found no room: whether room is held for it, or others are evicted."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

from moorage.admission import post_filter
from moorage.admission.admission import Admission
from moorage.admission.trials import Contend, Context, Suppose
from moorage.decision import holding, reserving
from moorage.decision.decide import Decision
from moorage.framework import outcomes
from moorage.framework.answers import Answers
from moorage.framework.failures import Failure
from moorage.framework.handle import Estimators
from moorage.framework.profile import Profile
from moorage.reserve.reserve import Reserve
from moorage.safety import threats
from moorage.safety.check import Check


class Means(NamedTuple):
    admission: Admission
    profile: Profile
    check: Check
    holds: bool
    """Whether targets that would lose something are refused."""
    suppose: Suppose
    estimators: Estimators | None
    reserve: Reserve | None


def with_claim(decision: Decision, failure: Failure, given: Answers, contend: Contend, means: Means) -> Decision:
    """Raises `Pending`."""
    binding, (admission, profile, check, *_), claim = decision.binding, means, None
    if (waiter := admission.pending.get(binding.key)) is None:
        return decision
    if binding.key in admission.being_evicted:
        contend = "no"  # It is about to be a victim itself.
    barred = check.workloads.why_it_may_not_preempt(binding)
    if check.workloads.of(binding).facts.is_suspended and contend != "no":
        # It has no pods to hold room for, either.
        claim, contend = post_filter.ClaimWrite(None), "no"
    if barred and decision.attempts[-1].cycle.tracing and profile.hooks["postFilter"]:
        decision.attempts[-1].cycle.note(f"it preempts nothing, as {barred}")

    def allows(targets: Mapping[str, int]) -> bool:
        """Evict nothing for targets that the check or the reserve would then refuse."""
        if means.reserve and not reserving.allows(means.reserve, binding, targets):
            return False
        if not (means.holds and binding.targets):
            return True
        cause = holding.cause_of(binding, decision.attempts[-1])
        return not threats.refused(check.threats(binding, check.with_idle_targets(binding, targets, cause), cause))

    may_evict = contend == "evict" and not barred
    context = Context(admission, waiter, profile.pipeline, given, means.suppose, may_evict, allows, means.estimators)
    try:
        claim = claim if contend == "no" else post_filter.contend(context, profile, decision.attempts)
    except outcomes.SchedulingError as error:
        return dataclasses.replace(decision, targets=None, failure=outcomes.failure_of(error))
    return dataclasses.replace(decision, failure=post_filter.worded(failure, binding, context, claim), claim=claim)
