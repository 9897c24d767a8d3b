"""Explains bindings while a plan runs, because only then is the fleet as their decision saw it."""

import collections
from collections.abc import Iterator

from moorage import placing
from moorage.api.binding import Binding, Key
from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.preview.derive import policies
from moorage.preview.explain import hints, remedies, traces
from moorage.preview.explain.explanation import Explanation, Remedy, Term
from moorage.preview.plan import wording
from moorage.preview.plan.results import Fate, Planned
from moorage.preview.plan.scenario import Scenario

# How many bindings of each fate one page explains.
QUOTAS = {Fate.UNPLACED: 50, Fate.MOVED: 100, Fate.NEW: 100, Fate.UNCHANGED: 50, Fate.IGNORED: 20}
# A search for remedies costs more the larger the fleet, so a page makes fewer of them there.
_SEARCHES_TIMES_CLUSTERS = 4000


class Explainer:
    """Explains one binding, or with `only` None as many as `QUOTAS` allows."""

    def __init__(self, scenario: Scenario, only: Key | None = None) -> None:
        self._scenario = scenario
        self._explained: collections.Counter[Fate] = collections.Counter()
        self._searched: set[Key] = set()
        self.only = only
        self.explanations: dict[Key, Explanation] = {}

    def follows(self, key: Key) -> bool:
        """Whether the binding's decision should be traced."""
        return self.only in (None, key)

    async def look_at(self, outcome: Planned, decision: Decision | None, decider: Decider) -> None:
        key = outcome.binding.key
        if key not in self.explanations:
            if self._explained[outcome.fate] >= QUOTAS[outcome.fate]:
                return
            self._explained[outcome.fate] += 1
        self.explanations[key] = await self._explain(outcome, decision, decider)

    async def _explain(self, outcome: Planned, made: Decision | None, decider: Decider) -> Explanation:
        binding, failure, decision = outcome.binding, outcome.failure, made
        if not made and binding.placement and binding.scheduler_name in decider.profiles:
            decision = await decider.decide(binding, tracing=True)
        terms = list(self._terms(decision)) if decision else []
        found = hints.find(decider, decision, is_decided=made is not None) if decision and self.only else None
        resource, policy = binding.resource, policies.claimant(binding.annotations)
        return Explanation(
            binding=str(binding.key),
            workload=f"{resource.kind} {'/'.join(filter(None, (resource.namespace, resource.name)))}",
            policy=str(policy) if policy else None,
            what_if=self._scenario.summary or None,
            replicas=binding.replicas if binding.is_counted else None,
            needs=_needs(binding),
            strategy=wording.STRATEGIES[binding.placement.strategy] if binding.placement and binding.is_counted else "",
            decided=made is not None,
            cause=outcome.cause,
            current=dict(outcome.before),
            targets=dict(outcome.after),
            summary=wording.headline(outcome),
            move=outcome.move or None,
            preemption=outcome.preemption or None,
            reason=failure.reason if failure else None,
            message=failure.message if failure else None,
            terms=terms,
            remedies=await self._remedies(made, decider) if made and made.failure and failure else [],
            hints=[each async for each in found] if found else [],
        )

    async def _remedies(self, failed: Decision, decider: Decider) -> list[Remedy] | None:
        key = failed.binding.key
        if (
            key not in self._searched
            and len(self._searched) * len(decider.clusters.clusters) > _SEARCHES_TIMES_CLUSTERS
        ):
            return None
        self._searched.add(key)
        return await remedies.search(decider, failed)

    def _terms(self, decision: Decision) -> Iterator[Term]:
        tried = [traces.read(attempt, self._scenario.out) for attempt in decision.attempts]
        placement = decision.binding.placement
        if not tried or not placement or not placement.cluster_affinities:
            yield from tried
            return
        names = [term.name for term in placement.cluster_affinities]
        first = names.index(tried[0].name or "")
        for name in names[:first]:
            yield Term(name=name, outcome="not tried", message="only a reschedule goes back to an earlier term")
        yield from tried
        cause = "a plugin's fault ended the decision" if decision.failure else "an earlier term fits"
        for name in names[first + len(tried) :]:
            yield Term(name=name, outcome="not tried", message=cause)


def _needs(binding: Binding) -> str:
    if not binding.is_counted:
        parts = (
            f"{each.replicas} of {each.name} ({placing.amounts(each.amounts) or 'no requests'})"
            for each in binding.components
        )
        return ", ".join(parts)
    requests = placing.amounts(binding.requirements.amounts) if binding.requirements else ""
    return wording.count(binding.replicas, "replica") + (f", each with {requests}" if requests else " with no requests")
