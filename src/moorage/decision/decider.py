"""The profiles, and the state that they decide on. The scheduler, the previews and the descheduler each hold one."""

import asyncio
import contextlib
import contextvars
import copy
import dataclasses
import datetime
import functools
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence

import msgspec

from moorage.admission.admission import Admission
from moorage.admission.trials import Contend
from moorage.api import jobs, sets, sharing, versions
from moorage.api.binding import Binding, Key
from moorage.api.frozen import FrozenDict
from moorage.api.metadata import Kind
from moorage.api.resources import Component
from moorage.clock import SYSTEM, Clock, Stopped, Work
from moorage.decision import decide, device_notices, need, outgrowing, patches, reserving
from moorage.decision.decide import Decision, MoveWrite
from moorage.decision.mending import Mender
from moorage.decision.rules import COUNT, HOLD, NODE_POOLS, OVERCOMMIT
from moorage.framework import outcomes
from moorage.framework.answers import Answers
from moorage.framework.failures import Failure
from moorage.framework.handle import Bindings, Estimators, Services
from moorage.framework.hooks import Pending, Question
from moorage.framework.metrics import FrameworkMetrics
from moorage.framework.profile import Profile, ResolvedProfile
from moorage.framework.run import Notice, Restriction
from moorage.framework.workloads import WorkloadStore
from moorage.reserve.displaced import Role
from moorage.reserve.reserve import Reserve, Terms
from moorage.safety.acceptance import Acceptance, MayLose
from moorage.safety.check import Check
from moorage.state import division
from moorage.state.bindings import BindingStore
from moorage.state.ledger import Ledger
from moorage.state.state import State
from moorage.state.store import FleetStore

