"""Workloads that stay where today's rules would not put them.

Karmada's filters let a present target pass, so a new taint or a changed label moves nothing until the next failover.
"""

from collections.abc import AsyncIterator

from msgspec.structs import replace

from moorage.decision import violations
from moorage.decision.decider import Decider
from moorage.decision.violations import Violation
from moorage.framework import refusals
from moorage.framework.run import Restriction
from moorage.preview.plan.results import Plan


async def find(plan: Plan, decider: Decider) -> AsyncIterator[Violation]:
    for outcome in plan.outcomes:
        staying = outcome.before.keys() & outcome.after.keys()
        if not staying or not outcome.report:
            continue
        term = outcome.report.term or outcome.binding.observed_term
        for each in violations.find(replace(outcome.binding, targets=outcome.after, observed_term=term), decider):
            yield each
        as_new = replace(outcome.binding, targets={}, observed_term=term, reschedule_triggered_at=None)
        decision = await decider.decide(as_new, tracing=True, restriction=Restriction({}, outcome.after))
        for attempt in decision.attempts[:1]:
            fleet = attempt.cycle.fleet
            left = fleet.named(staying) & ~attempt.cycle.feasible
            for plugin, refusal in attempt.trace.refusals:
                # Its own pods take the room that a new workload would need.
                if not refusal.for_lack_of_room and plugin != violations.SPREAD:
                    for cluster in fleet.at(left & refusal.clusters):
                        yield Violation(as_new.key, cluster.name, plugin, refusals.reason_for(refusal, cluster))
                    left &= ~refusal.clusters
