"""Capacity for the strategies that Karmada places without looking at it."""

from collections.abc import Iterator

from moorage import Bounds, Cycle, Plugin, Refusal, Strategy

_REASON = "cluster(s) did not have room for the workload"


class CapacityFit(Plugin):
    """Caps static weights by what each cluster can hold, and refuses clusters too full for a Duplicated workload."""

    minds_capacity = True
    treats_alike = True

    def filter_fleet(self, cycle: Cycle) -> list[Bounds | Refusal]:
        bounds = Bounds(_REASON, within_capacity=True)
        if cycle.counts_sets:
            return [bounds, *_without_room_for_a_set(cycle)]
        return [bounds] if cycle.placement.strategy in (Strategy.DUPLICATED, Strategy.STATIC_WEIGHT) else []


def _without_room_for_a_set(cycle: Cycle) -> Iterator[Refusal]:
    # A present target holds the one set that there is.
    newcomers = cycle.feasible & ~cycle.current
    if newcomers.any():
        yield Refusal(
            newcomers & (cycle.free < 1),
            _REASON,
            lambda cluster: f"has no room for the set of components: {cycle.limit(cluster).detail}",
            for_lack_of_room=True,
        )
