"""The division under bounds, or steered by scores.

Every strategy goes the same way. Each cluster starts with what it may keep, raised to its minimum. Missing replicas go
to the best level of clusters that has room, and surplus ones leave the worst level first. A level is an overflow tier,
subdivided by score where scores count. Only within a level do the strategy's weights decide.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from moorage import Candidates, Cycle, Ints, Mask, Strategy, Unschedulable
from moorage.api import reports
from moorage.framework.cycle import column, sheds_idle_first
from moorage.framework.failures import Unmet
from moorage.placing import _weights, _words


def is_steered(cycle: Cycle) -> bool:
    """Whether the binding's replicas are divided, and a plugin has a say in how."""
    strategy = cycle.placement.strategy
    is_scored = strategy is not Strategy.STATIC_WEIGHT and cycle.preference is not None
    return bool(cycle.is_bounded or is_scored or worth_keeping(cycle)) and is_divided(cycle)


def worth_keeping(cycle: Cycle) -> list[Ints]:
    """What a scale-down takes only after all else, for each stage of it. Empty if all replicas are worth the same."""
    binding = cycle.binding
    if not (sheds_idle_first(cycle) and sum(binding.targets.values()) > binding.replicas and keeps_replicas(cycle)):
        return []
    present = cycle.fleet.at(cycle.current)
    stages = (as_column(cycle, each) for each in reports.in_order_of_worth(binding, binding.targets, present))
    return [each for each in stages if each.any() and (each < cycle.held).any()]


def is_divided(cycle: Cycle) -> bool:
    """Whether there are replicas to divide."""
    binding = cycle.binding
    return binding.is_counted and binding.replicas > 0 and cycle.placement.strategy not in (None, Strategy.DUPLICATED)


def divide(cycle: Cycle, selected: Candidates) -> dict[str, int]:
    return as_targets(cycle, _Division(cycle, selected).counts())


def as_column(cycle: Cycle, targets: Mapping[str, int]) -> Ints:
    return column(cycle.fleet, targets)


def as_targets(cycle: Cycle, counts: Ints) -> dict[str, int]:
    rows, names = counts.nonzero()[0], cycle.fleet.names
    return {names[row]: count for row, count in zip(rows.tolist(), counts[rows].tolist(), strict=True)}


def may_get(cycle: Cycle, selected: Candidates) -> Ints:
    """`cycle.most` of the selected clusters. One without a static weight gets no more than its minimum."""
    if cycle.placement.strategy is Strategy.STATIC_WEIGHT:
        return np.where(_weights.static_weights(cycle, selected) > 0, cycle.most, cycle.least) * selected.mask
    return cycle.most * selected.mask


def keeps_replicas(cycle: Cycle) -> bool:
    """Whether replicas stay where they are if they can. Static weights are applied anew when the placement changes."""
    return cycle.is_steady if cycle.placement.strategy is Strategy.STATIC_WEIGHT else not cycle.binding.is_fresh


