"""The fewest and cheapest victims with whom a binding fits.

Victims are added, cheapest first, until the room is enough, and then each that is not needed is given back, the dearest
first. That is done for each cluster by itself and for all together. The real decision checks the best.
"""

import bisect
import collections
import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from moorage import Cycle, Excess, Queues, Strategy, Trials, Victim
from moorage.plugins.preemption.guarantees import Guarantees

_MOST_SEARCHED, _MOST_TRIED, _MOST_STARTS = 24, 6, 16
_START_SECONDS, _FAR_MORE, _FEW = 5, 2, 64
_IsEnough = Callable[[Sequence[Victim], Mapping[str, int]], bool]
"""Given the victims, and the room of the clusters that they are in."""


def _never(_cluster: str, _room: int) -> bool:
    return False


class Found(NamedTuple):
    victims: Sequence[Victim]
    targets: Mapping[str, int]


class Search:
    def __init__(
        self,
        cycle: Cycle,
        trials: Trials,
        queues: Queues,
        guarantees: Guarantees,
        eligible: Callable[[str], list[Victim]],
    ) -> None:
        """`eligible` gives a cluster's possible victims."""
        self._cycle, self._trials, self._guarantees, self._eligible = cycle, trials, guarantees, eligible
        self._binding, self._need = cycle.binding, queues.need(cycle.binding)
        self._is_divided = cycle.binding.is_counted and not cycle.counts_sets
        self._wanted = cycle.binding.replicas if self._is_divided else 1
        self._is_divided &= cycle.placement.strategy is not Strategy.DUPLICATED
        by_cluster = cycle.placement.spread_by("cluster")
        self._most_clusters = (by_cluster and by_cluster.max_groups) or len(cycle.fleet)
        self._now = queues.now()
        self._for_the_limit: Sequence[Victim] = ()

    def run(self) -> Found | None:
        trials = self._trials
        candidates = {name: victims for name in trials.clusters if (victims := self._eligible(name))}
        if self._guarantees.excesses:
            if (own := self._get_under_the_limit()) is None:
                return None
            self._for_the_limit = own
        elif not candidates:
            return None
        if found := self._try(self._for_the_limit):
            return found
        candidates = {name: self._useful(name, each) for name, each in candidates.items()}
        for victims in self._proposals(candidates):
            if found := self._try(victims):
                return self._without_needless(found)
        found = self._try(self._following_the_decision(candidates))
        return found and self._without_needless(found)

    def _try(self, victims: Sequence[Victim] | None) -> Found | None:
        targets = None if victims is None else self._trials.place(victims)
        return None if victims is None or targets is None else Found(victims, targets)

    def _without_needless(self, found: Found) -> Found:
        """Those who went for the room may have been enough for the limit too."""
        for victim in self._for_the_limit:
            found = self._try([each for each in found.victims if each is not victim]) or found
        return found

    def _get_under_the_limit(self) -> list[Victim] | None:
        """Under a department's limit, any of its queues can make way. For what others do not lend, any borrower can."""
        excesses = self._guarantees.excesses

        def counts(victim: Victim, excess: Excess) -> bool:
            is_under = excess.queue is None or self._guarantees[victim.namespace].queue.is_under(excess.queue.name)
            return is_under and not excess.amounts.keys().isdisjoint(victim.total)

        def is_enough(victims: Sequence[Victim], _rooms: Mapping[str, int]) -> bool:
            return all(
                sum(each.total.get(name, 0) for each in victims if counts(each, excess)) >= amount
                for excess in excesses
                for name, amount in excess.amounts.items()
            )

        everywhere = itertools.chain.from_iterable(map(self._eligible, self._cycle.fleet.names))
        useful = (each for each in everywhere if any(counts(each, excess) for excess in excesses))
        # A Job counts once, however many clusters it has.
        once = {(each.binding.key, "" if each.is_job else each.cluster): each for each in useful}
        return self._fill(self._in_order(once.values()), is_enough)

    def _useful(self, cluster: str, victims: list[Victim]) -> list[Victim]:
        free, taken = self._trials.free(cluster), {(each.binding.key, each.cluster) for each in self._for_the_limit}
        scarce = [name for name, amount in self._need.items() if free[name] < amount]
        if taken:
            victims = [each for each in victims if (each.binding.key, each.cluster) not in taken]
        if not scarce or self._trials.sees_nodes(cluster):
            return victims  # On one node, any resource may be the scarce one.
        return [each for each in victims if not each.amounts.keys().isdisjoint(scarce)]

    def _proposals(self, candidates: Mapping[str, list[Victim]]) -> list[list[Victim]]:
        """The cheapest few."""
        held = self._binding.targets if self._binding.is_counted else {}
        totals = {name: self._room(name, self._for_the_limit) + held.get(name, 0) for name in self._trials.clusters}
        # What the other clusters that it may use could hold, without victims.
        roomiest = heapq.nlargest(self._most_clusters if self._is_divided else 1, totals, key=totals.__getitem__)
        together, best = sum(totals[name] for name in roomiest), set(roomiest)
        proposals: list[list[Victim]] = []
        if self._is_divided and self._most_clusters > 1 and len(candidates) > 1:

            def is_enough(_victims: Sequence[Victim], rooms: Mapping[str, int]) -> bool:
                now = totals | {name: room + held.get(name, 0) for name, room in rooms.items()}
                return sum(sorted(now.values())[-self._most_clusters :]) >= self._wanted

            if everywhere := self._fill(self._in_order(itertools.chain(*candidates.values())), is_enough):
                proposals.append(everywhere)
        # A choice among all clusters is seldom beaten by one within a single cluster.
        in_one, most_searched = [], _MOST_SEARCHED // 3 if proposals else _MOST_SEARCHED
        for name, victims in candidates.items():
            elsewhere = together - totals[name if name in best else roomiest[-1]]
            replicas = max(1, self._wanted - elsewhere - held.get(name, 0))
            if victims and (fewest := self._fewest(name, victims, replicas)) is not None:
                promise = min(each.priority for each in victims), fewest, -max(each.placed_at for each in victims)
                in_one.append((promise, name, replicas))
        # The most promising first. A large fleet has many that are as good as the best.
        for tried, (_, name, replicas) in enumerate(sorted(in_one)):
            if proposals and tried >= most_searched:
                break
            proposals += filter(None, self._in_one(name, candidates[name], replicas))
        least_lost = min(((_top(each), self._lost_work(each)) for each in proposals), default=(0, 0.0))[1]
        return heapq.nsmallest(_MOST_TRIED, proposals, key=lambda each: self._cost(each, least_lost))

    def _fewest(self, cluster: str, victims: Sequence[Victim], replicas: int) -> int | None:
        """A lower bound of the victims needed there. None if all of them are too few."""
        name, amount = self._shortest(cluster, replicas)
        sizes = sorted([each.amounts.get(name, 0) for each in (*victims, *self._for_the_limit)], reverse=True)
        fewest = bisect.bisect_left(list(itertools.accumulate(sizes)), amount) + 1
        return fewest if fewest <= len(sizes) else None

    def _shortest(self, cluster: str, replicas: int) -> tuple[str, float]:
        """The resource that most of is missing for these replicas, and how much."""
        held = sum(self._binding.targets.values()) if self._is_divided else 0
        free, part = self._trials.free(cluster), replicas / max(1, self._wanted - held)
        missing = {name: amount * part - free[name] for name, amount in self._need.items()}
        name = max(missing, key=lambda name: missing[name] / self._need[name])
        return name, missing[name]

    def _in_one(self, cluster: str, victims: list[Victim], replicas: int) -> Iterator[list[Victim] | None]:
        def is_enough(_victims: Sequence[Victim], rooms: Mapping[str, int]) -> bool:
            return rooms.get(cluster, 0) >= replicas

        by_node = list(self._by_node(cluster, victims, replicas, is_enough)) if self._trials.sees_nodes(cluster) else []
        yield from by_node
        if by_node and len(victims) > _FEW:
            return  # Taken in order, most of them would go before a whole node is free.
        cheapest = self._fill(self._in_order(victims), is_enough)
        yield cheapest
        if not cheapest or not (chosen := cheapest[len(self._for_the_limit) :]):
            return
        # One victim of the right size may do in place of several, or of a far larger one.
        top, (name, amount) = _top(chosen), self._shortest(cluster, replicas)
        enough = [one for one in victims if one.amounts.get(name, 0) >= amount and one.priority <= top]
        for one in heapq.nsmallest(
            2, enough, key=lambda one: (not one.is_divisible, one.total.get(name, 0), -one.placed_at)
        ):
            if chosen != [one]:
                yield self._fill([one], is_enough)

    def _by_node(
        self, cluster: str, victims: list[Victim], replicas: int, is_enough: _IsEnough
    ) -> Iterator[list[Victim]]:
        """The fewest among the lowest priorities that will do. If a guarantee shields some, other nodes are tried."""
        ranked, tries = sorted(victims, key=self._rank), 0
        for top in sorted({each.priority for each in victims}):
            allowed = [each for each in ranked if each.priority <= top]
            while tries < _MOST_TRIED and (fewest := self._trials.fewest(cluster, allowed, replicas)):
                chosen, shielded = self._take(
                    itertools.chain(fewest, _without(fewest, allowed[:_FEW])), is_enough, _never
                )
                if chosen:
                    yield chosen
                    return
                allowed, tries = list(_without(shielded or fewest, allowed)), tries + 1

    def _rank(self, victim: Victim) -> tuple[Any, ...]:
        """Under fair shares, priorities count only within a queue."""
        guarantees = self._guarantees
        is_last, shares = guarantees.straddles and guarantees.is_kept(victim), guarantees.shares(victim.namespace)
        if guarantees.is_fair:
            return is_last, shares, victim.priority, -victim.placed_at
        return is_last, victim.priority, shares, -victim.placed_at

    def _following_the_decision(self, candidates: Mapping[str, list[Victim]]) -> list[Victim] | None:
        """For placements that arithmetic cannot foresee: the decision says where, if every candidate were gone."""
        most = {name: self._room(name, (*self._for_the_limit, *victims)) for name, victims in candidates.items()}
        room = {name: self._room(name, self._for_the_limit) for name in self._trials.clusters} | most
        if (targets := self._trials.place(self._for_the_limit, room=room)) is None:
            return None
        held = self._binding.targets
        more = {name: n - held.get(name, 0) if self._binding.is_counted else 1 for name, n in targets.items()}
        more = {name: count for name, count in more.items() if count > self._room(name, self._for_the_limit)}
        return self._fill(
            self._in_order(each for name in more for each in candidates.get(name, ())),
            lambda _victims, rooms: all(rooms.get(name, 0) >= count for name, count in more.items()),
            is_done_with=lambda name, room: room >= more[name],
        )

    def _in_order(self, victims: Iterable[Victim]) -> Iterator[Victim]:
        """Within a priority, services give up all but one replica before anything ends."""
        for _, alike in itertools.groupby(sorted(victims, key=self._rank), key=lambda each: each.priority):
            ending = []
            for each in alike:
                if each.is_divisible and each.keeps:
                    yield each
                    continue
                if each.is_divisible and each.replicas > 1:
                    yield each.part(each.replicas - 1)
                ending.append(each)
            yield from (each.part(1) if each.is_divisible else each for each in ending)

    def _fill(
        self,
        candidates: Iterable[Victim],
        is_enough: _IsEnough,
        is_done_with: Callable[[str, int], bool] = _never,
    ) -> list[Victim] | None:
        """Small victims can use up what a queue has borrowed, and so shield a needed one, which then goes first."""
        starts, seen = collections.deque[tuple[Victim, ...]]([()]), set[object]()
        while starts:
            first, (candidates, again) = starts.popleft(), itertools.tee(candidates)
            chosen, shielded = self._take(itertools.chain(first, _without(first, again)), is_enough, is_done_with)
            if chosen is not None:
                return chosen
            for each in _without(first, shielded):
                if len(seen) == _MOST_STARTS:
                    break
                sizes = frozenset(collections.Counter(map(self._size, (*first, each))).items())
                if sizes not in seen and self._may_follow(first, each):
                    seen.add(sizes)
                    starts.append((*first, each))
        return None

    def _take(
        self, candidates: Iterable[Victim], is_enough: _IsEnough, is_done_with: Callable[[str, int], bool]
    ) -> tuple[list[Victim] | None, list[Victim]]:
        """The victims, if these are enough, and the candidates that a guarantee has shielded, wholly or in part."""
        chosen, rooms, shielded = list(self._for_the_limit), dict[str, int](), []
        taken = self._taken(chosen)
        for candidate in candidates:
            cluster = candidate.cluster
            if cluster in rooms and is_done_with(cluster, rooms[cluster]):
                continue
            victim = self._guarantees.most_of(candidate, taken)
            if victim is not candidate and any(it.name in taken for it in self._guarantees[candidate.namespace].branch):
                shielded.append(candidate)
            if victim:
                chosen.append(victim)
                self._guarantees.add(taken, victim)
                rooms[cluster] = self._room(cluster, chosen)
                if is_enough(chosen, rooms):
                    return self._give_back(chosen, rooms, is_enough), shielded
        return None, shielded

    def _taken(self, victims: Iterable[Victim]) -> dict[str, collections.Counter[str]]:
        taken: dict[str, collections.Counter[str]] = {}
        for each in victims:
            self._guarantees.add(taken, each)
        return taken

    def _may_follow(self, first: Sequence[Victim], victim: Victim) -> bool:
        return self._guarantees.most_of(victim, self._taken((*self._for_the_limit, *first))) is not None

    def _size(self, victim: Victim) -> object:
        """Equal for victims that can stand for each other."""
        scarce = self._guarantees.short(victim.cluster) or self._need
        amounts = tuple((victim.amounts.get(name), victim.total.get(name)) for name in scarce)
        return self._guarantees[victim.namespace].queue.name, victim.cluster, victim.is_divisible, amounts

    def _give_back(self, chosen: list[Victim], rooms: dict[str, int], is_enough: _IsEnough) -> list[Victim]:
        for at in reversed(range(len(self._for_the_limit), len(chosen))):
            victim = chosen[at]

            def with_only(replicas: int, at: int = at, victim: Victim = victim) -> list[Victim]:
                return [*chosen[:at], *([victim.part(replicas)] if replicas else []), *chosen[at + 1 :]]

            def does(replicas: int, cluster: str = victim.cluster) -> bool:
                fewer = with_only(replicas)
                return is_enough(fewer, rooms | {cluster: self._room(cluster, fewer)})

            least = bisect.bisect_left(range(victim.replicas if victim.is_divisible else 1), True, key=does)
            if not least or (victim.is_divisible and least < victim.replicas):
                chosen[:] = with_only(least)
                rooms[victim.cluster] = self._room(victim.cluster, chosen)
        return chosen

    def _room(self, cluster: str, victims: Iterable[Victim]) -> int:
        return self._trials.room(cluster, [each for each in victims if each.cluster == cluster])

    def _lost_work(self, victims: Sequence[Victim]) -> float:
        """Size times running time, in whichever of the needed resources that comes to most."""
        seconds = [max(0.0, self._now - each.placed_at) + _START_SECONDS for each in victims]
        return max(
            sum(each.total.get(name, 0) * ran for each, ran in zip(victims, seconds, strict=True)) / amount
            for name, amount in self._need.items()
        )

    def _cost(self, victims: Sequence[Victim], least_lost: float) -> tuple[float, ...]:
        """Several small victims that have just begun can cost far less than one that is large or has run for long."""
        lost = collections.Counter[object]()
        for each in victims:
            lost[each.binding.key] += each.replicas
        ended = {
            each.binding.key for each in victims if each.is_job or lost[each.binding.key] >= each.keeps + each.replicas
        }
        return (
            _top(victims),
            bool(ended),
            bool(ended) and self._lost_work(victims) > _FAR_MORE * least_lost,
            len(ended),
            len(lost),
            max(self._guarantees.shares(each.namespace)[0] for each in victims),
            self._lost_work(victims),
        )


def _without(some: Sequence[Victim], victims: Iterable[Victim]) -> Iterator[Victim]:
    """By identity, since two parts of a service can be equal."""
    known = set(map(id, some))
    return (each for each in victims if id(each) not in known)


def _top(victims: Sequence[Victim]) -> int:
    return max(each.priority for each in victims)
