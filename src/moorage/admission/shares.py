"""Each queue's weighted dominant share of the fleet."""

import collections
from collections.abc import Collection, Mapping

from moorage.admission.pending import QueueKey
from moorage.api.pools import UNBOUNDED
from moorage.api.resources import plus
from moorage.framework.sharing import Amounts, Queue
from moorage.state import census
from moorage.state.store import FleetStore
from moorage.state.usage import Usage


class Shares:
    """One is worked out again only when its queue's use or the fleet's size changes."""

    def __init__(self, usage: Usage, clusters: FleetStore) -> None:
        self._usage, self._clusters = usage, clusters
        self._totals: tuple[object, Amounts] | None = None
        self._known: dict[QueueKey, tuple[Amounts, float]] = {}

    def forget(self) -> None:
        self._totals = None

    def of(self, key: QueueKey, queue: Queue) -> float:
        """Of what it borrows."""
        self.totals()
        use, known = self._usage.of_queue(key), self._known.get(key)
        if known is None or known[0] is not use:
            known = self._known[key] = use, self.borrowed(queue, use)
        return known[1]

    def borrowed(self, queue: Queue, use: Amounts, among: Collection[str] = ()) -> float:
        borrowed = plus(use, queue.guaranteed, -1)
        for each in queue.flavors:
            if each.name in queue.guaranteed and each.resource not in queue.guaranteed:
                borrowed = plus(borrowed, {each.resource: min(use.get(each.name, 0), queue.guaranteed[each.name])}, -1)
        return self.dominant({name: borrowed.get(name, 0) for name in among} if among else borrowed) / queue.weight

    def dominant(self, amounts: Mapping[str, float]) -> float:
        totals = self.totals()
        return max([0.0, *(amount / totals[name] for name, amount in amounts.items() if totals.get(name))])

    def totals(self) -> Amounts:
        fleet = self._clusters.current()
        if self._totals is None or self._totals[0] is not fleet:
            totals = collections.Counter[str]()
            for cluster in fleet:
                names = {*cluster.summary.allocatable, *(name for each in cluster.pools for name in each.shape.node)}
                # A pool without a ceiling would make every share 0.
                for name, amount in census.at_its_largest(cluster, names).items() if cluster.ready else ():
                    totals[name] += amount if amount < UNBOUNDED else cluster.summary.total(name)
            self._totals, self._known = (fleet, totals), {}
        return self._totals[1]
