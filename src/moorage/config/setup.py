"""Everything that decisions depend on, checked and ready to build deciders from."""

import dataclasses
from collections.abc import Sequence

from moorage.api.metadata import Kind
from moorage.api.versions import Version
from moorage.clock import SYSTEM, Clock
from moorage.config.registry import Registry
from moorage.decision.decider import Decider
from moorage.framework.handle import Estimators
from moorage.framework.metrics import FrameworkMetrics
from moorage.framework.profile import ResolvedProfile
from moorage.reserve.reserve import Terms
from moorage.safety.acceptance import MayLose


@dataclasses.dataclass(frozen=True)
class Setup:
    registry: Registry
    profiles: Sequence[ResolvedProfile]
    gates: frozenset[str]
    karmada: Version
    propagate_empty_workloads: bool
    metadata_of: Sequence[Kind] = ()
    rules: frozenset[str] = frozenset()
    may_lose: Sequence[MayLose] = ()
    reserve: Terms | None = None

    @property
    def shares_capacity(self) -> bool:
        return any(each.shares_capacity for each in self.profiles)

    def without_estimators(self) -> "Setup":
        needing = {each.name for each in self.registry if each.asks_estimators}
        return dataclasses.replace(self, profiles=[each.without(needing) for each in self.profiles])

    def decider(
        self, *, estimators: Estimators | None = None, timings: FrameworkMetrics | None = None, clock: Clock = SYSTEM
    ) -> Decider:
        """A new, empty decider with plugins of its own. Raises UsageError when one cannot be built."""
        return Decider(
            self.profiles,
            gates=self.gates,
            karmada=self.karmada,
            propagate_empty_workloads=self.propagate_empty_workloads,
            metadata_of=self.metadata_of,
            rules=self.rules,
            may_lose=self.may_lose,
            reserve=self.reserve,
            estimators=estimators,
            timings=timings,
            clock=clock,
        )
