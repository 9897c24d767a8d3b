"""An ordered set of clusters, which select and assign hooks work on.

Ranking reads capacity, and capacity may mean a call to every estimator. So a set in rank order is sorted only when
something looks at its order; `by_name` and `within` never do.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from moorage.api import versions
from moorage.api.cluster import Cluster
from moorage.api.resources import demand
from moorage.framework.cycle import Cycle, not_terminating, note_weights, packs, tie_order, zeros
from moorage.framework.failures import Shortage
from moorage.framework.outcomes import Unschedulable
from moorage.state import arrays, capacity, division
from moorage.state.arrays import Ints, Mask

_DESCRIBED = 3
_FEW = 100


class Candidate(NamedTuple):
    cluster: Cluster
    tier: int
    score: int
    free: int
    held: int


class Candidates:
    """Clusters in an order. Its columns follow that order.

    Rank order is: lower tier, then higher score, then more room in `total`, then name or the order of `break_ties`.
    Under `pack_tightly`, the least room that is enough counts as the most.
    """

    __slots__ = ("_cycle", "_mask", "_rows")

    def __init__(self, cycle: Cycle, *, ranked: Mask | None = None, rows: Ints | None = None) -> None:
        self._cycle = cycle
        self._mask = None if ranked is None else arrays.read_only(ranked)
        self._rows = None if rows is None else arrays.read_only(rows)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.mask)) if self._rows is None else len(self._rows)

    def __iter__(self) -> Iterator[Candidate]:
        columns = (column.tolist() for column in (self.tier, self.score, self.free, self.held))
        return map(Candidate, self.clusters, *columns)

    def __getitem__(self, which: slice | Sequence[int] | npt.NDArray[Any]) -> "Candidates":
        """Those at a slice, a list of positions, or a boolean array over these candidates."""
        if isinstance(which, int):
            raise TypeError("index Candidates with a slice or a list; iterate to get one Candidate at a time")
        return Candidates(self._cycle, rows=self.rows[list(which) if isinstance(which, tuple) else which])

    @property
    def rows(self) -> Ints:
        """Their row numbers in the fleet."""
        if self._rows is None:
            self._rows = arrays.read_only(_rank(self._cycle, self.mask.nonzero()[0]))
        return self._rows

    @property
    def mask(self) -> Mask:
        """Which clusters of the fleet are among them."""
        if self._mask is None:
            mask = np.zeros(len(self._cycle.fleet), bool)
            mask[self.rows] = True
            self._mask = arrays.read_only(mask)
        return self._mask

    @property
    def clusters(self) -> list[Cluster]:
        return self._cycle.fleet.at(self.rows)

    @property
    def names(self) -> list[str]:
        names = self._cycle.fleet.names
        return [names[row] for row in self.rows.tolist()]

    @property
    def tier(self) -> Ints:
        return self._cycle.tier[self.rows]

    @property
    def score(self) -> Ints:
        return self._cycle.score[self.rows]

    @property
    def free(self) -> Ints:
        return self._cycle.free[self.rows]

    @property
    def held(self) -> Ints:
        return self._cycle.held[self.rows]

    @property
    def total(self) -> Ints:
        """`free` plus `held`: the most that each could end up with."""
        return np.add(self.free, self.held) if self._cycle.binding.targets else self.free

    def by_name(self) -> "Candidates":
        return Candidates(self._cycle, ranked=self.mask, rows=self.mask.nonzero()[0])

    def within(self, mask: Mask) -> "Candidates":
        """Those that are in a mask over the fleet, in the same order."""
        if self._rows is None:
            return Candidates(self._cycle, ranked=self.mask & mask)
        return Candidates(self._cycle, rows=self._rows[mask[self._rows]])

    def named(self, names: Iterable[str]) -> "Candidates":
        """Those with these names, in the order given. Other names are passed over."""
        rows, mask = self._cycle.fleet.rows, self.mask
        found = [rows[name] for name in dict.fromkeys(names) if name in rows and mask[rows[name]]]
        return Candidates(self._cycle, rows=np.array(found, np.int64))

    def divide(
        self, replicas: int, weights: npt.NDArray[Any], *, between: tuple[Ints, Ints] | None = None
    ) -> dict[str, int]:
        """Divide replicas by Webster's method with Karmada's tie rules. `weights` is a column over the whole fleet.

        With `--karmada-version=1.15` the method is that version's.
        The result is in name order and has no zeros. It is empty when no candidate has a weight above zero.

        Under `Bounds` each gets from `cycle.least` to `cycle.room`; `between` gives two other columns. What one cannot
        take goes to the rest by their weights. Raises `Unschedulable` when the replicas do not fit between them.
        """
        cycle, rows = self._cycle, self.mask.nonzero()[0]
        is_plain = between is None and not cycle.is_bounded
        if (order := tie_order(cycle)) is not None:
            if is_plain and 0 < replicas < len(rows) > _FEW and cycle.fleet.karmada >= versions.WEBSTER_DIVISION:
                # The lighter ones get nothing, so they need no order.
                own = weights[rows]
                rows = rows[own >= np.partition(own, -replicas)[-replicas]]
            rows = _by_tie(rows, order)
        elif division.ties_favour_greater_name(cycle.binding.resource.uid):
            rows = rows[::-1]
        if is_plain:
            if cycle.fleet.karmada >= versions.WEBSTER_DIVISION:
                shares = division.webster(replicas, weights[rows])
            else:
                shares = division.by_floors(replicas, weights[rows], cycle.held[rows])
                note_weights(cycle, weights * self.mask)
        else:
            least, most = (column[rows] for column in between or (cycle.least, cycle.room))
            most = np.where(weights[rows] > 0, np.maximum(least, most), least)
            if not least.sum() <= replicas <= most.sum():
                raise Unschedulable(f"the clusters take from {least.sum()} to {most.sum()} replicas, not {replicas}")
            shares = division.bounded_webster(replicas, weights[rows], least, most)
        names = cycle.fleet.names
        return dict(sorted((names[rows[at]], count) for at, count in shares.items()))

    def shortage(self) -> Shortage:
        """For `Unschedulable(message, shortage=...)`: what runs out, and what the roomiest of them can take."""
        cycle, by_name = self._cycle, self.by_name()
        needs = demand(cycle.binding.pods(1))
        rows = capacity.roomiest(cycle.fleet.capacity, by_name.rows, by_name.free, needs)
        equipped = capacity.having(cycle.fleet.capacity, needs) & not_terminating(cycle.fleet)
        # It may go back to a cluster that it is being evicted from, once its old copy has gone.
        usable = self.mask | cycle.fleet.named(cycle.binding.evicting)
        is_elsewhere = not (equipped & usable).any() and not by_name.free.any()
        elsewhere = tuple(cycle.fleet.names[row] for row in equipped.nonzero()[0][:_DESCRIBED]) if is_elsewhere else ()
        best = Candidates(cycle, rows=rows[:_DESCRIBED])
        limits = map(cycle.limit, best.clusters)
        return Shortage(tuple(zip(best.names, best.free.tolist(), limits, strict=True)), cycle.counts_sets, elsewhere)

    def describe_room(self) -> str:
        """The shortage in words."""
        return str(self.shortage())


def are_of(candidates: Candidates, cycle: Cycle) -> bool:
    return candidates._cycle is cycle


def _rank(cycle: Cycle, rows: Ints) -> Ints:
    if len(rows) < 2:
        return rows
    if (order := tie_order(cycle)) is not None:
        rows = _by_tie(rows, order)
    total = cycle.free[rows] + cycle.held[rows] if cycle.binding.targets else cycle.free[rows]
    if packs(cycle):
        total = np.where(total >= (cycle.binding.replicas if cycle.binding.is_counted else 1), 2**32 - total, total)
    # One integer per cluster sorts several times faster than four keys do.
    bits = len(rows).bit_length()
    ranked: Ints = rows[np.sort(np.arange(len(rows)) - (total << bits)) & ((1 << bits) - 1)]
    if cycle.score is not zeros(cycle.fleet):
        ranked = ranked[np.argsort(-cycle.score[ranked], kind="stable")]
    if cycle.term is not None:
        ranked = ranked[np.argsort(cycle.tier[ranked], kind="stable")]
    return ranked


def _by_tie(rows: Ints, order: Ints) -> Ints:
    """A stable sort is several times slower, and matters only if some numbers are equal."""
    numbers = order[rows]
    if len(rows) > _FEW:
        quick = numbers.argsort()
        rising = numbers[quick]
        if not np.count_nonzero(rising[1:] == rising[:-1]):
            return rows[quick]
    return rows[numbers.argsort(kind="stable")]
