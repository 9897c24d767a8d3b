"""Scaling that never moves a workload out of a cluster."""

import numpy as np

from moorage import Bounds, Cycle, Mask, Plugin, Strategy, Unschedulable, placing


class StayPut(Plugin):
    """Keeps a workload in the clusters that run it. If it cannot grow there or beside them, it is Unschedulable."""

    treats_alike = True

    def filter_fleet(self, cycle: Cycle) -> Bounds | None:
        # The regions of a Duplicated workload are chosen again at every change, which would undo its staying.
        if not (_is_resized(cycle) or cycle.placement.spread_constraints) or not (running := _running(cycle)).any():
            return None
        if _is_resized(cycle):
            _require_term_with(cycle, running)
        if cycle.tracing:
            cycle.note(f"StayPut: it stays on {placing.some([each.name for each in cycle.fleet.at(running)])}")
        least = running.astype(np.int64) if placing.is_divided(cycle) else None
        return Bounds("cluster(s) had no room for a replica that has to stay", least=least, stays=running)


def _require_term_with(cycle: Cycle, running: Mask) -> None:
    """A later affinity term is tried when the one in use has no room."""
    fleet, in_use = cycle.fleet, cycle.placement.term(cycle.binding.observed_term)
    if cycle.term and in_use and cycle.term is not in_use:
        here, there = (
            np.logical_or.reduce([fleet.matching(each) for each in (term, *term.overflow)])
            for term in (in_use, cycle.term)
        )
        if names := [each.name for each in fleet.at(running & here & ~there)]:
            raise Unschedulable(f"This term would take it off {placing.some(names)}.")


def _is_resized(cycle: Cycle) -> bool:
    """Other than a Duplicated one, a steady workload is decided only when it has changed in size."""
    binding = cycle.binding
    if cycle.placement.strategy is not Strategy.DUPLICATED:
        return True
    # `held` is lower where the replicas themselves have outgrown a cluster.
    return binding.is_counted and bool((cycle.held[cycle.current] != binding.replicas).any())


def _running(cycle: Cycle) -> Mask:
    """None in a failover, where running anywhere matters more, and none if there are too few replicas for all."""
    binding, fleet = cycle.binding, cycle.fleet
    names = [name for name, count in binding.targets.items() if count or not binding.is_counted]
    is_leaving = binding.evicting or any(each is None or each.terminating for each in map(fleet.get, names))
    needed = len(names) if placing.is_divided(cycle) else 1
    is_too_small = binding.is_counted and binding.replicas < needed
    return fleet.named(names if binding.is_workload and cycle.is_steady and not (is_leaving or is_too_small) else ())
