"""What the queues' guarantees let one preemptor take."""

import bisect
from collections.abc import Collection, Mapping
from typing import NamedTuple

from moorage import Binding, Queue, Queues, Victim


class Standing(NamedTuple):
    queue: Queue
    use: Mapping[str, int]
    share: float
    is_own: bool
    borrows: Collection[str]
    """Of the resources and flavors that the preemptor's queue is guaranteed."""


class Guarantees(dict[str, Standing]):
    """The standing of each namespace's queue."""

    def __init__(self, queues: Queues, preemptor: Binding) -> None:
        self._queues, self._own = queues, queues.of(preemptor.namespace)
        self._preemptor, self._reclaims = preemptor, dict[str, set[str]]()
        by_flavor = any(each.name in self._own.guaranteed for each in self._own.flavors)
        self._by_cluster, self.may_reclaim = by_flavor, by_flavor or bool(self._reclaims_in(""))

    def __missing__(self, namespace: str) -> Standing:
        queue = self._queues.of(namespace)
        use, is_own = self._queues.use(queue), queue.name == self._own.name
        borrows = {
            name for name in self._own.guaranteed if not is_own and use.get(name, 0) > queue.guaranteed.get(name, 0)
        }
        standing = self[namespace] = Standing(queue, use, self._queues.share(queue), is_own, borrows)
        return standing

    def is_owed(self, victim: Victim) -> bool:
        """Whether it runs on something that its queue has borrowed, and that the preemptor is guaranteed there."""
        reclaims = self._reclaims_in(victim.cluster if self._by_cluster else "")
        return any(name in victim.total and name in reclaims for name in self[victim.namespace].borrows)

    def _reclaims_in(self, cluster: str) -> set[str]:
        if cluster not in self._reclaims:
            is_within = self._queues.is_guaranteed(self._preemptor, cluster)
            charge = self._queues.charge(self._preemptor, cluster) if is_within else {}
            self._reclaims[cluster] = charge.keys() & self._own.guaranteed.keys()
        return self._reclaims[cluster]

    def most_of(self, victim: Victim, taken: Mapping[str, int], scarce: Collection[str]) -> Victim | None:
        """The largest part that leaves its queue its guarantee, when `taken` has gone from that queue already."""
        standing = self[victim.namespace]
        if standing.is_own or _leaves_enough(standing, victim, taken, scarce):
            return victim
        counts = range(1, victim.replicas if victim.is_divisible else 0)
        most = bisect.bisect(counts, False, key=lambda n: not _leaves_enough(standing, victim.part(n), taken, scarce))
        return victim.part(most) if most else None


def _leaves_enough(standing: Standing, victim: Victim, taken: Mapping[str, int], scarce: Collection[str]) -> bool:
    """A queue that borrows GPUs is not shielded by guaranteed CPUs that it has never used."""
    borrows = is_covered = False
    for name, guaranteed in standing.queue.guaranteed.items():
        if amount := victim.total.get(name):
            use, is_covered = standing.use.get(name, 0), True
            if use - taken.get(name, 0) - amount >= guaranteed:
                borrows = True
            elif use >= guaranteed or name in scarce:
                return False
    return borrows or not is_covered
