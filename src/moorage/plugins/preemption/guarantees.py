"""Whom one preemptor may evict, and how much of them, by the queues' guarantees and shares.

Two queues are compared where their branches part. Every guarantee on the victim's branch up to there protects it.
"""

import bisect
import collections
import functools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from moorage import Cycle, Owed, Queue, Queues, Trials, Victim
from moorage.plugins.preemption.fair_shares import FairShares
from moorage.plugins.preemption.floors import Floors

Taken = Mapping[str, Mapping[str, int]]
"""What the victims so far free, by the name of each queue above them."""


class Standing(NamedTuple):
    queue: Queue
    branch: Sequence[Queue]
    """From its queue up to where the preemptor's branch joins. Empty for the preemptor's own queue."""
    rivals: Sequence[Queue]
    """The preemptor's branch, up to there."""


class Guarantees(dict[str, Standing]):
    """The standing of each namespace's queue."""

    def __init__(self, cycle: Cycle, trials: Trials, queues: Queues) -> None:
        self._queues, self._trials, self._preemptor = queues, trials, cycle.binding
        self._own, self._need = queues.of(cycle.binding.namespace), queues.need(cycle.binding)
        self._fair = FairShares(queues, cycle.binding) if self._own.is_fair else None
        self.is_fair = self._own.is_fair
        self._floors = Floors(cycle, trials, queues)
        named = {name for each in self._own.path for name in each.guaranteed}
        self._by_cluster = any(each.name in named for each in self._own.flavors)
        self._owed = functools.cache(functools.partial(queues.owed, cycle.binding))
        self._path, self._owes = self._own.path, dict[object, bool]()
        self.shares = functools.cache(self._shares)
        self._short: dict[str, tuple[str, ...]] = {}
        self.excesses = queues.excesses(cycle.binding)
        # With nothing of its own short, it is owed the most that it can be.
        self.may_reclaim = bool(self._fair or self._by_cluster or self._owed("", ("",)))
        self.straddles = False
        """Whether a victim may go that is only partly borrowed."""
        self.could_straddle = False
        """Whether that would have let another victim go."""

    def __missing__(self, namespace: str) -> Standing:
        queue = self._queues.of(namespace)
        branch, rivals = list(queue.path), list(self._path)
        while branch and rivals and branch[-1].name == rivals[-1].name:
            del branch[-1], rivals[-1]
        standing = self[namespace] = Standing(queue, branch, rivals or [self._own])
        return standing

    def _shares(self, namespace: str) -> tuple[float, ...]:
        """Of its branch, from the top. They are negative, so that the greatest borrower sorts first."""
        queue, branch, _ = self[namespace]
        return tuple(-self._queues.share(each) for each in reversed(branch or [queue]))

    def short(self, cluster: str) -> tuple[str, ...]:
        """What the cluster's summary, or a limit, has too little of."""
        if cluster not in self._short:
            free = self._trials.free(cluster)
            over = {self._own.resource_of(name) for each in self.excesses for name in each.amounts}
            self._short[cluster] = tuple(name for name, n in self._need.items() if free[name] < n or name in over)
        return self._short[cluster]

    def has_grounds(self, victim: Victim) -> bool:
        if not (self._fair and self[victim.namespace].branch) and victim.priority < self._preemptor.priority:
            return True
        return self.may_reclaim and (
            self.is_owed(victim) or (self._fair is not None and self._is_unfair(victim, {}, straddles=True))
        )

    def is_owed(self, victim: Victim) -> bool:
        """Whether it has borrowed what the preemptor is guaranteed there, or runs on what has to go with that."""
        where = victim.cluster if self._by_cluster else self.short(victim.cluster)
        if (alike := (victim.namespace, where, *victim.total)) not in self._owes:
            self._owes[alike] = self._is_owed(victim)
        return self._owes[alike]

    def _is_owed(self, victim: Victim) -> bool:
        standing = self[victim.namespace]
        if not standing.branch or not (owed := self._owed_in(victim.cluster)):
            return False
        if all(each.name != owed.queue.name for each in standing.rivals):
            return False  # That guarantee is the victim's too.
        if all(self._own.resource_of(name) not in victim.total for name in owed.names):
            return True
        return any(
            all(self._queues.use(each).get(name, 0) > each.guaranteed.get(name, 0) for each in standing.branch)
            for name in owed.names
            if name in victim.total
        )

    def is_kept(self, victim: Victim) -> bool:
        """Whether it is among the workloads that its queue's guarantee is taken to hold."""
        branch = self[victim.namespace].branch
        return bool(branch) and self._floors.holds(branch[-1], self._contested(victim), victim)

    def add(self, taken: dict[str, collections.Counter[str]], victim: Victim) -> None:
        for each in self[victim.namespace].branch:
            taken.setdefault(each.name, collections.Counter()).update(victim.total)

    def most_of(self, victim: Victim, taken: Taken) -> Victim | None:
        """The largest part that may go too."""
        if not self[victim.namespace].branch:
            return victim
        is_owed = self.may_reclaim and self.is_owed(victim)
        if self._may_go(victim, taken, is_owed):
            return victim
        self.could_straddle |= is_owed or self._fair is not None
        counts = range(1, victim.replicas if victim.is_divisible else 0)
        most = bisect.bisect(counts, False, key=lambda n: not self._may_go(victim.part(n), taken, is_owed))
        return victim.part(most) if most else None

    def _may_go(self, victim: Victim, taken: Taken, is_owed: bool) -> bool:
        if self._fair and not (is_owed or self._is_unfair(victim, taken, straddles=self.straddles)):
            return False
        branch, short = self[victim.namespace].branch, self._contested(victim)
        for each in branch:
            if each.guaranteed:
                straddles = self.straddles and (is_owed or self._fair)
                floor = self._floors.of(each, short) if straddles else each.guaranteed
                if _is_protected(victim, each, floor, self._queues.use(each), taken.get(each.name, {}), short):
                    return False
        return True

    def _is_unfair(self, victim: Victim, taken: Taken, *, straddles: bool) -> bool:
        standing = self[victim.namespace]
        if not (self._fair and standing.branch):
            return False
        top = standing.branch[-1]
        return self._fair.allows(standing.rivals[-1], top, victim, taken.get(top.name, {}), straddles=straddles)

    def _owed_in(self, cluster: str) -> Owed | None:
        return self._owed(cluster if self._by_cluster else "", self.short(cluster))

    def _contested(self, victim: Victim) -> tuple[str, ...]:
        """Where only the nodes are short, it is taken to be of devices."""
        return self.short(victim.cluster) or tuple(name for name in self._need if "/" in name) or tuple(self._need)


def _is_protected(
    victim: Victim,
    queue: Queue,
    floor: Mapping[str, int],
    use: Mapping[str, int],
    taken: Mapping[str, int],
    short: Collection[str],
) -> bool:
    """Whether its queue would be owed it back. Guaranteed CPUs do not shield borrowed GPUs if only those are short."""
    named = [name for name in queue.guaranteed if name in victim.total]
    kept = [name for name in named if use.get(name, 0) - taken.get(name, 0) - victim.total[name] < floor.get(name, 0)]
    resources = {queue.resource_of(name) for name in kept}
    if not kept or not resources.isdisjoint(short):
        return bool(kept)
    if any(queue.resource_of(name) in short for name in named):
        return False
    return any("/" in name for name in resources) or not any("/" in name and name in victim.total for name in short)
