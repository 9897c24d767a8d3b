"""The built-in plugins, written against the public API only.

The table names them without importing them: `--help` lists it, and a plugin that is off costs nothing.
"""

from typing import NamedTuple


class BuiltIn(NamedTuple):
    name: str
    module: str
    on_by_default: bool = True
    core: bool = False
    gate: str = ""


BUILT_IN = (
    BuiltIn("PrioritySort", "priority_sort", core=True),
    BuiltIn("APIEnablement", "api_enablement"),
    BuiltIn("TaintToleration", "taint_toleration"),
    BuiltIn("ClusterAffinity", "cluster_affinity"),
    BuiltIn("SpreadConstraint", "spread_constraint"),
    BuiltIn("ClusterEviction", "cluster_eviction"),
    BuiltIn("WorkloadAffinity", "workload_affinity", gate="WorkloadAffinity"),
    BuiltIn("WorkloadAntiAffinity", "workload_affinity", gate="WorkloadAffinity"),
    BuiltIn("ClusterLocality", "cluster_locality"),
    BuiltIn("ClusterCapacity", "cluster_capacity", core=True),
    BuiltIn("SchedulerEstimator", "scheduler_estimator", core=True),
    BuiltIn("DefaultSelector", "default_selector", core=True),
    BuiltIn("DefaultAssigner", "default_assigner", core=True),
    BuiltIn("DefaultBinder", "default_binder", core=True),
    BuiltIn("TopologySpread", "topology_spread", on_by_default=False),
    BuiltIn("CapacityFit", "capacity_fit", on_by_default=False),
    BuiltIn("ReplicaLimits", "replica_limits", on_by_default=False),
    BuiltIn("ClusterProperty", "cluster_property", on_by_default=False),
    BuiltIn("PreferHighScore", "prefer_high_score", on_by_default=False),
    BuiltIn("ClusterExpression", "cluster_expression", on_by_default=False),
    BuiltIn("Extender", "extender", on_by_default=False),
)
