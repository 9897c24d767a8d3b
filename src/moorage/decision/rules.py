"""What the default preset adds to Karmada's decisions, besides its plugins. A rule goes by the name that users see."""

from moorage.api import spread
from moorage.safety import threats

HOLD = threats.WOULD_LOSE
"""Plain decisions are checked for losses. The descheduler's moves and preemptions always are."""
BEND = spread.UNMET
"""A placed workload that cannot span `minGroups` gets its replicas in the groups that are left."""
OVERCOMMIT = "SchedulingOvercommitProtection"
"""Each decision sees the room that earlier ones took."""
NODE_POOLS = "NodePools"
"""A plugin. With it on, the programs also follow the members' inventories and the workloads' resource claims."""
COUNT = "CountPods"
"""Placement goes by the pods that a workload really runs, where Karmada counts fewer or none. Queues always do."""
