"""A binding's placement: where its replicas may go and how they are divided."""

import enum
import functools

import msgspec

from moorage.api import taints, wire
from moorage.api.affinity import Affinity


class Strategy(enum.Enum):
    DUPLICATED = "Duplicated"
    STATIC_WEIGHT = "StaticWeight"
    DYNAMIC_WEIGHT = "DynamicWeight"
    AGGREGATED = "Aggregated"


class OverflowAffinity(Affinity, frozen=True):
    name: str = msgspec.field(default="", name="affinityName")


class AffinityTerm(Affinity, frozen=True):
    """An entry of `clusterAffinities`."""

    name: str = msgspec.field(default="", name="affinityName")
    overflow: tuple[OverflowAffinity, ...] = msgspec.field(default=(), name="overflowAffinities")


class SpreadConstraint(wire.Wire, frozen=True):
    """Spread over `min_groups` to `max_groups` values of a field or label. A `max_groups` of 0 means no limit."""

    field: str = msgspec.field(default="", name="spreadByField")
    label: str = msgspec.field(default="", name="spreadByLabel")
    max_groups: wire.Int64 = 0
    min_groups: wire.Int64 = 0


class StaticWeight(msgspec.Struct, frozen=True, rename="camel"):
    target_cluster: Affinity = Affinity()
    weight: wire.Int64 = 0


class WeightPreference(msgspec.Struct, frozen=True, rename="camel"):
    static_weight_list: tuple[StaticWeight, ...] = ()
    dynamic_weight: str = ""


class ReplicaScheduling(msgspec.Struct, frozen=True, rename="camel"):
    type: str = msgspec.field(default="", name="replicaSchedulingType")
    division: str = msgspec.field(default="", name="replicaDivisionPreference")
    weight_preference: WeightPreference | None = None


class GroupByLabel(wire.Wire, frozen=True):
    group_by_label_key: str = ""


class WorkloadAffinity(wire.Wire, frozen=True):
    affinity: GroupByLabel | None = None
    anti_affinity: GroupByLabel | None = None


class Placement(msgspec.Struct, frozen=True, rename="camel", dict=True):
    cluster_affinity: Affinity | None = None
    cluster_affinities: tuple[AffinityTerm, ...] | None = None
    cluster_tolerations: tuple[taints.Toleration, ...] = ()
    spread_constraints: tuple[SpreadConstraint, ...] = ()
    replica_scheduling: ReplicaScheduling | None = None
    workload_affinity: WorkloadAffinity | None = None

    @functools.cached_property
    def strategy(self) -> Strategy | None:
        """None when `replicaScheduling` names no strategy that exists."""
        scheduling = self.replica_scheduling
        if scheduling is None or scheduling.type == "Duplicated":
            return Strategy.DUPLICATED
        if scheduling.type == "Divided" and scheduling.division == "Aggregated":
            return Strategy.AGGREGATED
        if scheduling.type == "Divided" and scheduling.division == "Weighted":
            dynamic = scheduling.weight_preference and scheduling.weight_preference.dynamic_weight
            return Strategy.DYNAMIC_WEIGHT if dynamic else Strategy.STATIC_WEIGHT
        return None

    @property
    def static_weights(self) -> tuple[StaticWeight, ...]:
        preference = self.replica_scheduling and self.replica_scheduling.weight_preference
        return preference.static_weight_list if preference else ()

    def spread_by(self, field: str) -> SpreadConstraint | None:
        """The constraint on `cluster`, `region`, `zone` or `provider`; the last one, if it is repeated."""
        for constraint in reversed(self.spread_constraints):
            if constraint.field == field:
                return constraint
        return None

    def term(self, name: str) -> AffinityTerm | None:
        return next((term for term in self.cluster_affinities or () if term.name == name), None)
