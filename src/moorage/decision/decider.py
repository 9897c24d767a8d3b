"""The state that decisions are made in. The scheduler, the previews and the descheduler each hold one."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from moorage.api.binding import Binding
from moorage.decision import assumptions, decide, need
from moorage.decision.bindings import BindingStore
from moorage.fleet.store import FleetStore
from moorage.framework import answers
from moorage.framework.handle import Estimators, Services
from moorage.framework.metrics import FrameworkMetrics
from moorage.framework.profile import Profile, ResolvedProfile


class Decider:
    """Fill `clusters` and `bindings`, then for each binding that it `serves`: `assess`, `decide`, `assume`."""

    def __init__(
        self,
        profiles: Sequence[ResolvedProfile],
        *,
        gates: frozenset[str],
        propagate_empty_workloads: bool = False,
        estimators: Estimators | None = None,
        timings: FrameworkMetrics | None = None,
    ) -> None:
        """Builds the plugins, so it raises `InvalidConfiguration` when one refuses its arguments."""
        self.gates = gates
        self.clusters = FleetStore()
        self.bindings = BindingStore()
        self.assumptions = assumptions.Assumptions(self.clusters.rooms)
        self.protects_from_overcommit = "SchedulingOvercommitProtection" in gates
        services = Services(self.clusters, self.bindings, gates, estimators)
        self.profiles: Mapping[str, Profile] = {
            each.scheduler_name: Profile(
                each, services, propagate_empty_workloads=propagate_empty_workloads, timings=timings
            )
            for each in profiles
        }

    def serves(self, binding: Binding) -> bool:
        return binding.scheduler_name in self.profiles and not binding.suspended and binding.is_claimed

    def assess(self, binding: Binding) -> need.Need:
        return need.assess(binding, self.clusters.clusters, self.gates)

    async def decide(
        self,
        binding: Binding,
        *,
        tracing: bool = False,
        ask: Callable[[answers.Question], Awaitable[None]] = answers.Question.ask,
        given: answers.Answers | None = None,
    ) -> decide.Decision:
        """Waits only for async hooks, and never after the run that counts: `assume` at once to claim its capacity.

        `given` holds what the hooks answered in an earlier call for the same binding, so that they are not asked again.
        """
        profile, given = self.profiles[binding.scheduler_name], given or answers.Answers()
        while True:
            try:
                return decide.decide(binding, self.clusters.current(), profile, given, tracing=tracing)
            except answers.Pending as pending:
                question = pending.question
            await ask(question)

    def assume(self, binding: Binding, targets: Mapping[str, int], now: float = 0.0) -> Callable[[], None]:
        """Let later decisions count on these targets. Returns the way to take that back if the write fails.

        Once the binding is stored with them, call `bindings.forget_intent`.
        """
        self.bindings.intend(binding.key, targets)
        # As in Karmada, ClusterResourceBindings take no capacity.
        counts = self.protects_from_overcommit and binding.is_workload and binding.namespace
        unassume = self.assumptions.record(binding, targets, now) if counts else None

        def roll_back() -> None:
            self.bindings.forget_intent(binding.key)
            if unassume:
                unassume()

        return roll_back

    async def close(self) -> None:
        for profile in self.profiles.values():
            await profile.close()
