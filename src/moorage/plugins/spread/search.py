"""The search for a set of clusters that meets every spread constraint at once and can hold the replicas.

The problem contains set cover, so the search is depth-first, pruned by counting, and gives up after a fixed amount of
work. It counts work rather than time, so that the same input always has the same outcome. A constraint solver would
take longer to load a model of thousands of clusters than this takes to answer.

Candidates are numbered in order of preference. An *anchor* is a chosen one that is sure to get a replica: the anchors
alone must span each `minGroups`.
"""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from moorage import Ints, Mask
from moorage.plugins.spread.groups import CLUSTER, Groups

# A step costs as much as looking at this many candidates, plus its own, for each constraint.
_STEP_COST = 2_000
_MOST_WORK = 10_000_000


class GaveUp(Exception):
    """There may or may not be a solution."""


@dataclasses.dataclass(frozen=True)
class Problem:
    constraints: Sequence[Groups]
    can_anchor: Mask
    room: Ints
    need: int
    """What the chosen ones' room must add up to."""
    least: Ints
    replicas: int
    """What the chosen ones' `least` may add up to."""
    anchors_cost: bool
    """Whether an anchor with a `least` of 0 takes one of the `replicas` too."""


class Solution(NamedTuple):
    chosen: Mask
    anchors: Mask


class _Node(NamedTuple):
    chosen: Mask
    anchors: Mask
    allowed: Mask
    """Those that may still be chosen."""
    can_anchor: Mask


