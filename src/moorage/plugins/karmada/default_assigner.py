"""Karmada's division of replicas among the selected clusters."""

from collections.abc import Mapping

from moorage import SKIP, Candidates, Cycle, Plugin, Skip, placing


class DefaultAssigner(Plugin):
    """Duplicates the replicas, or divides them by static weight, by free capacity, or onto few clusters."""

    last_resort = True

    def assign(self, cycle: Cycle, selected: Candidates, targets: Mapping[str, int] | None) -> dict[str, int] | Skip:
        return placing.divide(cycle, selected) if targets is None else SKIP
