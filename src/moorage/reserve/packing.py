"""Whether what a loss displaces fits into the clusters that are left.

Pieces that may use the fewest clusters go first, the larger before the smaller, each into the first clusters by name
that hold it. No order depends on what is free. So once a piece has been placed as packed, the others pack as before.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from moorage.api import wire
from moorage.api.placement import Placement
from moorage.api.resources import Pod, is_device
from moorage.reserve.displaced import Piece, Size
from moorage.state import suiting
from moorage.state.arrays import Ints, Mask
from moorage.state.fleet import Fleet

# Over more clusters than this, what goes by weights is taken to go wherever there is room.
_MOST_FIXED = 16
_placement = functools.lru_cache(maxsize=4096)(wire.decoder(Placement))


class Kin(NamedTuple):
    """Pieces that compete for the same clusters and devices."""

    width: int
    clusters: bytes
    """A mask of those that its affinity matches, whether up or down."""
    devices: tuple[str, ...]

    @property
    def mask(self) -> Mask:
        return np.frombuffer(self.clusters, bool)


class Part(NamedTuple):
    kin: Kin
    allowed: Mask
    piece: Piece
    number: int


class Slack(NamedTuple):
    largest: Ints
    """Of the kin's pieces, by resource."""
    left: Ints
    """What is left for further pieces so large."""


class Packed(NamedTuple):
    short: float
    """What finds no room, as a share of the fleet."""
    wanted: Mask
    """The clusters that those pieces may use."""
    slack: Mapping[Kin, Slack]
    own: Ints
    """How many of the piece that was asked about each cluster got."""


class Packer:
    def __init__(self, fleet: Fleet, resources: Sequence[str]) -> None:
        self.fleet, self.resources = fleet, resources
        sizes = [[each.summary.total(name) for each in fleet] for name in resources]
        self._sizes = np.array(sizes, np.float64).reshape(len(resources), len(fleet))
        self.totals = np.maximum(self._sizes.sum(axis=1), 1)
        self._places = {name: at for at, name in enumerate(resources)}
        self._terms = functools.lru_cache(maxsize=8192)(self._terms_of)
        self.vector = functools.lru_cache(maxsize=65536)(self._vector)

    def pack(self, pieces: Mapping[Piece, int], lost: Mask, room: Ints, about: Piece | None = None) -> Packed:
        """`room` is by resource and cluster."""
        left, short, slack = np.maximum(room, 0) * ~lost, 0.0, {}
        wanted, own = np.zeros(len(lost), bool), np.zeros(len(lost), np.int64)
        parts = [part for piece, count in pieces.items() for part in self.parts(piece, count, lost)]
        parts.sort(key=lambda each: (each.kin, -self._share(each.piece.size), each.piece.size, each.piece.placement))
        for kin, alike in itertools.groupby(parts, key=lambda each: each.kin):
            largest, common = np.zeros(len(self.resources), np.int64), ~lost
            for _, allowed, piece, count in alike:
                size, fit = self.vector(piece.size), self._fit(left, piece.size) * allowed
                if piece.held and piece.how == "anywhere":
                    fit = np.minimum(fit, 1)  # It stands for copies, of which a cluster gets one.
                taken = np.diff(np.minimum(fit.cumsum(), count), prepend=0)
                left -= size[:, None] * taken
                if missing := count - int(taken.sum()):
                    missing_parts = missing - self._keep_a_gap(left, size, allowed)
                    short, wanted = short + missing_parts * self._share(piece.size), wanted | allowed
                own = own + taken if piece == about else own
                largest, common = np.maximum(largest, size), common & allowed
            beyond = left - largest[:, None]
            slack[kin] = Slack(largest, beyond @ (common & (beyond >= 0).all(axis=0)))
        return Packed(short, wanted, slack, own)

    def parts(self, piece: Piece, count: int, lost: Mask) -> Iterator[Part]:
        """Nothing if the loss leaves it no cluster: no room could help it."""
        terms = self._terms(piece.placement, piece.term, piece.api, piece.choosy)
        devices = tuple(name for name, _ in piece.size if is_device(name))
        for width, matching, open_ in terms:
            allowed = open_ > lost
            if piece.held and piece.how == "anywhere":
                allowed &= ~self.fleet.named(name for name, _ in piece.held)
            if not allowed.any():
                continue
            if piece.how == "anywhere":
                yield Part(Kin(width, matching, devices), allowed, piece, count)
                return
            shares = self._fixed_shares(piece, allowed)
            if np.count_nonzero(shares) > _MOST_FIXED:
                more = piece.replicas - sum(n for _, n in piece.held) if piece.replicas else int(shares.sum())
                yield Part(Kin(width, matching, devices), allowed, piece, count * more)
                return
            for row in shares.nonzero()[0].tolist():
                only = np.arange(len(lost)) == row
                yield Part(Kin(0, only.tobytes(), devices), only, piece, count * int(shares[row]))
            return

    def _keep_a_gap(self, left: Ints, size: Ints, allowed: Mask) -> float:
        """Takes the room that comes nearest to a piece, so that using it counts as worse. Returns how near."""
        needed = size > 0
        near = (left[needed] / size[needed, None]).min(axis=0, initial=1)
        near *= allowed & (near < 1) & (self._sizes >= size[:, None]).all(axis=0)
        left[:, near.argmax()] -= (size * near.max()).astype(np.int64)
        return float(near.max())

    def _fixed_shares(self, piece: Piece, allowed: Mask) -> Ints:
        """The most that each cluster would get in addition."""
        if piece.how == "everywhere":
            return allowed.astype(np.int64)
        weights, held = np.zeros(len(allowed), np.int64), np.zeros(len(allowed), np.int64)
        for rule in _placement(piece.placement).static_weights:
            np.maximum(weights, rule.weight, out=weights, where=self.fleet.matching(rule.target_cluster) & allowed)
        weights = weights if weights.any() else allowed.astype(np.int64)
        for name, count in piece.held:
            held[self.fleet.rows[name]] = count
        share = np.ceil(piece.replicas * (weights / weights.sum()) - 1e-9).astype(np.int64)
        more: Ints = np.clip(share - held, 0, max(0, piece.replicas - int(held.sum())))
        return more

    def _fit(self, left: Ints, size: Size) -> Ints:
        fit = np.full(left.shape[1], 2**31)
        for name, amount in size:
            np.minimum(fit, left[self._places[name]] // amount, out=fit)
        return fit

    def _share(self, size: Size) -> float:
        return float(max((amount / self.totals[self._places[name]] for name, amount in size), default=0))

    def _vector(self, size: Size) -> Ints:
        amounts = dict(size)
        return np.array([min(amounts.get(name, 0), 2**62) for name in self.resources], np.int64)

    def _terms_of(
        self, written: bytes, term: str, api: tuple[str, str], choosy: tuple[Pod, ...]
    ) -> list[tuple[int, bytes, Mask]]:
        placement = _placement(written)
        open_ = suiting.open_to(self.fleet, placement, api, choosy)
        masks = (suiting.matching(self.fleet, each) for each in suiting.terms_from(placement, term))
        return [(int(each.sum()), each.tobytes(), each & open_) for each in masks]
