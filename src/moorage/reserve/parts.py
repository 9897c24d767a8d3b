"""The clusters to which each displaced piece could go after a loss."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from moorage.api import wire
from moorage.api.placement import Placement
from moorage.api.resources import Pod, is_device
from moorage.reserve.displaced import Piece, Size
from moorage.state import suiting
from moorage.state.arrays import Mask
from moorage.state.fleet import Fleet

# Over more clusters than this, what goes by weights is taken to go wherever there is room.
_MOST_FIXED = 16
# With more clusters than this, copies are kin to one another wherever their fellows are.
_MANY = 64
_placement = functools.lru_cache(maxsize=4096)(wire.decoder(Placement))

Vector = tuple[int, ...]
"""By resource."""


class Kin(NamedTuple):
    """Pieces that compete for the same clusters and devices."""

    width: int
    matched: bytes
    """A mask of the clusters that its affinity matches, whether up or down."""
    devices: tuple[str, ...]
    open: bytes
    """Those of them that it may use."""

    @property
    def mask(self) -> Mask:
        return np.frombuffer(self.open, bool)


class Part(NamedTuple):
    kin: Kin
    rows: Sequence[int]
    size: Vector
    number: int
    piece: Piece


class _Term(NamedTuple):
    width: int
    matched: bytes
    open: bytes
    rows: Sequence[int]
    weights: Mapping[int, float]
    """Each cluster's share under static weights."""


class Parts:
    def __init__(self, fleet: Fleet, resources: Sequence[str], lost: Mapping[str, Mask]) -> None:
        self._fleet, self._resources, self._lost = fleet, resources, lost
        self._suited = functools.lru_cache(maxsize=8192)(self._suited_to)
        self._terms = functools.lru_cache(maxsize=16384)(self._terms_after)
        self._left = functools.lru_cache(maxsize=4096)(self._rows_left)
        self._alone = functools.cache(lambda row: (np.arange(len(fleet)) == row).tobytes())
        self._measured = functools.lru_cache(maxsize=16384)(self._measure)

    def vector(self, size: Size) -> Vector:
        return self._measured(size)[0]

    def of(self, piece: Piece, count: int, loss: str) -> list[Part]:
        """None if the loss leaves it no cluster: no room could help it."""
        size, devices = self._measured(piece.size)
        for term in self._terms(piece.placement, piece.term, piece.api, piece.choosy, loss):
            kin, rows = Kin(term.width, term.matched, devices, term.open), term.rows
            if piece.held and piece.how == "anywhere":
                held = [self._fleet.rows[name] for name, _ in piece.held]
                rows = [row for row in rows if row not in held]
                if len(rows) <= _MANY:
                    kin = kin._replace(open=(kin.mask > self._fleet.named(dict(piece.held))).tobytes())
            if not rows:
                continue
            if piece.how == "anywhere":
                return [Part(kin, rows, size, count, piece)]
            lacking = piece.replicas - sum(n for _, n in piece.held)
            if len(rows if piece.how == "everywhere" else term.weights) > _MOST_FIXED:
                return [Part(kin, rows, size, count * (len(rows) if piece.how == "everywhere" else lacking), piece)]
            return [
                Part(Kin(0, self._alone(row), devices, self._alone(row)), (row,), size, count * more, piece)
                for row, more in self._fixed_shares(piece, term, lacking).items()
                if more > 0
            ]
        return []

    def _fixed_shares(self, piece: Piece, term: _Term, lacking: int) -> dict[int, int]:
        """The most that each cluster would get in addition."""
        if piece.how == "everywhere":
            return dict.fromkeys(term.rows, 1)
        held, names = dict(piece.held), self._fleet.names
        return {
            row: min(lacking, math.ceil(piece.replicas * share - 1e-9) - held.get(names[row], 0))
            for row, share in term.weights.items()
        }

    def _measure(self, size: Size) -> tuple[Vector, tuple[str, ...]]:
        amounts = dict(size)
        return tuple(min(amounts.get(name, 0), 2**62) for name in self._resources), tuple(filter(is_device, amounts))

    def _terms_after(
        self, written: bytes, in_use: str, api: tuple[str, str], choosy: tuple[Pod, ...], loss: str
    ) -> list[_Term]:
        terms = []
        for width, matched, open_ in self._suited(written, in_use, api, choosy):
            rows, even = self._left(open_, loss)
            terms.append(_Term(width, matched, open_, rows, self._shares(_placement(written), rows) or even))
        return terms

    def _rows_left(self, open_: bytes, loss: str) -> tuple[list[int], dict[int, float]]:
        rows = (np.frombuffer(open_, bool) > self._lost[loss]).nonzero()[0].tolist()
        return rows, dict.fromkeys(rows[: _MOST_FIXED + 1], 1 / max(1, len(rows)))

    def _shares(self, placement: Placement, rows: Sequence[int]) -> dict[int, float]:
        if not placement.static_weights:
            return {}
        weights = np.zeros(len(self._fleet), np.int64)
        for rule in placement.static_weights:
            np.maximum(weights, rule.weight, out=weights, where=self._fleet.matching(rule.target_cluster))
        given = {row: weight for row, weight in zip(rows, weights[rows].tolist(), strict=True) if weight}
        total = sum(given.values())
        return {row: weight / total for row, weight in given.items()}

    def _suited_to(
        self, written: bytes, in_use: str, api: tuple[str, str], choosy: tuple[Pod, ...]
    ) -> list[tuple[int, bytes, bytes]]:
        placement = _placement(written)
        open_ = suiting.open_to(self._fleet, placement, api, choosy)
        masks = (suiting.matching(self._fleet, each) for each in suiting.terms_from(placement, in_use))
        return [(int(each.sum()), each.tobytes(), (each & open_).tobytes()) for each in masks]
