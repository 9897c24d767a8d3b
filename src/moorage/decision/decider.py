"""The state that decisions are made in. The scheduler, the previews and the descheduler each hold one."""

import contextvars
import copy
import dataclasses
from collections.abc import Awaitable, Callable, Mapping, Sequence

import msgspec

from moorage.api import jobs, sets, versions
from moorage.api.binding import Binding
from moorage.api.resources import Component
from moorage.decision import decide, need, patches
from moorage.decision.bindings import BindingStore
from moorage.decision.decide import Decision
from moorage.fleet import division
from moorage.fleet.store import FleetStore
from moorage.framework.answers import Answers
from moorage.framework.handle import Bindings, Estimators, Services
from moorage.framework.hooks import Pending, Question
from moorage.framework.metrics import FrameworkMetrics
from moorage.framework.profile import Profile, ResolvedProfile
from moorage.framework.run import Restriction

Ask = Callable[[Question], Awaitable[None]]


async def _ask(question: Question) -> None:
    await question.ask()


def _may_begin_a_move(decision: Decision) -> bool:
    targets, held = decision.targets or {}, decision.binding.targets
    return bool(decision.attempts[-1].run.move_rules and division.surplus(held, targets))


class Decider:
    """Fill `clusters` and `bindings`. Then `assess` each binding that it `serves`, and `decide` those that need it."""

    def __init__(
        self,
        profiles: Sequence[ResolvedProfile],
        *,
        gates: frozenset[str],
        karmada: versions.Version,
        propagate_empty_workloads: bool = False,
        estimators: Estimators | None = None,
        timings: FrameworkMetrics | None = None,
    ) -> None:
        """Builds the plugins, so it raises `InvalidConfiguration` when one refuses its arguments."""
        self.gates, self.karmada = gates, karmada
        self.clusters = FleetStore((), karmada)
        self.ledger = self.clusters.ledger
        self.bindings = BindingStore()
        self.has_estimators = estimators is not None
        self.protects_from_overcommit = "SchedulingOvercommitProtection" in gates
        # Overlays share the plugins, whose handles must show whichever of them is deciding.
        self._deciding = deciding = contextvars.ContextVar("deciding", default=self)
        services = Services(
            lambda: deciding.get().clusters.current(), Bindings(lambda: deciding.get().bindings), gates, estimators
        )
        self.profiles: Mapping[str, Profile] = {
            each.scheduler_name: Profile(
                each, services, propagate_empty_workloads=propagate_empty_workloads, timings=timings
            )
            for each in profiles
        }

    def overlay(self) -> "Decider":
        """For asking "what if": whatever is put into it or supposed in it, this decider stays as it is."""
        other = copy.copy(self)
        other.clusters, other.bindings = self.clusters.overlay(), self.bindings.overlay()
        other.ledger = other.clusters.ledger
        return other

    def serves(self, binding: Binding) -> bool:
        return binding.scheduler_name in self.profiles and not binding.suspended and binding.is_claimed

    def assess(self, binding: Binding) -> need.Need:
        return need.assess(self.as_seen(binding), self.clusters.clusters, self.gates, self.karmada)

    def as_seen(self, binding: Binding) -> Binding:
        """Karmada 1.15 ignores components, and takes whatever has no replicas for a plain object."""
        if self.karmada >= versions.WORKLOADS_WITHOUT_REPLICAS:
            return binding
        return msgspec.structs.replace(
            binding, components=(), requirements=binding.requirements if binding.replicas else None
        )

    def target_components(self, binding: Binding) -> Sequence[Component] | None:
        """What each of the binding's targets should list. None for a Karmada whose targets list none."""
        if self.karmada < versions.COMPONENTS_IN_TARGETS:
            return None
        is_set = len(binding.components) > 1 and sets.has_sets(binding, self.gates, self.karmada)
        return binding.components if is_set and binding.placement and sets.is_one_cluster(binding.placement) else ()

    async def decide(
        self,
        binding: Binding,
        *,
        tracing: bool = False,
        with_capacity: bool = False,
        ask: Ask = _ask,
        given: Answers | None = None,
        restriction: Restriction | None = None,
    ) -> Decision:
        """Waits only for async hooks, and never after the run that counts: `assume` at once to claim its capacity.

        `with_capacity` makes `cycle.free` readable afterwards, if there is something to write. `given` holds what the
        hooks answered in an earlier call for the same binding, so that they are not asked again.
        """
        given = Answers() if given is None else given
        while True:
            try:
                return self.decide_now(
                    binding, given, tracing=tracing, with_capacity=with_capacity, restriction=restriction
                )
            except Pending as pending:
                question = pending.question
            token = self._deciding.set(self)
            try:
                await ask(question)
            finally:
                self._deciding.reset(token)

    async def decide_to_commit(
        self, binding: Binding, *, ask: Ask = _ask, restriction: Restriction | None = None, with_capacity: bool = False
    ) -> Decision:
        """The hooks around a write may read capacity, and by then it is too late to wait for an estimate."""
        with_capacity |= not self.profiles[binding.scheduler_name].commits_as_karmada
        return await self.decide(binding, ask=ask, with_capacity=with_capacity, restriction=restriction)

    def decide_now(
        self,
        binding: Binding,
        given: Answers,
        *,
        tracing: bool = False,
        with_capacity: bool = False,
        restriction: Restriction | None = None,
    ) -> Decision:
        """One run. Raises `Pending` when it needs an async hook's answer that is not among those `given`."""
        token, profile = self._deciding.set(self), self.profiles[binding.scheduler_name]
        try:
            decision = decide.decide(
                self.as_seen(binding), self.clusters.current(), profile, given, tracing=tracing, restriction=restriction
            )
            if (components := self.target_components(binding)) is not None:
                decision = dataclasses.replace(decision, components=components)
            if (
                not decision.failure
                and (with_capacity or _may_begin_a_move(decision))
                and patches.changes_spec(decision)
            ):
                decision.attempts[-1].estimate()
            return decision
        finally:
            self._deciding.reset(token)

    def assume(
        self, binding: Binding, targets: Mapping[str, int], now: float = 0.0, *, is_move: bool = False
    ) -> Callable[[], None]:
        """Let later decisions count on these targets. Returns the way to take that back if the write fails.

        A move's surge counts whatever the feature gates say, or many moves at once would be promised the same capacity.

        Once the binding is stored with them, call `bindings.forget_intent`.
        """
        self.bindings.intend(binding.key, targets)
        # As in Karmada, ClusterResourceBindings take no capacity.
        counts = (is_move or self.protects_from_overcommit) and binding.is_workload and binding.namespace
        # A Job is Healthy before it has a pod, and reports none as ready.
        until_summarized = jobs.is_job(binding)
        give_back = self.ledger.record(binding, targets, now, until_summarized=until_summarized) if counts else None

        def roll_back() -> None:
            self.bindings.forget_intent(binding.key)
            if give_back:
                give_back()

        return roll_back

    def suppose(self, binding: Binding, targets: Mapping[str, int]) -> None:
        """For an overlay: like `assume`, but the targets take capacity whatever the feature gates say."""
        self.bindings.intend(binding.key, targets)
        self.ledger.record(binding, targets, 0.0)

    async def close(self) -> None:
        for profile in self.profiles.values():
            await profile.close()
