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
    owes: Collection[str]
    """The resources that it has borrowed and the preemptor is guaranteed."""


class Guarantees(dict[str, Standing]):
    """The standing of each namespace's queue."""

    def __init__(self, queues: Queues, preemptor: Binding) -> None:
        self._queues, self._own = queues, queues.of(preemptor.namespace)
        is_guaranteed = queues.is_guaranteed(preemptor)
        self.reclaims = [name for name in queues.need(preemptor) if is_guaranteed and name in self._own.guaranteed]

    def __missing__(self, namespace: str) -> Standing:
        queue = self._queues.of(namespace)
        use, is_own = self._queues.use(queue), queue.name == self._own.name
        owes = [name for name in self.reclaims if not is_own and use.get(name, 0) > queue.guaranteed.get(name, 0)]
        standing = self[namespace] = Standing(queue, use, self._queues.share(queue), is_own, owes)
        return standing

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