class _Division:
    def __init__(self, cycle: Cycle, selected: Candidates) -> None:
        self._cycle, self._selected, self._strategy = cycle, selected, cycle.placement.strategy
        self._least, self._most = cycle.least * selected.mask, may_get(cycle, selected)
        self._keeps = keeps_replicas(cycle)
        self._kept: Ints = np.minimum(cycle.held, self._most) * self._keeps
        self._start: Ints = np.maximum(self._kept, self._least)
        self._preference = None if self._strategy is Strategy.STATIC_WEIGHT else cycle.preference
        self._has_tiers = len(cycle.affinities) > 1

    def counts(self) -> Ints:
        cycle, replicas, needed = self._cycle, self._cycle.binding.replicas, int(self._least.sum())
        if needed > replicas:
            raise Unschedulable(
                f"the clusters' minimums add up to {needed}, and there are {replicas} replica(s): "
                + _words.by_cluster(cycle, self._least, self._least > 0)
            )
        if self._has_tiers and not cycle.is_steady:
            counts = self._by_tier(replicas - needed)
        else:
            counts = self._settle(self._selected.mask, replicas)
        if cycle.tracing:
            self._explain(counts)
        return counts

    def _by_tier(self, unplaced: int) -> Ints:
        """Serve the tiers anew, each as far as it has room."""
        room, counts = self._room(), np.zeros_like(self._least)
        for number in np.unique(self._cycle.tier[self._selected.mask]).tolist():
            tier = self._selected.mask & (self._cycle.tier == number)
            extra = min(unplaced, int((room - self._least)[tier].sum()))
            counts += self._settle(tier, int(self._least[tier].sum()) + extra)
            unplaced -= extra
        return counts

    def _settle(self, among: Mask, replicas: int) -> Ints:
        counts = self._start * among
        if (missing := replicas - int(counts.sum())) > 0:
            slack = (self._room() - counts) * among
            for level, step in self._steps(slack, missing, best_first=True):
                counts[level] = self._grown(level, step, slack * level)[level]
        for worth in (*worth_keeping(self._cycle), self._least) if missing < 0 else ():
            start, floor = counts.copy(), np.minimum(np.maximum(worth, self._least), counts)
            for level, step in self._steps(start - floor, int(start.sum()) - replicas, best_first=False):
                counts[level] = self._shrunk(level, step, start, floor)[level]
        return counts

    def _steps(self, slack: Ints, left: int, *, best_first: bool) -> Iterator[tuple[Mask, int]]:
        """Each level in turn, with as many of the replicas as its slack allows."""
        for level in self._levels(slack > 0, best_first=best_first):
            if step := min(left, int(slack[level].sum())):
                yield level, step
                left -= step

    def _levels(self, among: Mask, *, best_first: bool) -> Iterator[Mask]:
        badness = np.zeros(len(among), np.int64)
        if self._preference is not None:
            # A dynamic weight scaled by a score of 0 is no weight, so such clusters take only what spills over.
            by_score = self._strategy is Strategy.AGGREGATED
            badness = self._preference.max() - self._preference if by_score else badness + (self._preference == 0)
        if self._has_tiers:
            badness = badness + self._cycle.tier * (badness.max() + 1)
        for value in np.unique(badness[among])[:: 1 if best_first else -1]:
            yield among & (badness == value)

    def _grown(self, level: Mask, added: int, slack: Ints) -> Ints:
        cycle, start, clusters = self._cycle, self._start, self._selected.within(level)
        replicas, room = int(start[level].sum()) + added, start + slack
        if self._strategy is Strategy.STATIC_WEIGHT:
            return self._divide(clusters, replicas, _weights.static_weights(cycle, self._selected), start, room)
        if self._strategy is Strategy.AGGREGATED:
            run = _weights.fewest(clusters, added, slack, first=start > 0)
            return start + self._divide(run, added, slack, np.zeros_like(slack), slack)
        weights = (cycle.free if self._keeps else cycle.free + cycle.held).astype(np.float64)
        if self._preference is not None:
            weights *= np.maximum(self._preference, 1)
        kept = self._kept
        return kept + self._divide(clusters, replicas - int(kept[level].sum()), weights, start - kept, room - kept)

    def _shrunk(self, level: Mask, removed: int, start: Ints, least: Ints) -> Ints:
        cycle = self._cycle
        clusters = self._selected.named(cycle.binding.targets).within(level)
        replicas = int(start[level].sum()) - removed
        if self._strategy is Strategy.STATIC_WEIGHT:
            return self._divide(clusters, replicas, _weights.static_weights(cycle, self._selected), least, start)
        if self._strategy is Strategy.DYNAMIC_WEIGHT:
            return self._divide(clusters, replicas, start, least, start)
        spare, staying = (start - least) * level, replicas - int(least[level].sum())
        if not staying:
            return least
        run = _weights.fewest(clusters, staying, spare, first=least > 0)
        return least + self._divide(run, staying, spare, np.zeros_like(spare), spare)

    def _divide(self, clusters: Candidates, replicas: int, weights: np.ndarray, least: Ints, most: Ints) -> Ints:
        return as_column(self._cycle, clusters.divide(replicas, weights, between=(least, most)))

    def _room(self) -> Ints:
        """What each cluster can end up with. Raises `Unschedulable` when that is too little."""
        cycle = self._cycle
        room = np.maximum(np.minimum(cycle.room, self._most), self._least)
        if room.sum() < cycle.binding.replicas:
            unmet = Unmet("replicas", int(room.sum()), cycle.binding.replicas)
            raise _words.too_little_room(cycle, unmet, self._selected, self._most)
        return room

    def _explain(self, counts: Ints) -> None:
        cycle = self._cycle
        if staying := int(np.minimum(counts, self._kept).sum()):
            cycle.note(f"{staying} replica(s) stay where they are")
        if worth_keeping(cycle):
            cycle.note("replicas go first from clusters that are down, and then those that are not ready")
        if self._preference is not None and (counts != self._start).any():
            how = "are filled in order of" if self._strategy is Strategy.AGGREGATED else "weigh their room times their"
            scores = _words.by_cluster(cycle, self._preference, self._selected.mask)
            cycle.note(f"clusters {how} score: {scores}")
        at_most = (counts == self._most) & (counts > 0) & (self._most == cycle.most)
        bounded = {"at their minimum": (counts == self._least) & (counts > 0), "at their maximum": at_most}
        if (counts > cycle.held).any():
            bounded["full"] = (counts == cycle.room) & self._selected.mask & (cycle.room < self._most)
        for state, clusters in bounded.items():
            if clusters.any():
                cycle.note(f"{state}: {_words.by_cluster(cycle, counts, clusters)}")
