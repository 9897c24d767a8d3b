"""The estimate from each cluster's own estimator, which sees its nodes."""

from collections.abc import Mapping

import numpy as np

from moorage import NO_OPINION, Cycle, Estimate, Handle, Ints, Limit, Plugin

_LIMIT = Limit("room", "according to the cluster's estimator, which counts nodes, taints and quotas")


class SchedulerEstimator(Plugin):
    """Asks the clusters' estimators. A cluster that gives no answer keeps its other estimates."""

    timeout = None  # --scheduler-estimator-timeout applies, and keeps the answers that came in time.

    def __init__(self, handle: Handle) -> None:
        if handle.estimators is None:
            raise ValueError("it needs --enable-scheduler-estimator")
        self._estimators = handle.estimators

    async def estimate_fleet(self, cycle: Cycle) -> Estimate:
        """The framework shows as feasible only the clusters whose answers it needs now."""
        binding, fleet = cycle.binding, cycle.fleet
        names = [cluster.name for cluster in fleet.at(cycle.feasible)]
        assumed = {name: workloads for name in names if (workloads := fleet.assumed(name))}
        if pods := binding.components if cycle.counts_sets else binding.group:
            answers = await self._estimators.component_sets(names, binding.resource, pods, assumed)
        else:
            answers = await self._estimators.replicas(names, binding.resource, binding.requirements, assumed)
        if cycle.tracing and (silent := [name for name in names if name not in answers]):
            cycle.note(f"no answer from the estimators of {', '.join(silent)}")
        ceiling = _column(cycle, answers.ceilings) if answers.ceilings else NO_OPINION
        return Estimate(_column(cycle, answers), lambda _: _LIMIT, ceiling)


def _column(cycle: Cycle, counts: Mapping[str, int]) -> Ints:
    column = np.full(len(cycle.fleet), NO_OPINION)
    column[[cycle.fleet.rows[name] for name in counts]] = list(counts.values())
    return column