Ask = Callable[[Question], Awaitable[None]]
_NOT_READ = Failure(outcomes.SchedulingError.reason, "Its workload has not been read yet.")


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
        reserve: Terms | None = None,
        estimators: Estimators | None = None,
        timings: FrameworkMetrics | None = None,
        clock: Clock = SYSTEM,
    ) -> None:
        """Builds the plugins, so it raises `InvalidConfiguration` when one refuses its arguments."""
        self.gates, self.karmada = gates, karmada
        self.workloads, self._acceptance = WorkloadStore(metadata_of), Acceptance(may_lose)
        self.sees_nodes = any(NODE_POOLS in each.args for each in profiles)
        """Whether pools and devices count."""
        self.state, self.work = State(karmada, clock, self.as_seen, self.as_counted), Work()
        self.rules = rules
        """What is in force only because of the default preset: `moorage.decision.rules`, and plugins by name."""
        self.on_wake: Callable[[str, Sequence[Key] | None], None] = lambda _scheduler_name, _keys: None
        """Told of each `handle.wake`."""
        self.estimators, self.has_estimators = estimators, estimators is not None
        self.protects_from_overcommit = OVERCOMMIT in gates
        # Snapshots share the plugins, whose handles must show whichever of them is deciding.
        self._deciding = deciding = contextvars.ContextVar("deciding", default=self)
        services = Services(
            lambda: deciding.get().clusters.current(),
            Bindings(lambda: deciding.get().bindings),
            gates,
            self.workloads,
            lambda name, keys: self.on_wake(name, keys),
            self.work,
            estimators,
            lambda name: admission.queues(name) if (admission := deciding.get().admission) else None,
        )
        self.admission: Admission | None = None
        self.profiles: Mapping[str, Profile] = {
            each.scheduler_name: Profile(
                each, services, propagate_empty_workloads=propagate_empty_workloads, timings=timings
            )
            for each in profiles
        }
        if any(each.shares_capacity for each in profiles):
            self.admission = Admission(self)
        self.reserve: Reserve | None = None
        if reserve:
            self.keep_reserve(reserve)

    def keep_reserve(self, terms: Terms) -> Reserve:
        self.reserve = Reserve(terms, self.state, functools.partial(self._role_of, terms))
        return self.reserve

    def _role_of(self, terms: Terms, binding: Binding) -> Role:
        return reserving.role_of(binding, self.can_decide(binding), self.admission, terms.protect_priority)

    @property
    def clusters(self) -> FleetStore:
        return self.state.clusters

    @property
    def ledger(self) -> Ledger:
        return self.state.ledger

    @property
    def bindings(self) -> BindingStore:
        return self.state.bindings

    @property
    def clock(self) -> Clock:
        return self.state.clock

    def snapshot(self) -> "Decider":
        """For a what-if. Only the workloads' facts are shared, since the check for losses needs the latest."""
        other = copy.copy(self)
        other.state = self.state.snapshot()
        other.admission = self.admission and Admission(other, self.admission)
        if reserve := self.reserve:
            other.reserve = reserve.snapshot(other.state, functools.partial(other._role_of, reserve.terms))
        return other

    def preview_at(self, now: datetime.datetime) -> None:
        """No time passes in a preview, and nothing waits for a delay."""
        self.state.clock = Stopped(now.timestamp())
        if self.admission:
            self.admission.skips_delays = True

    def as_karmada(self, but: Collection[str] = ()) -> "Decider":
        """Without the default's rules, `but` for these. All else is shared with this one."""
        other, dropped = copy.copy(self), self.rules.difference(but)
        other.rules = self.rules - dropped
        other.sees_nodes &= NODE_POOLS not in dropped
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

    def can_decide(self, binding: Binding) -> bool:
        return self.serves(binding) and binding.placement is not None and not (binding.deleting or need.fault(binding))

    def assess(self, binding: Binding) -> need.Need:
        found = need.assess(self.as_seen(binding), self.clusters.clusters, self.gates, self.karmada)
        may_run_again = found.decides and found not in (need.Need.FAULTY, need.Need.MOVING) and binding.is_job
        return need.Need.FINISHED if may_run_again and self.workloads.of(binding).facts.is_complete else found

    def notes(self, binding: Binding) -> dict[str, str | None]:
        """The annotations that are out of date, and that no decision would write."""
        notes: dict[str, str | None] = {jobs.ANNOTATION: None}
        if binding.is_job:
            notes[jobs.ANNOTATION] = jobs.note(binding, is_complete=self.workloads.of(binding).facts.is_complete)
        if self.admission and binding.targets and self.can_decide(binding):
            notes[sharing.ADMISSION] = outgrowing.note(self.admission, self.as_counted(binding))
        return {key: text for key, text in notes.items() if binding.annotations.get(key) != text}

    def outgrown(self, binding: Binding) -> Decision | None:
        """None unless an edit of its pods has taken its queue over a limit."""
        if not (self.admission and outgrowing.excess(self.admission, seen := self.as_counted(binding))):
            return None
        decision = outgrowing.decide(self.admission, self.check, seen)
        return dataclasses.replace(decision, components=self.target_components(binding))

    def wants_recheck(self, binding: Binding) -> bool:
        token = self._deciding.set(self)
        try:
            return self.profiles[binding.scheduler_name].wants_recheck(self.as_seen(binding))
        finally:
            self._deciding.reset(token)

    def as_seen(self, binding: Binding) -> Binding:
        """As placement counts it."""
        return self._completed(binding, pods=COUNT in self.rules)

    def as_counted(self, binding: Binding) -> Binding:
        """As queues and reports count it, and as it is among the `bindings`."""
        return self._completed(binding, pods=COUNT in self.rules or self.admission is not None)

    def _completed(self, binding: Binding, *, pods: bool) -> Binding:
        # Karmada 1.15 ignores components, and takes whatever has no replicas for a plain object.
        if self.karmada < versions.WORKLOADS_WITHOUT_REPLICAS:
            binding = binding.as_stated()
            requirements = binding.requirements if binding.replicas else None
            binding = msgspec.structs.replace(binding, components=(), requirements=requirements)
        return self.workloads.completed(binding, pods=pods, devices=self.sees_nodes).binding

    def target_components(self, binding: Binding) -> Sequence[Component] | None:
        """What each of the binding's targets should list. None for a Karmada whose targets list none."""
        if self.karmada < versions.COMPONENTS_IN_TARGETS:
            return None
        binding = binding.as_stated()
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
        view, profile = self._without_outranked_claims(binding.key), self.profiles[binding.scheduler_name]
        is_awaited = self.workloads.is_awaited(binding, pods=COUNT in self.rules, devices=self.sees_nodes)
        if is_awaited and (sharing.lacking(binding) or not binding.targets):
            return Decision(binding, (), None, _NOT_READ)
        seen, token = self.as_seen(binding), self._deciding.set(view)
        try:
            fleet, clusters = view.clusters.current(), self.clusters.clusters
            mender = Mender(self, binding, profile, view.reserve, self._with_targets)

            def run_for(it: Binding) -> Callable[..., Decision]:
                return functools.partial(
                    decide.decide, it, fleet, profile, self.clock, tracing=tracing, with_capacity=with_capacity
                )

            def again(it: Binding, within: Restriction) -> Decision:
                return mender.decide(run_for(it), given.of_second_try, within, "no")

            decision = mender.decide(run_for(seen), given, restriction, contend)
            if view.reserve and (restriction is None or restriction.goal is None):
                decision = reserving.checked(decision, view.reserve, restriction, again)
            if seen.stated and seen.replicas and not seen.is_counted and decision.targets:
                # Karmada scales each copy to its target's replicas, although we have placed it whole.
                whole = {name: replicas or seen.replicas for name, replicas in decision.targets.items()}
                decision = dataclasses.replace(decision, targets=whole)
            if seen.stated and self.sees_nodes and decision.attempts:
                doubt = self.workloads.completed(binding).of_devices
                decision.attempts[-1].trace.notices += device_notices.of(decision, doubt, clusters)
            if self.admission and decision.attempts and (fault := self.workloads.time_limit(binding).fault):
                decision.attempts[-1].trace.notices.append(
                    Notice("InvalidTimeLimit", f"Its time limit is left out, as {fault}.")
                )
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
        *,
        move: MoveWrite | None = None,
        is_partial: bool = False,
        growing: Mapping[str, int] = FrozenDict(),
    ) -> Callable[[], None]:
        """Let later decisions count on these targets. Returns the way to take that back if the write fails.

        A move's surge counts whatever the feature gates say, or many moves at once would be promised the same capacity.
        So does a partial placement, or its next try would be, and one with replicas that are `growing` a pool.

        Once the binding is stored with them, call `bindings.forget_intent`.
        """
        # What a claim has kept stays kept until the pods are there. A preview shows what comes after that.
        claim = self.admission.claims.get(binding.key) if self.admission and not self.admission.skips_delays else None
        self.bindings.intend(binding.key, targets, move.goal if move else None)
        # As in Karmada, ClusterResourceBindings take no capacity.
        is_protected = move is not None or is_partial or bool(growing) or self.protects_from_overcommit
        counts = is_protected and binding.namespace and self.as_seen(binding).is_workload
        # A Job is Healthy before it has a pod, and reports none as ready. A move steps on before any summary.
        until_summarized = binding.is_job or is_partial or bool(move and move.goal) or self.admission is not None
        give_back = None
        if counts:
            give_back = self.state.assume(
                binding,
                targets,
                until_summarized=until_summarized,
                is_partial=is_partial,
                growing=growing,
                claimed=claim.by_cluster if claim else {},
            )

        def roll_back() -> None:
            self.bindings.forget_intent(binding.key)
            if give_back:
                give_back()

        return roll_back

    async def start(self) -> None:
        """Run the start hooks, once the clusters and bindings are known."""
        await asyncio.gather(*(profile.lifetime.start() for profile in self.profiles.values()))

    async def poll(self) -> None:
        await asyncio.gather(*(profile.lifetime.poll() for profile in self.profiles.values()))

    async def close(self) -> None:
        for profile in self.profiles.values():
            await profile.lifetime.close()

    def _without_outranked_claims(self, key: Key) -> "Decider":
        waiter = self.admission and self.admission.pending.get(key)
        if not (self.admission and waiter and (passed := self.admission.claims.passed_by(waiter))):
            return self
        view, own = self.snapshot(), self.admission.claims.get(key)
        for claimant, rest in passed.items():
            view.ledger.claim(claimant, rest)
        # A resource model counts in steps, and may never show the gaps that victims have left.
        for name in own.record.replicas if own and own.record.victims else ():
            if (cluster := view.clusters.clusters.get(name)) and cluster.model_nodes is not None:
                view.clusters.put(msgspec.structs.replace(cluster, model_nodes=None))
        return view

    @contextlib.contextmanager
    def _with_targets(self, targets: Mapping[Key, Mapping[str, int]]) -> Iterator[None]:
        """Plugins see these bindings with other targets."""
        other = self._deciding.get().snapshot() if targets else self._deciding.get()
        for key, each in targets.items():
            other.bindings.intend(key, each)
        token = self._deciding.set(other)
        try:
            yield
        finally:
            self._deciding.reset(token)
