"""Scaling that never moves a workload out of a cluster."""

import numpy as np

from moorage import Bounds, Cycle, Mask, Plugin, Strategy, placing


class StayPut(Plugin):
    """Keeps a workload in the clusters that run it. If it cannot grow there or beside them, it is Unschedulable."""

    treats_alike = True

    def filter_fleet(self, cycle: Cycle) -> Bounds | None:
        if not (cycle.binding.targets and _may_have_been_resized(cycle)) or not (running := _running(cycle)).any():
            return None
        if cycle.tracing:
            cycle.note(f"StayPut: it stays on {placing.some([each.name for each in cycle.fleet.at(running)])}")
        least = running.astype(np.int64) if placing.is_divided(cycle) else None
        return Bounds("cluster(s) had no room for a replica that has to stay", least=least, stays=running)


def _may_have_been_resized(cycle: Cycle) -> bool:
    """`held` is lower where the replicas themselves have outgrown a cluster. A set's earlier size is not known."""
    binding = cycle.binding
    if not binding.is_counted:
        return True
    if cycle.placement.strategy is Strategy.DUPLICATED:
        # Its regions are chosen again at every change, which would undo its staying.
        return bool(cycle.placement.spread_constraints or (cycle.held[cycle.current] != binding.replicas).any())
    return not cycle.held.sum() == sum(binding.targets.values()) == binding.replicas


def _running(cycle: Cycle) -> Mask:
    """None in a failover, where running anywhere matters more, and none if there are too few replicas for all."""
    binding, fleet = cycle.binding, cycle.fleet
    names = [name for name, count in binding.targets.items() if count or not binding.is_counted]
    is_leaving = binding.evicting or any(each is None or each.terminating for each in map(fleet.get, names))
    needed = len(names) if placing.is_divided(cycle) else 1
    is_too_small = binding.is_counted and binding.replicas < needed
    return fleet.named(names if binding.is_workload and cycle.is_steady and not (is_leaving or is_too_small) else ())
