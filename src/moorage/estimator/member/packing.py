"""Counting how many pods, or sets of pods, fit on the nodes.

Alike pods have a closed form, and so do groups that share no node. Groups that compete for nodes are a bin-packing
problem, which Karmada settles by first fit, one set at a time. `_first_fit` gives that same count in steps that grow
with the nodes rather than with the sets. Past `_FIRST_FIT_STEPS`, `_in_bulk` packs whole columns at once. Either way
every set that is counted has been given nodes, so the count is never more than what fits.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moorage.estimator.member.demand import Demand
from moorage.estimator.member.nodes import Column, NodeTable, Rows
from moorage.estimator.member.question import PodGroup

_FIRST_FIT_STEPS = 300
_FIRST_WINDOW = 256
_GUESSES = 4  # before the search falls back on halving
_LARGEST = 2**63 - 1


class _Group(NamedTuple):
    demand: Demand
    replicas: int
    rows: Rows


class FreeCapacity:
    """Free capacity for the length of one question. It shares the table's columns until it takes from them."""

    def __init__(self, free: dict[str, Column]) -> None:
        self._free = dict(free)
        self._owned: set[str] = set()

    def copy(self) -> "FreeCapacity":
        self._owned.clear()
        return FreeCapacity(self._free)

    def on(self, resource: str, rows: Rows) -> Column:
        return self._free[resource][rows]

    def fits(self, demand: Demand, rows: Rows) -> Column:
        """How many such pods each of these nodes could take."""
        if any(resource not in self._free or size > _LARGEST for resource, size in demand):
            return np.zeros(len(rows), np.int64)
        counts, *others = (self._free[resource].take(rows) // size for resource, size in demand)
        for other in others:
            np.minimum(counts, other, out=counts)
        return counts

    def total(self, demand: Demand, among: NDArray[np.bool_]) -> int:
        """The sum of `fits`. It is the usual question, and needs neither an order of nodes nor copies of them."""
        counts = None
        for resource, size in demand:
            if resource not in self._free or size > _LARGEST:
                return 0
            fit = self._free[resource] // size
            counts = fit if counts is None else np.minimum(counts, fit, out=counts)
        return 0 if counts is None else int(counts.dot(among))

    def take(self, demand: Demand, rows: Rows, counts: Column) -> None:
        taking = counts.nonzero()
        rows, counts = rows[taking], counts[taking]
        for resource, size in demand if len(rows) else ():
            if resource not in self._owned:
                self._free[resource] = self._free[resource].copy()
                self._owned.add(resource)
            self._free[resource][rows] -= counts * size

    def fill(self, demand: Demand, rows: Rows, pods: int) -> bool:
        """Put pods on the earliest nodes that can take them. Those that fit stay, even if not all do."""
        # A few pods rarely need more than the first nodes.
        for window in (rows[:_FIRST_WINDOW], rows[_FIRST_WINDOW:]) if pods < _FIRST_WINDOW else (rows,):
            if pods and len(window):
                counts = self.fits(demand, window)
                running = counts.cumsum()
                last = min(int(running.searchsorted(pods)), len(window) - 1)
                placed = min(pods, int(running[last]))
                counts[last] -= running[last] - placed
                self.take(demand, window[: last + 1], counts[: last + 1])
                pods -= placed
        return not pods


class AfterAssumed:
    """Free capacity once the assumed workloads have nodes. A scheduler repeats them, adding a few at a time."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes, self._version = nodes, -1
        self._placed: list[tuple[PodGroup, ...]] = []
        self._free = FreeCapacity({})

    def __call__(self, assumed: list[tuple[PodGroup, ...]]) -> FreeCapacity:
        nodes = self._nodes
        if not assumed:
            return FreeCapacity(nodes.free)
        if self._version != nodes.version or assumed[: len(self._placed)] != self._placed:
            self._placed, self._free = [], FreeCapacity(nodes.free)
        self._version = -1  # until all are placed
        for workload in assumed[len(self._placed) :]:
            _place(self._free, _locate(nodes, workload))
        self._version, self._placed = nodes.version, assumed
        return self._free.copy()


def count_sets(nodes: NodeTable, groups: Sequence[PodGroup], free: FreeCapacity, limit: int) -> int:
    """How many sets of `groups` fit into `free`, up to `limit`."""
    if len(groups) == 1 and (only := groups[0]).replicas:
        return min(limit, free.total(only.demand, nodes.mask(only.claim)) // only.replicas)
    located = _locate(nodes, groups)
    usable = []
    for pods, group in (_on_usable_nodes(free, group) for group in located):
        limit = min(limit, pods // group.replicas)
        usable.append(group)
    if limit == 0 or len(usable) < 2:
        return limit
    claims_on_node = np.bincount(np.concatenate([group.rows for group in usable]))
    if claims_on_node.max() == 1:
        return limit
    if min(claims_on_node.sum(), limit * sum(group.replicas for group in usable)) <= _FIRST_FIT_STEPS:
        return _first_fit(free, usable, limit)
    return _in_bulk(free, located, limit)


def _locate(nodes: NodeTable, groups: Sequence[PodGroup]) -> list[_Group]:
    return [_Group(group.demand, group.replicas, nodes.allowed(group.claim)) for group in groups if group.replicas]


def _on_usable_nodes(free: FreeCapacity, group: _Group) -> tuple[int, _Group]:
    """How many of a group's pods would fit by themselves, and the group with only the nodes that could take one."""
    counts = free.fits(group.demand, group.rows)
    return int(counts.sum()), group._replace(rows=group.rows[counts > 0])


def _place(free: FreeCapacity, groups: Sequence[_Group], sets: int = 1) -> bool:
    return all(free.fill(group.demand, group.rows, sets * group.replicas) for group in groups)


def _first_fit(free: FreeCapacity, groups: Sequence[_Group], limit: int) -> int:
    # Each pod spoils at most one node, so no group gets further down its list than there are pods.
    reach = limit * sum(group.replicas for group in groups)
    left: dict[tuple[int, str], int] = {}
    queues = []  # per group, the nodes that may still take a pod, the earliest last
    for group in groups:
        rows = group.rows[:reach]
        queues.append(rows[::-1].tolist())
        for resource, _ in group.demand:
            cells = zip(rows.tolist(), itertools.repeat(resource))
            left.update(zip(cells, free.on(resource, rows).tolist(), strict=True))

    sets = 0
    while sets < limit:
        for (demand, waiting, _), queue in zip(groups, queues, strict=True):
            while waiting:
                if not queue:
                    return sets
                placed = min(waiting, *(left[queue[-1], resource] // size for resource, size in demand))
                for resource, size in demand:
                    left[queue[-1], resource] -= placed * size
                waiting -= placed
                if waiting:
                    queue.pop()
        sets += 1
        # Until one of the nodes now in use runs out, every further set lands on those same nodes.
        per_set: dict[tuple[int, str], int] = {}
        for group, queue in zip(groups, queues, strict=True):
            for resource, size in group.demand:
                per_set[queue[-1], resource] = per_set.get((queue[-1], resource), 0) + size * group.replicas
        repeats = min(limit - sets, *(left[cell] // size for cell, size in per_set.items()))
        for cell, size in per_set.items():
            left[cell] -= repeats * size
        sets += repeats
    return sets


def _in_bulk(free: FreeCapacity, groups: Sequence[_Group], limit: int) -> int:
    # Whether any set fits is what decides a placement, so that much is first fit at every size.
    if not _place(free, groups):
        return 0
    sets = 1
    # Whole sets on single nodes, unless that would give scarce nodes to pods that could run elsewhere.
    if all(np.array_equal(group.rows, groups[0].rows) for group in groups):
        whole_set: Counter[str] = Counter()
        for group in groups:
            whole_set.update({resource: size * group.replicas for resource, size in group.demand})
        demand, rows = tuple(whole_set.items()), groups[0].rows
        on_one_node = free.fits(demand, rows)
        free.take(demand, rows, on_one_node)
        sets += int(on_one_node.sum())
    return min(limit, sets + _across_nodes(free, groups, limit - sets, found=sets))


def _across_nodes(free: FreeCapacity, groups: Sequence[_Group], limit: int, *, found: int) -> int:
    """Search, to within one percent, for the most sets that fit when each group places all its pods in turn."""
    least_choice_first = sorted(
        ((len(group.rows), *_on_usable_nodes(free, group)) for group in groups), key=lambda g: g[:2]
    )
    in_turn = [(pods, group) for _, pods, group in least_choice_first]
    *earlier, last = (group for _, group in in_turn)
    alone = in_turn[-1][0] // last.replicas
    low, high = 0, min(limit, *(pods // group.replicas for pods, group in in_turn))
    guess, guesses = high, _GUESSES
    while high - low > (found + low) // 100:
        sets = guess if guesses > 0 and low < guess <= high else (low + high + 1) // 2
        trial = free.copy()
        served = int(trial.fits(last.demand, last.rows).sum()) // last.replicas if _place(trial, earlier, sets) else 0
        # More sets leave the last group less capacity, so the answer lies between the two figures.
        low, high = max(low, min(sets, served)), min(high, served if served >= sets else sets - 1)
        # Where they would meet if that capacity shrank at an even rate, as it nearly does.
        guess, guesses = alone * sets // (alone - served + sets), guesses - 1
    return low
