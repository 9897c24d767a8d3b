"""How much may change after a packing before a loss has to be packed again. This is what keeps decisions fast.

A packing leaves each kin some slack. While the room that has gone and the pieces that have come take only a small part
of that, the loss is still survived. It only ever gets stricter, so snapshots can share one.
"""

import collections
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from moorage.reserve.packing import Packed
from moorage.reserve.parts import Kin, Part, Vector
from moorage.state.arrays import Floats, Ints

# The rest allows for gaps, and for resources that run out in different clusters.
_USABLE_SLACK = 0.25

More = Iterable[tuple[str, Part]]
"""Further pieces, each with its loss."""


class Doubt(NamedTuple):
    """What has to be packed again: the kins in question, and those that take their room before them."""

    kins: set[Kin]
    placements: set[bytes]


class Allowance:
    """Its arrays have a row for each kin, and spare ones."""

    def __init__(self, packed: Mapping[str, Packed], room: Ints) -> None:
        self._room, self._packed, self._kins = room, packed, dict[Kin, int]()
        self._masks, self._widths = np.zeros((0, room.shape[1]), bool), np.zeros(0, np.int64)
        self._own, self._added, self._least = (np.zeros((0, len(room))) for _ in range(3))
        """What has come of the kin itself, and of all that go no later; and the least of its credits."""
        self._rivals: list[list[int]] = []
        """Those that go no earlier, and may use one of its clusters. It is among them."""
        self._earlier, self._entered = list[list[int]](), list[tuple[Kin, set[bytes]]]()
        """The reverse of that; and each kin with the placements of its pieces."""
        self._at: list[list[int]] = [[] for _ in range(room.shape[1])]
        """The kins that may use each cluster."""
        self._credits: list[dict[str, tuple[Vector, Floats]]] = []
        """By loss, with the largest piece that it allows for."""
        for loss, each in packed.items():
            for kin, largest in each.largest.items():
                self._entered[self._watch(kin, loss, largest)][1].update(each.placements[kin])

    def add(self, more: More) -> None:
        for at, amounts in self._amounts(more).items():
            self._own[at] += amounts
            self._added[self._rivals[at]] += amounts

    def doubtful(self, room: Ints, taken_in: Iterable[int], more: More) -> dict[str, Doubt]:
        """The losses that may not be survived with this room, after a change that takes some in these clusters."""
        amounts = self._amounts(more)
        found = set[int]().union(*map(self._at.__getitem__, taken_in), *map(self._rivals.__getitem__, amounts))
        touched: Sequence[int] = list(found)
        gone = np.maximum(self._room - room, 0).T.astype(np.float32)
        spent = self._masks[touched].astype(np.float32) @ gone + self._added[touched]
        spent += [sum(each) for each in zip(*amounts.values(), strict=True)] or 0
        over = collections.defaultdict[str, list[int]](list)
        for at in (spent > self._least[touched]).any(axis=1).nonzero()[0].tolist():
            for loss, (_, credit) in self._credits[touched[at]].items():
                if (spent[at] > credit).any():
                    over[loss].append(touched[at])
        return {loss: self._doubt(kins) for loss, kins in over.items()}

    def _doubt(self, kins: list[int]) -> Doubt:
        found, new = set[int](), set(kins)
        while new:
            found |= new
            new = set[int]().union(*map(self._earlier.__getitem__, new)) - found
        entered = [self._entered[at] for at in found]
        return Doubt({kin for kin, _ in entered}, set[bytes]().union(*(each for _, each in entered)))

    def _amounts(self, more: More) -> dict[int, Vector]:
        """By kin, the most that any one loss adds."""
        found: dict[int, Vector] = {}
        for loss, part in more:
            at, amounts = self._watch(part.kin, loss, part.size), [each * part.number for each in part.size]
            self._entered[at][1].add(part.piece.placement)
            found[at] = tuple(map(max, found.get(at, amounts), amounts))
        return found

    def _watch(self, kin: Kin, loss: str, size: Vector) -> int:
        at = self._kins[kin] if kin in self._kins else self._enter(kin)
        known = self._credits[at].get(loss)
        if known is None or any(map(operator.gt, size, known[0])):
            largest = tuple(map(max, known[0], size)) if known else size
            credit = np.where(largest, self._packed[loss].slack(kin, largest) * _USABLE_SLACK, np.inf)
            self._credits[at][loss] = largest, credit
            np.minimum(self._least[at], credit, out=self._least[at])
        return at

    def _enter(self, kin: Kin) -> int:
        at = self._kins[kin] = len(self._kins)
        if at == len(self._widths):
            self._masks, self._widths = _longer(self._masks), _longer(self._widths)
            self._own, self._added, self._least = _longer(self._own), _longer(self._added), _longer(self._least)
        rows = kin.mask.nonzero()[0].tolist()
        others = np.array(list(set[int]().union(*map(self._at.__getitem__, rows))), np.int64)
        earlier = others[self._widths[others] <= kin.width]
        self._masks[at], self._widths[at], self._least[at] = kin.mask, kin.width, np.inf
        self._added[at] = self._own[earlier].sum(axis=0)
        later = others[self._widths[others] >= kin.width].tolist()
        self._rivals.append([at, *later])
        self._earlier.append(earlier.tolist())
        self._entered.append((kin, set()))
        self._credits.append({})
        for each in self._earlier[at]:
            self._rivals[each].append(at)
        for each in later:
            self._earlier[each].append(at)
        for row in rows:
            self._at[row].append(at)
        return at


def _longer(array: NDArray[Any]) -> Any:
    return np.concatenate([array, np.zeros((len(array) + 16, *array.shape[1:]), array.dtype)])
