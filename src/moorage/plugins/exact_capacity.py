"""Capacity where Karmada's count is plainly wrong: beside the resource models, and for a workload that has grown."""

import numpy as np

from moorage import (
    NO_OPINION,
    SKIP,
    Binding,
    Bounds,
    Cluster,
    Cycle,
    Estimate,
    Handle,
    Limit,
    Plugin,
    Refusal,
    Skip,
    placing,
)

_REASON = "cluster(s) were too small for the workload"
_MOST = 2**31 - 2


class ExactCapacity(Plugin):
    """Counts what the resource models leave out, and no more of a workload's own replicas than its clusters can hold.

    A summary does not say whose pods it counts. What is sure is that they hold no more than the cluster has.
    """

    treats_alike = True

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def recheck(self, binding: Binding) -> bool:
        targets = filter(None, map(self._handle.fleet.get, binding.targets))
        return any(_is_outgrown(binding, cluster) for cluster in targets)

    def pre_filter(self, cycle: Cycle) -> Skip | None:
        cycle.count_exactly()
        if not cycle.binding.targets:
            return SKIP
        if cycle.binding.is_counted and (outgrown := _outgrown(cycle)):
            most = cycle.held.copy()
            for cluster in outgrown:
                fit, limit = _when_empty(cycle.binding, cluster)
                most[cycle.fleet.rows[cluster.name]] = fit
                cycle.note(f"ExactCapacity: {cluster.name} can hold {fit} of its replicas: {limit.detail}")
            cycle.limit_held(most)
        return None

    def filter_fleet(self, cycle: Cycle) -> list[Bounds | Refusal] | None:
        binding = cycle.binding
        if not binding.targets:
            return None
        outgrown = _outgrown(cycle)
        # Under bounds a division starts from `held`, and a target is taken to hold its set of components.
        if cycle.counts_sets:
            too_small = Refusal(
                cycle.fleet.named(each.name for each in outgrown),
                _REASON,
                lambda cluster: f"has been outgrown: {_when_empty(binding, cluster)[1].detail}",
                for_lack_of_room=True,
            )
            return [Bounds(_REASON), too_small]
        return [Bounds(_REASON)] if outgrown and binding.is_counted else None

    def estimate_fleet(self, cycle: Cycle) -> Estimate | None:
        binding = cycle.binding
        if not (binding.is_counted and binding.targets):
            return None
        replicas = np.full(len(cycle.fleet), NO_OPINION)
        for cluster in filter(lambda each: each.summary.allocatable, cycle.fleet.at(cycle.current)):
            row = cycle.fleet.rows[cluster.name]
            replicas[row] = max(0, _when_empty(binding, cluster)[0] - cycle.held[row])
        return Estimate(replicas, lambda cluster: _when_empty(binding, cluster)[1])


def _outgrown(cycle: Cycle) -> list[Cluster]:
    if not cycle.minds_capacity:
        return []
    return [each for each in cycle.fleet.at(cycle.current) if _is_outgrown(cycle.binding, each)]


def _is_outgrown(binding: Binding, cluster: Cluster) -> bool:
    """A suspended copy has not grown, and the summary of a cluster that is down proves nothing."""
    if cluster.down or not cluster.summary.allocatable or binding.is_suspended_on(cluster.name):
        return False
    return _when_empty(binding, cluster)[0] < (binding.targets[cluster.name] if binding.is_counted else 1)


def _when_empty(binding: Binding, cluster: Cluster) -> tuple[int, Limit]:
    """How many replicas, or sets, the cluster could hold if nothing else ran there, and its pools were full-grown."""
    needs: dict[str, int] = {}
    for pods in binding.pods(1):
        for name, amount in pods.amounts.items() if pods.replicas > 0 else ():
            needs[name] = needs.get(name, 0) + amount * pods.replicas
    if not needs:
        return _MOST, Limit("room", "it requests nothing")
    totals = placing.at_its_largest(cluster, needs)
    name = min(needs, key=lambda each: totals[each] // needs[each])
    has, need = (placing.amounts({name: amounts[name]}) for amounts in (totals, needs))
    unit = "replica" if binding.is_counted else "set"
    return min(totals[name] // needs[name], _MOST), Limit(name, f"it has {has} in all, and a {unit} needs {need}")