class Search:
    def __init__(self, problem: Problem, *, fewest_anchors: bool = False) -> None:
        self._problem, self._size = problem, len(problem.room)
        self._none = np.zeros(self._size, bool)
        self._capped = [each for each in problem.constraints if each.most < len(each.values)]
        self._by_cluster = next((each for each in problem.constraints if each.name == CLUSTER), None)
        self._by_others = [each for each in problem.constraints if each.name != CLUSTER]
        enough = max(self._by_cluster.least if self._by_cluster else 0, sum(each.least for each in self._by_others))
        # With replicas to spare, whatever is chosen might as well be an anchor.
        self._picks_anchors = fewest_anchors or (
            problem.anchors_cost and int(problem.least.sum()) + enough > problem.replicas
        )
        self._spans: dict[tuple[Groups, Groups], Ints] = {}
        self._work = 0
        self.cut_short = False
        """Whether `best` ran out of work, so that better-ranked candidates might have done."""

    def exactly(self, chosen: Mask) -> Solution | None:
        """Anchors that make these candidates a solution."""
        return self._extend(chosen, self._none)

    def best(self) -> Solution | None:
        """Go through the candidates in order, and take each one that leaves a solution possible."""
        taken, undecided = self._none, ~self._none
        solution = self._extend(taken, undecided)
        while solution is not None and undecided.any():
            # The solution at hand vouches for a whole run of candidates; only the first after it needs a search.
            run = self._longest_run(solution, undecided)
            taken, solution = taken | run, solution._replace(chosen=solution.chosen | run)
            undecided = self._admissible(taken, self._none, undecided & ~run)
            try:
                self._spend()
                undecided = self._hopeful(_Node(taken, self._none, undecided, self._problem.can_anchor))
                if not undecided.any():
                    break
                first = int(undecided.argmax())
                if better := self._extend(_with(taken, first), undecided):
                    taken, solution = _with(taken, first), better
                    undecided[first] = False
                else:
                    undecided &= ~self._no_better_than(first)
            except GaveUp:
                self.cut_short = True
                break
        return solution

    def _longest_run(self, solution: Solution, undecided: Mask) -> Mask:
        """The most leading candidates that can join a solution."""
        problem, end = self._problem, self._size
        joining = undecided & ~solution.chosen
        for each in self._capped:
            present = each.of(solution.chosen)
            new = joining[each.members] & ~present[each.groups]
            firsts = np.full(len(each.values), self._size)
            np.minimum.at(firsts, each.groups[new], each.members[new])
            slots = each.most - int(np.count_nonzero(present))
            end = min(end, int(np.partition(firsts, slots)[slots]))
        spare = self._spare(*solution)
        end = min(end, int((problem.least * joining).cumsum().searchsorted(spare, "right")))
        return undecided & (np.arange(self._size) < end)

    def _extend(self, chosen: Mask, allowed: Mask) -> Solution | None:
        if not self._within_limits(chosen, self._none):
            return None
        stack = [iter([_Node(chosen, self._none, allowed, self._problem.can_anchor)])]
        while stack:
            node = next(stack[-1], None)
            if node is None:
                stack.pop()
                continue
            self._spend()
            given = node.chosen & node.can_anchor
            anchors = node.anchors | (given & (self._problem.least > 0) if self._picks_anchors else given)
            node = node._replace(anchors=anchors, allowed=self._admissible(node.chosen, anchors, node.allowed))
            if solution := self._quick_solution(node):
                return solution
            stack.append(self._branches(node))
        return None

    def _quick_solution(self, node: _Node) -> Solution | None:
        """Most problems are solved by what is chosen, or by adding the first or the roomiest candidates."""
        for chosen in self._fillings(node):
            anchors = chosen & node.can_anchor
            if self._picks_anchors:
                anchors = node.anchors | (anchors & (self._problem.least > 0))
                missing = self._by_cluster.least - int(np.count_nonzero(anchors)) if self._by_cluster else 0
                anchors = anchors | _first(chosen & node.can_anchor & ~anchors, missing)
            if (
                self._problem.room[chosen].sum() >= self._problem.need
                and all(each.count(anchors) >= each.least for each in self._problem.constraints)
                and self._within_limits(chosen, anchors)
            ):
                return Solution(chosen, anchors)
        return None

    def _fillings(self, node: _Node) -> Iterator[Mask]:
        yield node.chosen
        slots = self._by_cluster.most - int(np.count_nonzero(node.chosen)) if self._by_cluster else self._size
        if slots and np.count_nonzero(node.allowed):
            yield node.chosen | _first(node.allowed, slots)
            if slots < np.count_nonzero(node.allowed) and self._problem.need:
                roomiest = np.argpartition(np.where(node.allowed, -self._problem.room, 1), slots)[:slots]
                yield _with(node.chosen, roomiest)

    def _branches(self, node: _Node) -> Iterator[_Node]:
        """Take the most useful candidate; failing that, rule out it and its like, and take the next."""
        problem, chosen, anchors = self._problem, node.chosen, node.anchors
        gains = [(each, *self._gain(each, anchors)) for each in problem.constraints]
        unmet = [(each, gain, missing) for each, gain, missing in gains if missing > 0]
        # Branch on a field or label before the count of clusters, which any candidate helps with.
        unmet.sort(key=lambda entry: entry[0].name == CLUSTER)
        spare = self._spare(chosen, anchors)
        while True:
            node = node._replace(allowed=self._hopeful(node))
            if not unmet:
                if not node.allowed.any():
                    return
                pick = int(np.where(node.allowed, problem.room, -1).argmax())
                yield node._replace(chosen=_with(chosen, pick))
                node = node._replace(allowed=node.allowed & ~self._no_better_than(pick))
            else:
                pool = (chosen | node.allowed) & node.can_anchor & ~anchors
                if not pool.any() or not all(self._in_reach(*each, pool, anchors, spare) for each in unmet):
                    return
                useful = sum(self._usefulness(each, gain, missing, chosen) for each, gain, missing in unmet)
                pick = int((useful * (pool & (unmet[0][1] > 0))).argmax())
                yield node._replace(chosen=_with(chosen, pick), anchors=_with(anchors, pick))
                alike = self._no_better_than(pick)
                if self._picks_anchors:
                    alike &= (problem.least == problem.least[pick]) & (~chosen | chosen[pick])
                    node = node._replace(can_anchor=node.can_anchor & ~alike)
                else:
                    node = node._replace(allowed=node.allowed & ~alike)
            self._spend()

    def _usefulness(self, constraint: Groups, gain: Ints, missing: int, chosen: Mask) -> np.ndarray:
        """More groups are better, unless they use up a `maxGroups` that the other constraints may need."""
        if constraint not in self._capped:
            return np.minimum(gain, missing)
        return np.where(chosen, np.minimum(gain, missing), (gain > 0) / np.maximum(gain, 1))

    def _in_reach(self, constraint: Groups, gain: Ints, missing: int, pool: Mask, anchors: Mask, spare: int) -> bool:
        if self._picks_anchors and self._problem.anchors_cost and spare * int(gain[pool].max()) < missing:
            return False
        return constraint.count(anchors | pool) >= constraint.least

    def _gain(self, constraint: Groups, members: Mask) -> tuple[Ints, int]:
        """How many groups each candidate would add to those of `members`, and how many are missing."""
        present = constraint.of(members)
        return constraint.among(~present, self._size), constraint.least - int(np.count_nonzero(present))

    def _admissible(self, chosen: Mask, anchors: Mask, allowed: Mask) -> Mask:
        """Those that could each be added without passing a limit."""
        if allowed is self._none:
            return allowed
        allowed = allowed & ~chosen & (self._problem.least <= self._spare(chosen, anchors))
        for each in self._capped:
            present = each.of(chosen)
            allowed &= each.among(~present, self._size) <= each.most - np.count_nonzero(present)
        return allowed

    def _hopeful(self, node: _Node) -> Mask:
        """The allowed candidates, less those that use up a `maxGroups` on a group that cannot bring enough.

        Each bound credits a group with all that its members could bring, so it never rules out a solution.
        """
        problem, allowed = self._problem, node.allowed
        if allowed is self._none or problem.room[node.chosen | allowed].sum() < problem.need:
            return self._none
        for cap in self._capped:
            present = cap.of(node.chosen)
            slots = cap.most - int(np.count_nonzero(present))
            inside = node.chosen | (allowed & (cap.among(~present, self._size) == 0))
            lack = problem.need - int(problem.room[inside].sum())
            wants: list[tuple[Ints, int, Ints | None]] = [(problem.room, lack, None)]
            for each in problem.constraints:
                gain, missing = self._gain(each, inside & node.can_anchor)
                wants.append((gain * node.can_anchor, missing, None if missing <= 0 else self._span(cap, each)))
            for brings, missing, at_most in wants:
                if missing <= 0:
                    continue
                if not slots:
                    return self._none
                worth = np.bincount(cap.groups, (brings * (allowed & ~inside))[cap.members], len(present)) * ~present
                if at_most is not None:
                    worth = np.minimum(worth, at_most)
                best = -np.partition(-worth, slots - 1)[:slots]
                if best.sum() < missing:
                    return self._none
                too_poor = ~present & (worth + best.sum() - best.min() < missing)
                allowed = allowed & (cap.among(too_poor, self._size) == 0)
        return allowed

    def _span(self, outer: Groups, inner: Groups) -> Ints | None:
        """For each outer group, how many inner groups its members are in."""
        if CLUSTER in (outer.name, inner.name):
            return None
        if (outer, inner) not in self._spans:
            starts = inner.members.searchsorted(outer.members)
            lengths = inner.members.searchsorted(outer.members, "right") - starts
            at = np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
            width = max(1, len(inner.values))
            pairs = np.unique(np.repeat(outer.groups, lengths) * width + inner.groups[at])
            self._spans[outer, inner] = np.bincount(pairs // width, minlength=len(outer.values))
        return self._spans[outer, inner]

    def _no_better_than(self, failed: int) -> Mask:
        """Those that a candidate could stand in for. Where it is in no solution, nor are they."""
        problem = self._problem
        alike: Mask = (problem.room <= problem.room[failed]) & (problem.least >= problem.least[failed])
        alike &= problem.can_anchor <= problem.can_anchor[failed]
        for each in self._by_others:
            own = each.of(_with(self._none, failed))
            alike &= (each.among(own, self._size) == own.sum()) & (each.among(~own, self._size) == 0)
        return alike

    def _spare(self, chosen: Mask, anchors: Mask) -> int:
        least = self._problem.least
        paying = self._picks_anchors and self._problem.anchors_cost
        anchoring = int(np.count_nonzero(anchors & (least == 0))) if paying else 0
        return self._problem.replicas - int(least[chosen].sum()) - anchoring

    def _within_limits(self, chosen: Mask, anchors: Mask) -> bool:
        return self._spare(chosen, anchors) >= 0 and all(each.count(chosen) <= each.most for each in self._capped)

    def _spend(self) -> None:
        self._work += self._step_cost
        if self._work > _MOST_WORK:
            raise GaveUp

    @functools.cached_property
    def _step_cost(self) -> int:
        return sum(_STEP_COST + len(each.members) for each in self._problem.constraints)


def _with(members: Mask, more: int | np.ndarray) -> Mask:
    members = members.copy()
    members[more] = True
    return members


def _first(members: Mask, count: int) -> Mask:
    return _with(np.zeros_like(members), members.nonzero()[0][: max(0, count)])
