"""What a cluster's nodes are like, and how many more it can get."""

import functools

import numpy as np

from moorage import NO_OPINION, SKIP, Cluster, Cycle, Estimate, Limit, Mask, Plugin, Refusal, Skip

_REASON = "cluster(s) had no node pool that could hold its pods"


class NodePools(Plugin):
    """Matches pods against the clusters' node pools, and lets the pools grow once the room that exists is used."""

    treats_alike = True

    def pre_filter(self, cycle: Cycle) -> Skip | None:
        if cycle.fleet.pools is None or not cycle.binding.is_workload:
            return SKIP
        cycle.count_growth()
        return None

    def filter_fleet(self, cycle: Cycle) -> Refusal | None:
        """A present target stays: its pods may be running, whatever has been declared."""
        pools, fleet = cycle.fleet.pools, cycle.fleet
        if pools is None:
            return None
        refused = np.zeros(len(fleet), bool)
        for each in cycle.binding.pods(cycle.binding.replicas):
            if each.replicas > 0:
                refused |= pools.lacks_labels(each.pod) | (~pools.could_hold(each.pod) & _judged_by_size(cycle))
        if not refused.any():
            return None
        return Refusal(refused & ~cycle.current, _REASON, _described, for_lack_of_room=True)

    def estimate_fleet(self, cycle: Cycle) -> Estimate | None:
        pools, binding = cycle.fleet.pools, cycle.binding
        if pools is None or not (binding.is_counted or cycle.counts_sets):
            return None
        used = cycle.fleet.capacity.used("cpu")
        rooms = [pools.free(each.pod, used) // each.replicas for each in binding.pods(1) if each.replicas > 0]
        return Estimate(functools.reduce(np.minimum, rooms), _limit, NO_OPINION) if rooms else None


def _judged_by_size(cycle: Cycle) -> Mask:
    """An estimator sees only today's nodes. A placement that ignores capacity may count on others to come."""
    fleet = cycle.fleet
    if cycle.minds_capacity:
        return np.ones(len(fleet), bool)
    return fleet.cached((NodePools, "declared"), lambda: fleet.where(lambda each: each.declared.pools))


def _described(cluster: Cluster) -> str:
    names = list(dict.fromkeys(each.name for each in cluster.pools))
    if not names:
        return "has no nodes"
    listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
    return f"has no node pool whose labels, taints and size suit its pods; its pools are {listed}"


def _limit(_cluster: Cluster) -> Limit:
    return Limit("nodes", "the pools that suit its pods have room for no more")
