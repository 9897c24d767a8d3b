"""No new replicas for a cluster that cannot start them."""

import numpy as np

from moorage import Bounds, Cycle, Mask, Plugin, Strategy, Unschedulable, placing

_REASON = "cluster(s) could not start more replicas"


class HoldUnavailable(Plugin):
    """Gives no more replicas to clusters that are down, tainted or suspended. A suspended one keeps its share.

    A scale-down takes the replicas that do not serve before those that do.
    """

    treats_alike = True

    def pre_filter(self, cycle: Cycle) -> None:
        cycle.shed_idle_first()

    def filter_fleet(self, cycle: Cycle) -> Bounds | None:
        binding, fleet = cycle.binding, cycle.fleet
        down = fleet.cached(HoldUnavailable, lambda: fleet.where(lambda cluster: cluster.down))
        if not (binding.targets or (np.count_nonzero(down) and np.count_nonzero(down & cycle.feasible))):
            return None
        if not binding.is_counted or cycle.placement.strategy in (None, Strategy.DUPLICATED):
            return None
        states = {
            "down": down,
            "tainted": _tainted_targets(cycle),
            "suspended": _suspended(cycle),
        }
        unavailable = np.logical_or.reduce(list(states.values())) & cycle.feasible
        kept = cycle.held * states["suspended"]
        if not (unavailable.any() or kept.any()):
            return None
        for state, clusters in states.items() if cycle.tracing else ():
            if names := [each.name for each in fleet.at(clusters & cycle.feasible)]:
                cycle.note(f"HoldUnavailable: no more replicas for {placing.some(names)}: {state}")
        return Bounds(_REASON, least=kept, most=np.where(unavailable, cycle.held, cycle.most), stays=kept > 0)

    def pre_score(self, cycle: Cycle) -> None:
        """Bounds do not hold against scaling to zero, and Karmada deletes a suspended copy whose target is gone."""
        if not cycle.binding.replicas and cycle.is_bounded and cycle.stays.any():
            names = [each.name for each in cycle.fleet.at(cycle.stays & cycle.feasible)]
            if names and cycle.binding.dispatch_suspended:
                raise Unschedulable(f"Dispatching is suspended, so the replicas on {placing.some(names)} stay.")


def _tainted_targets(cycle: Cycle) -> Mask:
    """TaintToleration refuses the other clusters."""
    tolerations, targets = cycle.placement.cluster_tolerations, cycle.fleet.at(cycle.current)
    return cycle.fleet.named(each.name for each in targets if any(taint.repels(tolerations) for taint in each.taints))


def _suspended(cycle: Cycle) -> Mask:
    """A workload that runs nowhere yet is placed as usual, so that it can be released cluster by cluster."""
    binding = cycle.binding
    if not (binding.dispatch_suspended and binding.targets):
        return cycle.fleet.named(())
    return cycle.fleet.named(filter(binding.is_suspended_on, cycle.fleet.names))
