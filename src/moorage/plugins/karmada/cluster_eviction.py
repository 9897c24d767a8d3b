"""The filter on graceful evictions."""

from moorage import Cycle, Plugin, Refusal


class ClusterEviction(Plugin):
    """Refuses the clusters that the binding is being evicted from."""

    def filter_fleet(self, cycle: Cycle) -> Refusal | None:
        if not cycle.binding.evicting:
            return None
        return Refusal(
            cycle.fleet.named(cycle.binding.evicting),
            "cluster(s) is in the process of eviction",
            lambda _: "has a graceful eviction task of this binding",
        )
