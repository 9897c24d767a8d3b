"""The state that decisions are made in. The scheduler, the previews and the descheduler each hold one."""

import asyncio
import contextlib
import contextvars
import copy
import dataclasses
import functools
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from typing import Literal

import msgspec

from moorage.api import jobs, sets, spread, versions
from moorage.api.binding import Binding, Key
from moorage.api.metadata import Kind
from moorage.api.resources import Component
from moorage.decision import bending, decide, holding, need, partial, patches
from moorage.decision.bindings import BindingStore
from moorage.decision.decide import Decision
from moorage.decision.rules import BEND, HOLD, OVERCOMMIT
from moorage.decision.sharing import post_filter
from moorage.decision.sharing.state import Sharing
from moorage.decision.sharing.trials import Context
from moorage.fleet import division
from moorage.fleet.store import FleetStore
from moorage.framework import outcomes
from moorage.framework.answers import Answers
from moorage.framework.failures import Failure
from moorage.framework.handle import Bindings, Estimators, Services
from moorage.framework.hooks import Pending, Question
from moorage.framework.metrics import FrameworkMetrics
from moorage.framework.profile import Profile, ResolvedProfile
from moorage.framework.run import Restriction
from moorage.framework.workloads import WorkloadStore
from moorage.safety import threats
from moorage.safety.acceptance import Acceptance, MayLose
from moorage.safety.check import Check

Ask = Callable[[Question], Awaitable[None]]
Contend = Literal["no", "hold", "evict"]
"""How far the postFilter plugins may go for a binding that finds no room."""


async def ask_at_once(question: Question) -> None:
    await question.ask()


def _may_need_room_for_a_surge(decision: Decision) -> bool:
    targets, held = decision.targets or {}, decision.binding.targets
    attempt, is_a_shift = decision.attempts[-1], division.surplus(held, targets) and division.surplus(targets, held)
    return bool(attempt.run.move_rules and attempt.cycle.minds_capacity and is_a_shift)


