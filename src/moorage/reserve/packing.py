"""Whether what a loss displaces fits into the clusters that are left.

Pieces that may use the fewest clusters go first, the larger before the smaller, each into the first clusters by name
that hold it. No order depends on what is free. So once a piece has been placed as packed, the others pack as before.
"""

import bisect
import collections
import functools
import itertools
import operator
from collections.abc import Iterable

import numpy as np

from moorage.reserve.displaced import Piece
from moorage.reserve.parts import Kin, Part, Vector
from moorage.state.arrays import Floats, Ints, Mask


class _Left(dict[int, list[int]]):
    """By cluster, of those that have been looked at."""

    def __init__(self, room: Ints) -> None:
        self._room = np.maximum(room, 0).T

    def __missing__(self, row: int) -> list[int]:
        return self.setdefault(row, self._room[row].tolist())


class Packed:
    """`room` and `sizes` are by resource and cluster."""

    def __init__(
        self, parts: Iterable[Part], lost: Mask, room: Ints, sizes: Floats, about: Piece | None = None
    ) -> None:
        self.short = 0.0
        """What finds no room, as a share of the fleet."""
        self.wanted = np.zeros(len(lost), bool)
        """The clusters that those pieces may use."""
        self.own = collections.Counter[int]()
        """How many of the piece that was asked about each cluster got."""
        self.largest, self.placements = dict[Kin, Vector](), collections.defaultdict[Kin, set[bytes]](set)
        self.parts = 0
        self._room, self._lost, self._sizes, self._about = room, lost, sizes, about
        self._widths, self._stages = list[int](), list[tuple[Ints, Ints]]()
        """After the kins of each width: the clusters that have been tried, and what they have left."""
        self._pack(parts)

    def slack(self, kin: Kin, largest: Vector) -> Ints:
        """What is left for further pieces so large, once those that go no later are packed."""
        left = self._room.copy()
        if stage := bisect.bisect_right(self._widths, kin.width):
            rows, amounts = self._stages[stage - 1]
            left[:, rows] = amounts
        beyond = left.compress(kin.mask > self._lost, axis=1) - np.array(largest)[:, None]
        slack: Ints = beyond @ (beyond.min(axis=0, initial=0) == 0)
        return slack

    def _pack(self, parts: Iterable[Part]) -> None:
        totals = np.maximum(self._sizes.sum(axis=1), 1).tolist()
        share = functools.cache(lambda size: max(map(operator.truediv, size, totals), default=0.0))
        by_kin, left = collections.defaultdict[tuple[object, ...], list[Part]](list), _Left(self._room)
        for part in parts:
            by_kin[part.kin[:3]].append(part)
            self.placements[part.kin].add(part.piece.placement)
            self.parts += 1
        for _, kins in itertools.groupby(sorted(by_kin), key=operator.itemgetter(0)):
            for alike in map(by_kin.__getitem__, kins):
                for part in sorted(alike, key=lambda each: (-share(each.size), each.size, each.piece.placement)):
                    self.largest[part.kin] = tuple(map(max, self.largest.get(part.kin, part.size), part.size))
                    if missing := self._put(part, left):
                        self.short += (missing - self._keep_a_gap(part, left)) * share(part.size)
                        self.wanted[part.rows,] = True
            self._widths.append(part.kin.width)
            amounts = np.array(list(left.values()), np.int64).reshape(len(left), len(totals))
            self._stages.append((np.array(list(left), np.int64), amounts.T))

    def _put(self, part: Part, left: _Left) -> int:
        """Returns how many find no room."""
        size, missing = part.size, part.number
        # With clusters that it holds, it stands for copies, of which a cluster gets one.
        most = 1 if part.piece.held and part.piece.how == "anywhere" else missing
        for row in part.rows:
            if all(map(operator.ge, free := left[row], size)):
                fit = min(most, missing, *[has // needs for has, needs in zip(free, size, strict=True) if needs])
                left[row] = [has - needs * fit for has, needs in zip(free, size, strict=True)]
                if part.piece == self._about:
                    self.own[row] += fit
                if not (missing := missing - fit):
                    break
        return missing

    def _keep_a_gap(self, part: Part, left: _Left) -> float:
        """Takes the room that comes nearest to a piece, so that using it counts as worse. Returns how near."""
        size = np.array(part.size)[:, None]
        needed, rows = size[:, 0] > 0, part.rows
        near = (np.array([left[row] for row in rows]).T[needed] / size[needed]).min(axis=0, initial=1)
        near *= (near < 1) & (self._sizes[:, rows] >= size).all(axis=0)
        row, nearest = rows[int(near.argmax())], float(near.max())
        left[row] = [has - int(needs * nearest) for has, needs in zip(left[row], part.size, strict=True)]
        return nearest
