"""What fits on a cluster's nodes once some workloads have left, and which few have to, by an estimator's layout."""

import collections
import heapq
import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from moorage.api.inventory import Layout

Vector = Sequence[int]
_MOST_CASES, _MOST_COMBINATIONS = 64, 2000


class OnNodes:
    """Workloads and nodes go by their positions in the layout."""

    def __init__(self, layout: Layout, counts: Sequence[int]) -> None:
        """`counts` has the pods of each sort in one replica, or in one set."""
        self._layout, self._counts, self.work = layout, counts, 0
        self._pods = collections.defaultdict[int, dict[int, list[tuple[int, Vector]]]](dict)
        for at, node in enumerate(layout.nodes):
            for workload, count, each in node.pods:
                self._pods[workload].setdefault(at, []).append((count, each))
        # The hardest pods choose first: those with the fewest nodes, and then the largest.
        choice = [
            sum(node.allows[sort] and self._could_fit(at, sort) for at, node in enumerate(layout.nodes))
            for sort in range(len(counts))
        ]
        self._sorts = sorted(range(len(counts)), key=lambda sort: (choice[sort], [-n for n in layout.needs[sort]]))
        self._now = sum(self._fit(at, 0, node.free) for at, node in enumerate(layout.nodes))

    def room(self, whole: Collection[int], parts: Mapping[int, int]) -> int:
        """The replicas, or sets, that are sure to fit. `parts` has the workloads that lose only so many pods."""
        free = self._freed(whole)
        if len(self._counts) > 1:
            return int(all(self._place(free, sort, self._counts[sort]) == 0 for sort in self._sorts))
        gained = sum(
            self._fit(at, 0, each) - self._fit(at, 0, self._layout.nodes[at].free) for at, each in free.items()
        )
        cases = {at: [each] for at, each in free.items()}
        gained += sum(self._least_gain(workload, count, cases) for workload, count in parts.items())
        return (self._now + gained) // self._counts[0]

    def fewest(self, candidates: Sequence[int], replicas: int) -> list[int] | None:
        """Greedy, node by node; and where the candidates are few, proved by trying every smaller choice."""
        if self.room(candidates, {}) < replicas:
            return None
        rank, chosen = {workload: at for at, workload in enumerate(candidates)}, self._greedy(candidates, replicas)
        if chosen is None or self.room(chosen, {}) < replicas:
            chosen = list(candidates)
        for workload in sorted(chosen, key=rank.__getitem__, reverse=True):
            if self.room(fewer := [each for each in chosen if each != workload], {}) >= replicas:
                chosen = fewer
        useful = [each for each in candidates if each in self._pods]
        while chosen and math.comb(len(useful), len(chosen) - 1) <= _MOST_COMBINATIONS:
            smaller = itertools.combinations(useful, len(chosen) - 1)
            if (found := next((each for each in smaller if self.room(each, {}) >= replicas), None)) is None:
                break
            chosen = list(found)
        return sorted(chosen, key=rank.__getitem__)

    def _greedy(self, candidates: Sequence[int], replicas: int) -> list[int] | None:
        rank, chosen = {workload: at for at, workload in enumerate(candidates)}, list[int]()
        free: dict[int, Vector] = {}
        for sort in self._sorts:
            missing = self._place(free, sort, self._counts[sort] * replicas)
            options: dict[int, tuple[float, int, list[int]] | None] = {}
            heap: list[tuple[float, int, int]] = []
            outdated: Iterable[int] = range(len(self._layout.nodes))
            while missing:
                for at in outdated:
                    options[at] = option = self._option(at, sort, free, rank, missing)
                    if option:
                        heapq.heappush(heap, (option[0], option[1], at))
                while heap and (options[heap[0][2]] or ())[:2] != heap[0][:2]:
                    heapq.heappop(heap)
                if not heap or not (best := options[heapq.heappop(heap)[2]]):
                    return None
                outdated = {at for workload in best[2] for at in self._pods[workload]}
                free |= self._freed(best[2], free)
                chosen += best[2]
                for workload in best[2]:
                    del rank[workload]
                missing = self._place(free, sort, missing, outdated)
        return chosen

    def _option(
        self, at: int, sort: int, free: Mapping[int, Vector], rank: Mapping[int, int], missing: int
    ) -> tuple[float, int, list[int]] | None:
        """The victims for one more pod on a node: how many for each pod gained, the dearest one's rank, and which."""
        node, need = self._layout.nodes[at], self._layout.needs[sort]
        if not node.allows[sort]:
            return None
        short = [want - has for want, has in zip(need, free.get(at, node.free), strict=True)]
        held = {each: _sum(self._pods[each][at]) for each, _, _ in node.pods if each in rank}
        victims: list[int] = []
        while max(short) > 0:
            self.work += len(held)
            helps = {
                each: sum(min(n, s) / s for n, s in zip(has, short, strict=True) if s > 0) for each, has in held.items()
            }
            best = min(helps, key=lambda each: (-helps[each], rank[each]), default=None)
            if best is None or not helps[best]:
                return None
            victims.append(best)
            short = [s - n for s, n in zip(short, held.pop(best), strict=True)]
        gained = sum(self._fit(other, sort, each) for other, each in self._freed(victims, free).items())
        return (len(victims) / min(gained, missing), max(map(rank.__getitem__, victims)), victims) if victims else None

    def _least_gain(self, workload: int, count: int, cases: dict[int, list[Vector]]) -> int:
        """The member chooses which pods a scale-down ends, so take the worst choice.

        `cases` has all that each node may have free after the earlier scale-downs, and this one is added.
        """
        pods = self._pods.get(workload, {})
        count -= self._layout.pods[workload] - sum(n for each in pods.values() for n, _ in each)
        least = [0] + [math.inf] * max(0, count)
        for at, groups in pods.items():
            here, each = (
                sum(n for n, _ in groups),
                [min(sizes) for sizes in zip(*(size for _, size in groups), strict=True)],
            )
            before = cases.setdefault(at, [self._layout.nodes[at].free])
            after = [[_plus(free, each, n) for free in before] for n in range(here + 1)]
            gains = [
                min(self._fit(at, 0, new) - self._fit(at, 0, old) for old, new in zip(before, it, strict=True))
                for it in after
            ]
            is_known = len(before) <= _MOST_CASES
            cases[at] = [free for it in after for free in it] if is_known else before
            self.work += len(least) * here // 10
            least = [
                min(least[n - m] + gains[m] * is_known for m in range(min(n, here) + 1)) for n in range(len(least))
            ]
        return int(least[-1]) if count > 0 and least[-1] < math.inf else 0

    def _freed(self, workloads: Iterable[int], start: Mapping[int, Vector] | None = None) -> dict[int, Vector]:
        """What is free on the nodes that they leave."""
        free: dict[int, Vector] = {}
        for workload in workloads:
            for at, groups in self._pods.get(workload, {}).items():
                self.work += 1
                free[at] = _plus(free.get(at) or (start or {}).get(at) or self._layout.nodes[at].free, _sum(groups))
        return free

    def _place(self, free: dict[int, Vector], sort: int, count: int, among: Iterable[int] | None = None) -> int:
        """By first fit. Returns how many pods are left over."""
        for at in range(len(self._layout.nodes)) if among is None else among:
            if not count:
                break
            has = free.get(at, self._layout.nodes[at].free)
            if placed := min(count, self._fit(at, sort, has)):
                free[at], count = _plus(has, self._layout.needs[sort], -placed), count - placed
        return count

    def _could_fit(self, at: int, sort: int) -> bool:
        node = self._layout.nodes[at]
        return self._fit(at, sort, _sum([(1, node.free), *((n, each) for _, n, each in node.pods)])) > 0

    def _fit(self, at: int, sort: int, free: Vector) -> int:
        self.work += 1
        if not self._layout.nodes[at].allows[sort]:
            return 0
        return max(0, min(has // need for has, need in zip(free, self._layout.needs[sort], strict=True) if need))


def _plus(a: Vector, b: Vector, times: int = 1) -> Vector:
    return [x + times * y for x, y in zip(a, b, strict=True)]


def _sum(groups: Iterable[tuple[int, Vector]]) -> Vector:
    scaled: Iterator[Vector] = ([count * n for n in each] for count, each in groups)
    return [sum(column) for column in zip(*scaled, strict=True)]