class Decider:
    """Fill `clusters` and `bindings`. Then `assess` each binding that it `serves`, and `decide` those that need it."""

    def __init__(
        self,
        profiles: Sequence[ResolvedProfile],
        *,
        gates: frozenset[str],
        karmada: versions.Version,
        propagate_empty_workloads: bool = False,
        metadata_of: Sequence[Kind] = (),
        rules: frozenset[str] = frozenset(),
        may_lose: Sequence[MayLose] = (),
        estimators: Estimators | None = None,
        timings: FrameworkMetrics | None = None,
    ) -> None:
        """Builds the plugins, so it raises `InvalidConfiguration` when one refuses its arguments."""
        self.gates, self.karmada = gates, karmada
        self.clusters = FleetStore((), karmada)
        self.ledger = self.clusters.ledger
        self.bindings = BindingStore()
        self.workloads, self._acceptance = WorkloadStore(metadata_of), Acceptance(may_lose)
        self.rules = rules
        """What is in force only because of the default preset: `moorage.decision.rules`, and plugins by name."""
        self.on_wake: Callable[[str, Sequence[Key] | None], None] = lambda _scheduler_name, _keys: None
        """Told of each `handle.wake`."""
        self.has_estimators = estimators is not None
        self.protects_from_overcommit = OVERCOMMIT in gates
        # Overlays share the plugins, whose handles must show whichever of them is deciding.
        self._deciding = deciding = contextvars.ContextVar("deciding", default=self)
        services = Services(
            lambda: deciding.get().clusters.current(),
            Bindings(lambda: deciding.get().bindings),
            gates,
            self.workloads,
            lambda name, keys: self.on_wake(name, keys),
            estimators,
            lambda name: sharing.queues(name) if (sharing := deciding.get().sharing) else None,
        )
        self.sharing: Sharing | None = None
        self.profiles: Mapping[str, Profile] = {
            each.scheduler_name: Profile(
                each, services, propagate_empty_workloads=propagate_empty_workloads, timings=timings
            )
            for each in profiles
        }
        if any(each.shares_capacity for each in profiles):
            self.sharing = Sharing(self)

    def overlay(self) -> "Decider":
        """For asking "what if": whatever is put into it or supposed in it, this decider stays as it is."""
        other = copy.copy(self)
        other.take_clusters(self.clusters.overlay())
        other.bindings = self.bindings.overlay()
        other.sharing = self.sharing and Sharing(other, self.sharing)
        return other

    def take_clusters(self, clusters: FleetStore) -> None:
        self.clusters, self.ledger = clusters, clusters.ledger

    def as_karmada(self, but: Collection[str] = ()) -> "Decider":
        """Without the default's rules, `but` for these. All else is shared with this one."""
        other, dropped = copy.copy(self), self.rules.difference(but)
        other.rules = self.rules - dropped
        other.protects_from_overcommit &= OVERCOMMIT not in dropped
        other.profiles = {name: each.without(each.implied & dropped) for name, each in self.profiles.items()}
        return other

    @property
    def holds(self) -> bool:
        return HOLD in self.rules

    @property
    def check(self) -> Check:
        return Check(self.workloads, self._acceptance, self.clusters.clusters, self.bindings.in_namespace)

    def serves(self, binding: Binding) -> bool:
        return binding.scheduler_name in self.profiles and not binding.suspended and binding.is_claimed

    def assess(self, binding: Binding) -> need.Need:
        found = need.assess(self.as_seen(binding), self.clusters.clusters, self.gates, self.karmada)
        may_run_again = found.decides and found not in (need.Need.FAULTY, need.Need.MOVING) and binding.is_job
        return need.Need.FINISHED if may_run_again and self.workloads.of(binding).facts.is_complete else found

    def finished_note(self, binding: Binding) -> str | None:
        """What its annotation `moorage/finished` should be."""
        return jobs.note(binding, is_complete=self.workloads.of(binding).facts.is_complete) if binding.is_job else None

    def wants_recheck(self, binding: Binding) -> bool:
        token = self._deciding.set(self)
        try:
            return self.profiles[binding.scheduler_name].wants_recheck(self.as_seen(binding))
        finally:
            self._deciding.reset(token)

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
        ask: Ask = ask_at_once,
        given: Answers | None = None,
        restriction: Restriction | None = None,
        contend: Contend = "no",
    ) -> Decision:
        """Waits only for async hooks, and never after the run that counts: `assume` at once to claim its capacity.

        `with_capacity` makes `cycle.free` readable afterwards, if there is something to write. `given` holds what the
        hooks answered in an earlier call for the same binding, so that they are not asked again.
        """
        given = Answers() if given is None else given
        while True:
            try:
                return self.decide_now(
                    binding,
                    given,
                    tracing=tracing,
                    with_capacity=with_capacity,
                    restriction=restriction,
                    contend=contend,
                )
            except Pending as pending:
                question = pending.question
            token = self._deciding.set(self)
            try:
                await ask(question)
            finally:
                self._deciding.reset(token)

    async def decide_to_commit(
        self,
        binding: Binding,
        *,
        ask: Ask = ask_at_once,
        restriction: Restriction | None = None,
        with_capacity: bool = False,
    ) -> Decision:
        """The hooks around a write may read capacity, and by then it is too late to wait for an estimate."""
        with_capacity |= not self.profiles[binding.scheduler_name].commits_as_karmada
        return await self.decide(
            binding, ask=ask, with_capacity=with_capacity, restriction=restriction, contend="evict"
        )

    def decide_now(
        self,
        binding: Binding,
        given: Answers,
        *,
        tracing: bool = False,
        with_capacity: bool = False,
        restriction: Restriction | None = None,
        contend: Contend = "no",
    ) -> Decision:
        """One run. Raises `Pending` when it needs an async hook's answer that is not among those `given`."""
        view, profile = self._as_it_is_for(binding.key), self.profiles[binding.scheduler_name]
        token = self._deciding.set(view)
        try:
            run = functools.partial(
                decide.decide,
                self.as_seen(binding),
                view.clusters.current(),
                profile,
                tracing=tracing,
                with_capacity=with_capacity,
                restriction=restriction,
            )
            decision, clusters = run(given), self.clusters.clusters
            is_asked, is_new = bool(restriction and restriction.by), not restriction or restriction.goal is None
            may_bend = BEND in self.rules and is_new and not is_asked
            if may_bend and decision.failure and not decision.failure.is_fault:
                decision = bending.in_fewer_groups(decision, clusters, given, run)
            if decision.failure and not decision.failure.is_fault and restriction is None:
                decision = self._contend(decision, decision.failure, given, contend)
                decision = partial.with_what_fits(decision, profile.pipeline, given)
            if (self.holds or is_asked) and is_new and holding.may_take_away(decision):
                again = functools.partial(run, given.of_second_try)
                decision = holding.Holder(self.check, again, self._admits).checked(decision, restriction)
            is_spread = binding.placement is not None and binding.placement.spread_constraints
            if is_new and not decision.failure and (is_spread or spread.ANNOTATION in binding.annotations):
                decision = bending.noted(decision, clusters, may_note=may_bend)
            if (components := self.target_components(binding)) is not None:
                decision = dataclasses.replace(decision, components=components)
            if (
                not decision.failure
                and (with_capacity or _may_need_room_for_a_surge(decision))
                and patches.changes_spec(decision)
            ):
                decision.attempts[-1].estimate()
            return decision
        finally:
            self._deciding.reset(token)

    def assume(
        self,
        binding: Binding,
        targets: Mapping[str, int],
        now: float = 0.0,
        *,
        is_move: bool = False,
        is_partial: bool = False,
    ) -> Callable[[], None]:
        """Let later decisions count on these targets. Returns the way to take that back if the write fails.

        A move's surge counts whatever the feature gates say, or many moves at once would be promised the same capacity.
        So does a partial placement, or its next try would be.

        Once the binding is stored with them, call `bindings.forget_intent`.
        """
        self.bindings.intend(binding.key, targets)
        # As in Karmada, ClusterResourceBindings take no capacity.
        counts = (is_move or is_partial or self.protects_from_overcommit) and binding.is_workload and binding.namespace
        # A Job is Healthy before it has a pod, and reports none as ready.
        until_summarized = binding.is_job or is_partial or self.sharing is not None
        give_back = None
        if counts:
            give_back = self.ledger.record(
                binding, targets, now, until_summarized=until_summarized, is_partial=is_partial
            )

        def roll_back() -> None:
            self.bindings.forget_intent(binding.key)
            if give_back:
                give_back()

        return roll_back

    def suppose(self, binding: Binding, targets: Mapping[str, int]) -> None:
        """For an overlay: like `assume`, but the targets take capacity whatever the feature gates say."""
        self.bindings.intend(binding.key, targets)
        self.ledger.record(binding, targets, 0.0)

    async def start(self) -> None:
        """Run the start hooks, once the clusters and bindings are known."""
        await asyncio.gather(*(profile.lifetime.start() for profile in self.profiles.values()))

    async def poll(self) -> None:
        await asyncio.gather(*(profile.lifetime.poll() for profile in self.profiles.values()))

    async def close(self) -> None:
        for profile in self.profiles.values():
            await profile.lifetime.close()

    def _as_it_is_for(self, key: Key) -> "Decider":
        """Without the claims that a binding may pass."""
        waiter = self.sharing and self.sharing.line.get(key)
        if not (self.sharing and waiter and (passed := self.sharing.claims.passed_by(waiter))):
            return self
        view, own = self.overlay(), self.sharing.claims.get(key)
        for claimant, rest in passed.items():
            view.ledger.claim(claimant, rest)
        # A resource model counts in steps, and may never show the gaps that victims have left.
        for name in own.record.replicas if own and own.record.victims else ():
            if (cluster := view.clusters.clusters.get(name)) and cluster.model_nodes is not None:
                view.clusters.put(msgspec.structs.replace(cluster, model_nodes=None))
        return view

    def _admits(self, binding: Binding, targets: Mapping[str, int]) -> bool:
        return not (self.sharing and self.sharing.queues(binding.scheduler_name).excess(binding, targets))

    def _contend(self, decision: Decision, failure: Failure, given: Answers, contend: Contend) -> Decision:
        binding = decision.binding
        if not (self.sharing and (waiter := self.sharing.line.get(binding.key))):
            return decision
        if binding.key in self.sharing.unevicted:
            contend = "no"  # It is about to be a victim itself.
        profile, claim = self.profiles[binding.scheduler_name], None
        barred = self.workloads.why_it_may_not_preempt(binding)
        if self.workloads.of(binding).facts.is_suspended and contend != "no":
            # It has no pods to hold room for, either.
            claim, contend = post_filter.ClaimWrite(None), "no"
        if barred and decision.attempts[-1].cycle.tracing and profile.hooks["postFilter"]:
            decision.attempts[-1].cycle.note(f"it preempts nothing, as {barred}")

        def allows(targets: Mapping[str, int]) -> bool:
            """Or its victims would go for targets that it is then held from."""
            if not (self.holds and binding.targets):
                return True
            check, cause = self.check, holding.cause_of(binding, decision.attempts[-1])
            return not threats.refused(check.threats(binding, check.with_idle_targets(binding, targets, cause), cause))

        may_evict = contend == "evict" and not barred
        context = Context(self.sharing, waiter, profile.pipeline, given, self._with_targets, may_evict, allows)
        try:
            claim = claim if contend == "no" else post_filter.contend(context, profile, decision.attempts)
        except outcomes.SchedulingError as error:
            return dataclasses.replace(decision, targets=None, failure=outcomes.failure_of(error))
        return dataclasses.replace(decision, failure=post_filter.worded(failure, binding, context, claim), claim=claim)

    @contextlib.contextmanager
    def _with_targets(self, targets: Mapping[Key, Mapping[str, int]]) -> Iterator[None]:
        """Plugins see these bindings with other targets."""
        other = self._deciding.get().overlay() if targets else self._deciding.get()
        for key, each in targets.items():
            other.bindings.intend(key, each)
        token = self._deciding.set(other)
        try:
            yield
        finally:
            self._deciding.reset(token)
