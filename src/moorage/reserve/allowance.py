"""How much may change after a packing before a loss has to be packed again. This is what keeps decisions fast.

A packing leaves each kin some slack. While the room that has gone and the pieces that have come take only a small part
of that, the loss is still survived.
"""

import copy
from collections.abc import Iterable, Mapping

import numpy as np

from moorage.reserve.packing import Kin, Packed, Part
from moorage.state.arrays import Ints

# The rest allows for gaps, and for resources that run out in different clusters.
_USABLE_SLACK = 0.25


class Allowance:
    def __init__(self, packed: Mapping[str, Packed], room: Ints) -> None:
        self._room, self._packed = room, packed
        self._kins = list(dict.fromkeys(kin for each in packed.values() for kin in each.slack))
        rows = {kin: at for at, kin in enumerate(self._kins)}
        self._masks = np.array([each.mask for each in self._kins], np.float32).reshape(len(rows), room.shape[1])
        self._widths = np.array([each.width for each in self._kins])
        pairs = [(loss, rows[kin], its) for loss, each in packed.items() for kin, its in each.slack.items()]
        self._losses, self._rows = np.array([each[0] for each in pairs]), np.array([each[1] for each in pairs], int)
        credit = [np.where(its.largest > 0, its.left * _USABLE_SLACK, np.inf) for *_, its in pairs]
        self._credit = np.array(credit).reshape(len(pairs), len(room))
        self._rivals: dict[Kin, np.ndarray] = {}
        self._added = np.zeros((len(rows), len(room)))
        self._unforeseen: frozenset[str] = frozenset()

    def with_more(self, more: Iterable[tuple[str, Part, Ints]]) -> "Allowance":
        """With further pieces, each given with its loss and its size."""
        other, by_kin = copy.copy(self), dict[Kin, Ints]()
        for loss, part, size in more:
            slack = self._packed[loss].slack.get(part.kin) if loss in self._packed else None
            if slack is None or (size > slack.largest).any():
                other._unforeseen |= {loss}
            by_kin[part.kin] = np.maximum(by_kin.get(part.kin, 0), size * part.number)
        for kin, amounts in by_kin.items():
            if kin not in self._rivals:
                self._rivals[kin] = ((self._masks @ kin.mask > 0) & (self._widths >= kin.width))[:, None]
            other._added = other._added + self._rivals[kin] * amounts
        return other

    def doubtful(self, room: Ints) -> frozenset[str]:
        """The losses that may no longer be survived with only this room."""
        spent = self._masks @ np.maximum(self._room - room, 0).T.astype(np.float32) + self._added
        is_over = (spent[self._rows] > self._credit).any(axis=1)
        return self._unforeseen.union(self._losses[is_over].tolist())
