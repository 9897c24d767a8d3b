"""Some of a workload's replicas, when not all fit."""

from moorage import Cycle, Plugin


class PartialPlacement(Plugin):
    """Places the divided replicas that fit, and the rest when room comes. Never for a Job or a set of components."""

    treats_alike = True

    def pre_filter(self, cycle: Cycle) -> None:
        if not cycle.binding.is_job:
            cycle.allow_partial()
