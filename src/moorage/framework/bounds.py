"""Per-cluster bounds on a binding's replicas.

Plugins declare bounds and the dividers honour all of them at once. Were each plugin to amend the division in turn, the
later would undo the earlier, and the result would depend on their order.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from moorage.state import arrays
from moorage.state.arrays import Ints, Mask

UNLIMITED = 2**31 - 1


@dataclasses.dataclass(frozen=True, eq=False)
class Bounds:
    """Returned by `filter_fleet`: how many replicas each cluster may end up with if it is selected.

    A cluster that no count suits is refused for lack of room. Under any bounds, even empty ones, a steady decision
    moves only the replicas that it must, whatever the strategy.
    """

    reason: str
    """For the clusters that are refused, as in a `Refusal`."""
    _: dataclasses.KW_ONLY
    least: Ints | None = None
    most: Ints | None = None
    within_capacity: bool = False
    """No cluster gets more than `free` plus `held`. Capacity is then read only if the decision needs more room."""
    stays: Mask | None = None
    """Present targets that the binding must not leave, for lack of room, even for a later affinity term."""


class CheckedBounds(NamedTuple):
    """`Bounds` with both columns."""

    reason: str
    least: Ints
    most: Ints
    within_capacity: bool
    stays: Mask | None = None

    def and_also(self, other: "CheckedBounds | None") -> "CheckedBounds":
        if other is None:
            return self
        least, most = np.maximum(self.least, other.least), np.minimum(self.most, other.most)
        within_capacity = self.within_capacity or other.within_capacity
        given = [each for each in (self.stays, other.stays) if each is not None]
        stays = arrays.read_only(np.logical_or.reduce(given)) if given else None
        return CheckedBounds(self.reason, arrays.read_only(least), arrays.read_only(most), within_capacity, stays)

    def at(self, rows: Ints) -> "CheckedBounds":
        stays = None if self.stays is None else self.stays[rows]
        return self._replace(least=self.least[rows], most=self.most[rows], stays=stays)
