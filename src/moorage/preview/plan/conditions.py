"""Why a plan's outcome for a binding differs from the Scheduled condition that its scheduler stored."""

import collections
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from moorage.admission.admission import QUOTA_EXCEEDED
from moorage.decision.decider import Decider
from moorage.preview.input.manifests import Finding, some
from moorage.preview.plan import quotas
from moorage.preview.plan.results import Planned
from moorage.preview.plan.scenario import Scenario
from moorage.preview.plan.state import State


class Disagreement(NamedTuple):
    why: str
    condition_stands: bool
    """Nothing in the input accounts for it, so the scheduler's word counts for more than the plan's."""


def disagreement(outcome: Planned, state: State, scenario: Scenario, decider: Decider) -> Disagreement | None:
    stored = state.entries[outcome.binding.key]
    condition = stored.running.scheduled
    if condition is None or not outcome.report or stored.running.is_scheduled == (outcome.failure is None):
        return None
    if stored.binding != stored.running:
        return Disagreement("the input changes the binding", False)
    if scenario.summary:
        return Disagreement("the condition is from before the what-if", False)
    if state.changes_capacity:
        return Disagreement("the input changes a Cluster or a quota", False)
    if 0 < stored.running.observed_generation < stored.running.generation and stored.running.is_scheduled:
        return Disagreement("the scheduler has not yet seen the binding's last change", False)
    if condition.reason == QUOTA_EXCEEDED and quotas.GATE not in decider.gates:
        why = f"quotas are checked only with --feature-gates={quotas.GATE}=true"
    elif condition.reason == QUOTA_EXCEEDED:
        is_known = any(each.identity.namespace == outcome.binding.namespace for each in state.quotas)
        why = "its quota has room by now" if is_known else "its FederatedResourceQuota is not in the input"
    else:
        causes = [] if decider.has_estimators else ["asks estimators, which see nodes (--enable-scheduler-estimator)"]
        causes += ["has other settings (--values)", "saw the clusters at another time"]
        why = f"the scheduler {', or '.join(causes)}"
    return Disagreement(why, not stored.running.is_scheduled)


def notices(outcomes: Iterable[Planned], state: State, scenario: Scenario, decider: Decider) -> Iterator[Finding]:
    """Of the bindings that the plan places although their scheduler has not."""
    by_cause = collections.defaultdict(list)
    for outcome in outcomes:
        if (found := disagreement(outcome, state, scenario, decider)) and found.condition_stands:
            by_cause[found.why].append(str(outcome.binding.key))
    for why, names in by_cause.items():
        yield Finding(
            f"placed here but not by the scheduler, because {why}: {some(names, 3)}", subject="Stored conditions"
        )
