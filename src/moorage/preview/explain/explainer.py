"""Explains bindings while a plan runs, because only then is the fleet as their decision saw it."""

import collections
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from moorage import placing
from moorage.api import history, move
from moorage.api.binding import Binding, Key
from moorage.decision import forecast
from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.decision.need import Need
from moorage.framework.run import Restriction
from moorage.preview.derive import policies
from moorage.preview.explain import hints, remedies, traces
from moorage.preview.explain.explanation import Explanation, Remedy, Stored, Term
from moorage.preview.plan import conditions, wording
from moorage.preview.plan.results import Dependency, Fate, Planned
from moorage.preview.plan.scenario import Scenario
from moorage.preview.plan.state import State
from moorage.safety import threats

# How many bindings of each fate one page explains.
QUOTAS = {Fate.UNPLACED: 50, Fate.UNCOUNTED: 20, Fate.MOVED: 100, Fate.NEW: 100, Fate.UNCHANGED: 50, Fate.IGNORED: 20}
# The work that searches for remedies may do: all of them together, each one of a page, and that of a console's view.
_ALL_WORK, _WORK_ON_A_PAGE, _WORK_IN_A_VIEW = 6000, 600, 100
_FORECAST_SECONDS = 10.0


class Explainer:
    """Explains one binding, or with `only` None as many as `QUOTAS` allows."""

    def __init__(self, state: State, scenario: Scenario, only: Key | None = None, *, is_brief: bool = False) -> None:
        """A brief explanation is one for a page: it has no hints, and less work goes into its remedies."""
        self._is_brief = is_brief or only is None
        self._state, self._scenario = state, scenario
        self._explained: collections.Counter[Fate] = collections.Counter()
        self._work_left: float = _WORK_IN_A_VIEW if is_brief else _ALL_WORK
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
        is_cut = outcome.cause == Need.OUTGROWN.value  # No plugin has a say in that.
        under_way = None if failure or made else move.under_way(binding)
        if not (made or is_cut) and binding.placement and binding.scheduler_name in decider.profiles:
            decision = await (
                _of_goal(binding, under_way, decider) if under_way else decider.decide(binding, tracing=True)
            )
        terms = list(self._terms(decision)) if decision else []
        found = hints.find(decider, decision, is_decided=made is not None) if decision and not self._is_brief else None
        resource, policy = binding.resource, policies.claimant(binding.annotations)
        starts = forecast.starts(decider, _FORECAST_SECONDS, binding.key) if failure and not self._is_brief else {}
        return Explanation(
            binding=str(binding.key),
            workload=f"{resource.kind} {'/'.join(filter(None, (resource.namespace, resource.name)))}",
            policy=str(policy) if policy else None,
            what_if=self._scenario.summary or None,
            replicas=binding.replicas if binding.is_counted else None,
            needs=_needs(binding),
            strategy=wording.STRATEGIES[binding.placement.strategy] if binding.placement and binding.is_counted else "",
            decided=made is not None or is_cut or under_way is not None,
            cause=outcome.cause,
            current=dict(outcome.before),
            targets=dict(outcome.after),
            summary=wording.headline(outcome),
            move=outcome.move or None,
            preemption=outcome.preemption or None,
            loses=outcome.loses or _why_held(outcome, made) or None,
            reason=failure.reason if failure else None,
            message=failure.message if failure else None,
            stored=self._stored(outcome, decider),
            history=history.of(self._state.entries[binding.key].running),
            terms=terms,
            remedies=await self._remedies(made, decider)
            if made and made.failure and failure and made.attempts[-1:] and made.attempts[-1].failure
            else [],
            expected_start=starts.get(binding.key),
            hints=[each async for each in found] if found else [],
        )

    async def _remedies(self, failed: Decision, decider: Decider) -> list[Remedy] | None:
        """None if the work ran out before any was found."""
        work = min(self._work_left, _WORK_ON_A_PAGE) if self._is_brief else _ALL_WORK
        if work <= 0:
            return None
        found = await (search := remedies.Search(decider, work)).run(failed)
        self._work_left -= work - search.work_left
        return found if found or search.work_left > 0 else None

    def _stored(self, outcome: Planned, decider: Decider) -> Stored | None:
        if (condition := self._state.entries[outcome.binding.key].running.scheduled) is None:
            return None
        differs = conditions.disagreement(outcome, self._state, self._scenario, decider)
        return Stored(
            scheduled=condition.status == "True",
            reason=condition.reason,
            message=condition.message,
            since=condition.last_transition_time,
            disagreement=differs.why if differs else None,
            stands=bool(differs and differs.condition_stands),
        )

    def add_dependencies(self, dependencies: Iterable[Dependency]) -> None:
        """Where they are is known only once all bindings are decided."""
        for each in dependencies:
            for needer in (self.explanations[key] for key in each.needed_by if key in self.explanations):
                needer.dependencies.append(str(each.identity))
            if each.binding and (own := self.explanations.get(each.binding)):
                own.needed_by = [*map(str, each.needed_by)]
                if not own.terms:
                    own.current, own.targets = dict.fromkeys(each.before, 0), dict.fromkeys(each.after, 0)
                    own.summary = wording.dependency_change(each)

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


async def _of_goal(binding: Binding, under_way: move.Move, decider: Decider) -> Decision:
    """A move's goal was decided earlier. A new decision would take its surge for replicas to keep, and find others."""
    in_term = replace(binding, observed_term=under_way.term or binding.observed_term)
    return await decider.decide(in_term, tracing=True, with_capacity=True, restriction=Restriction({}, under_way.goal))


def _why_held(outcome: Planned, made: Decision | None) -> str:
    if outcome.stranded and outcome.stranded.reason == threats.WOULD_LOSE:
        return outcome.stranded.message
    return threats.why_held(made.threats) if made else ""


def _needs(binding: Binding) -> str:
    if not binding.is_counted:
        parts = (
            f"{each.replicas} of {each.name} ({placing.amounts(each.amounts) or 'no requests'})"
            for each in binding.components
        )
        return ", ".join(parts)
    requests = placing.amounts(binding.requirements.amounts) if binding.requirements else ""
    return wording.count(binding.replicas, "replica") + (f", each with {requests}" if requests else " with no requests")
