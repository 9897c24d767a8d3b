"""What follows the pipeline's decision: fewer groups, a claim or a part after a failure, and a hold against a loss."""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from moorage.admission.admission import Admission
from moorage.admission.trials import Contend, Suppose
from moorage.api import spread
from moorage.api.binding import Binding
from moorage.decision import bending, contending, holding, partial
from moorage.decision.decide import Decision
from moorage.decision.rules import BEND
from moorage.framework.answers import Answers
from moorage.framework.failures import Failure
from moorage.framework.handle import Estimators
from moorage.framework.profile import Profile
from moorage.framework.run import Restriction
from moorage.reserve.reserve import Reserve
from moorage.safety.check import Check
from moorage.state.store import FleetStore

Decide = Callable[..., Decision]


class Owner(Protocol):
    admission: Admission | None
    estimators: Estimators | None
    rules: frozenset[str]

    @property
    def clusters(self) -> FleetStore: ...

    @property
    def holds(self) -> bool: ...

    @property
    def check(self) -> Check: ...


class Mender(NamedTuple):
    """For one binding."""

    owner: Owner
    binding: Binding
    profile: Profile
    reserve: Reserve | None
    suppose: Suppose

    def decide(self, run: Decide, given: Answers, restriction: Restriction | None, contend: Contend) -> Decision:
        """`run` is the pipeline's decision. Raises `Pending`."""
        owner, binding = self.owner, self.binding
        run, clusters = functools.partial(run, restriction=restriction), owner.clusters.clusters
        decision = run(given) if restriction else self._before_growth(run, given, contend)
        has_contended = decision.claim is not None
        is_asked, is_new = bool(restriction and restriction.by), not restriction or restriction.goal is None
        may_bend = BEND in owner.rules and is_new and not is_asked
        if may_bend and decision.failure and not (decision.failure.is_fault or has_contended):
            decision = bending.in_fewer_groups(decision, clusters, given, run)
        if decision.failure and not (decision.failure.is_fault or has_contended) and restriction is None:
            decision = self._contend(decision, decision.failure, given, contend)
            decision = partial.with_what_fits(decision, self.profile.pipeline, given)
        if (owner.holds or is_asked) and is_new and holding.may_take_away(decision):
            again = functools.partial(run, given.of_second_try)
            decision = holding.Holder(owner.check, again, self._admits).checked(decision, restriction)
        is_spread = binding.placement is not None and binding.placement.spread_constraints
        if is_new and not decision.failure and (is_spread or spread.ANNOTATION in binding.annotations):
            decision = bending.noted(decision, clusters, may_note=may_bend)
        return decision

    def _before_growth(self, run: Decide, given: Answers, contend: Contend) -> Decision:
        """The plain decision; or a preemption, if a plugin wants that tried before any pool grows."""
        admission = self.owner.admission
        if not (admission and admission.pending.get(self.binding.key)):
            return run(given)
        own = admission.claims.get(self.binding.key)
        decision = run(given, may_preempt_first=contend == "evict" or bool(own and own.record.victims))
        if not (decision.failure and any(each.run.is_put_off for each in decision.attempts)):
            return decision
        if not decision.failure.is_fault:
            decision = self._contend(decision, decision.failure, given, "hold" if contend == "no" else contend)
        # Only a preemption looks again at a set time. Room that is merely gathered is no reason not to grow.
        return decision if decision.claim and decision.claim.again_in else run(given)

    def _admits(self, binding: Binding, targets: Mapping[str, int]) -> bool:
        admission = self.owner.admission
        return not (admission and admission.queues(binding.scheduler_name).excess(binding, targets))

    def _contend(self, decision: Decision, failure: Failure, given: Answers, contend: Contend) -> Decision:
        owner = self.owner
        if owner.admission is None:
            return decision
        means = contending.Means(
            owner.admission, self.profile, owner.check, owner.holds, self.suppose, owner.estimators, self.reserve
        )
        return contending.with_claim(decision, failure, given, contend, means)
