"""The estimate from each cluster's own status."""

import numpy as np

from moorage import NO_OPINION, Cycle, Estimate, Handle, Plugin

# One less than the largest count, which stands for "no limit".
_MOST = 2**31 - 2


class ClusterCapacity(Plugin):
    """Estimates from a cluster's resource summary and resource models, less recent placements."""

    def __init__(self, handle: Handle) -> None:
        self._models = "CustomizedClusterResourceModeling" in handle.gates

    def estimate_fleet(self, cycle: Cycle) -> Estimate:
        binding, capacity, models = cycle.binding, cycle.capacity, self._models
        if pods := binding.components if cycle.counts_sets else binding.group:
            return Estimate(
                np.minimum(capacity.sets(pods, cycle.feasible, models=models), _MOST),
                lambda cluster: capacity.set_limit(cluster, pods, models=models),
                NO_OPINION,
            )
        return Estimate(
            np.minimum(capacity.replicas(binding.requirements, models=models), _MOST),
            lambda cluster: capacity.replica_limit(cluster, binding.requirements, models=models),
            NO_OPINION,
        )
