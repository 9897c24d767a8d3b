"""The built-in plugins, written against the public API only.

The table names them without importing them: `--help` lists it, and a plugin that is off costs nothing.
"""

import importlib
from typing import NamedTuple


class BuiltIn(NamedTuple):
    name: str
    module: str
    on_by_default: bool = True
    mends: bool = False
    """It is on by default and is not Karmada's, so the preset `karmada` leaves it off."""
    core: bool = False
    gate: str = ""
    asks_estimators: bool = False
    remedy: str = ""
    """What `explain` says of it, when it is off and would change a decision."""

    def load(self) -> object:
        return getattr(importlib.import_module(f"moorage.plugins.{self.module}"), self.name)


BUILT_IN = (
    BuiltIn("PrioritySort", "karmada.priority_sort", core=True),
    BuiltIn("APIEnablement", "karmada.api_enablement"),
    BuiltIn("TaintToleration", "karmada.taint_toleration"),
    BuiltIn("ClusterAffinity", "karmada.cluster_affinity"),
    BuiltIn("SpreadConstraint", "karmada.spread_constraint"),
    BuiltIn("ClusterEviction", "karmada.cluster_eviction"),
    BuiltIn("WorkloadAffinity", "karmada.workload_affinity", gate="WorkloadAffinity"),
    BuiltIn("WorkloadAntiAffinity", "karmada.workload_affinity", gate="WorkloadAffinity"),
    BuiltIn("ClusterLocality", "karmada.cluster_locality"),
    BuiltIn("ClusterCapacity", "karmada.cluster_capacity", core=True),
    BuiltIn("SchedulerEstimator", "karmada.scheduler_estimator", core=True, asks_estimators=True),
    BuiltIn("DefaultSelector", "spread.default_selector", core=True),
    BuiltIn("DefaultAssigner", "karmada.default_assigner", core=True),
    BuiltIn("DefaultBinder", "karmada.default_binder", core=True),
    BuiltIn("TopologySpread", "spread.topology_spread", mends=True),
    BuiltIn("CapacityFit", "capacity_fit", on_by_default=False),
    BuiltIn("ReplicaLimits", "replica_limits", on_by_default=False),
    BuiltIn("ClusterProperty", "cluster_property", on_by_default=False),
    BuiltIn("PreferHighScore", "prefer_high_score", on_by_default=False, remedy="lets scores steer the division"),
    BuiltIn("HoldUnavailable", "hold_unavailable", mends=True, remedy="sends no replicas where they cannot start"),
    BuiltIn("ExactCapacity", "exact_capacity", mends=True, remedy="counts what Karmada's estimate misses"),
    BuiltIn("NodePools", "node_pools", mends=True, remedy="counts the room that node pools can add"),
    BuiltIn("StayPut", "stay_put", on_by_default=False, remedy="keeps scaling from leaving a cluster"),
    BuiltIn("PartialPlacement", "partial_placement", on_by_default=False, remedy="places the replicas that fit"),
    BuiltIn("FairTies", "fair_ties", mends=True, remedy="spreads ties evenly over equal clusters"),
    BuiltIn("SafeMoves", "safe_moves", mends=True),
    BuiltIn("Preemption", "preemption.plugin", on_by_default=False),
    BuiltIn("TenantQueues", "queues.plugin", on_by_default=False),
    BuiltIn("ClusterExpression", "external.cluster_expression", on_by_default=False),
    BuiltIn("Extender", "external.extender", on_by_default=False),
)
