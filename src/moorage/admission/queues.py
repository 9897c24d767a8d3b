"""The figures of one profile's queues, as plugins read them through `Handle.queues`."""

import collections
import math
from collections.abc import Mapping
from typing import Protocol

from moorage.admission.charges import Charges
from moorage.admission.pending import PendingQueue, QueueKey, Waiter
from moorage.api import sharing as records
from moorage.api.binding import Binding, Key
from moorage.api.pools import UNBOUNDED
from moorage.api.resources import demand, plus
from moorage.framework.sharing import Amounts, Queue
from moorage.state import census
from moorage.state.store import FleetStore
from moorage.state.usage import Usage


class Shares:
    """Each queue's weighted dominant share. It is worked out again only when its use or the fleet's size changes."""

    def __init__(self, usage: Usage, clusters: FleetStore) -> None:
        self._usage, self._clusters = usage, clusters
        self._totals: tuple[object, Amounts] | None = None
        self._known: dict[QueueKey, tuple[Amounts, float]] = {}

    def forget(self) -> None:
        self._totals = None

    def of(self, key: QueueKey, queue: Queue) -> float:
        totals, use = self._fleet_totals(), self._usage.of_queue(key)
        known = self._known.get(key)
        if known is None or known[0] is not use:
            borrowed = plus(use, queue.guaranteed, -1)
            share = max((amount / totals[name] for name, amount in borrowed.items() if totals.get(name)), default=0)
            known = self._known[key] = use, max(0.0, share) / queue.weight
        return known[1]

    def _fleet_totals(self) -> Amounts:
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


def is_within(guaranteed: Amounts, use: Amounts, need: Amounts) -> bool:
    """A resource that the guarantee does not name counts for nothing either way."""
    is_named = False
    for name, amount in guaranteed.items():
        if name in need:
            if use.get(name, 0) + need[name] > amount:
                return False
            is_named = True
    return is_named


def over(limit: Amounts, use: Amounts, more: Amounts) -> dict[str, int]:
    """What does not grow is never over a limit, so a lowered one stops nothing that runs."""
    amounts = ((name, use.get(name, 0) + more[name] - most) for name, most in limit.items() if more.get(name, 0) > 0)
    return {name: amount for name, amount in amounts if amount > 0}


class Source(Protocol):
    """The `Admission`."""

    usage: Usage
    pending: PendingQueue
    shares: Shares
    charges: Charges
    skips_delays: bool

    def now(self) -> float: ...

    def queue_of(self, scheduler_name: str, namespace: str) -> Queue: ...

    def uncounted(self, binding: Binding) -> str: ...

    def stored(self, key: Key) -> Binding: ...

    def first_ahead(self, waiter: Waiter) -> Waiter | None: ...

    def promised(self, key: QueueKey, claimant: Binding) -> Amounts: ...


class ProfileQueues:
    def __init__(self, admission: Source, scheduler_name: str) -> None:
        self._admission, self._name = admission, scheduler_name

    def of(self, namespace: str) -> Queue:
        return self._admission.queue_of(self._name, namespace)

    def use(self, queue: Queue) -> Amounts:
        return self._admission.usage.of_queue((self._name, queue.name))

    def share(self, queue: Queue) -> float:
        return self._admission.shares.of((self._name, queue.name), queue)

    def need(self, binding: Binding) -> Amounts:
        return (
            demand(binding.pods(records.lacking(binding) or None)) if self._admission.pending.get(binding.key) else {}
        )

    def charge(self, binding: Binding, cluster: str = "") -> Amounts:
        if not (need := self.need(binding)):
            return need
        return plus(need, self._admission.charges.of_more(binding, records.lacking(binding), [cluster]))

    def uncounted(self, binding: Binding) -> str:
        return self._admission.uncounted(binding)

    def is_guaranteed(self, binding: Binding, cluster: str = "") -> bool:
        queue = self.of(binding.namespace)
        return is_within(queue.guaranteed, self._use_before(binding, queue), self.charge(binding, cluster))

    def excess(self, binding: Binding, targets: Mapping[str, int] | None = None) -> Amounts:
        queue = self.of(binding.namespace)
        if not queue.limit or records.only_fails_over(binding, targets):
            return {}
        if targets is None:
            return over(queue.limit, self._use_before(binding, queue), self.charge(binding))
        held = self._admission.usage.get(binding.key)
        more = plus({}, held.total if held else {}, -1)
        for name, replicas in targets.items():
            more = plus(
                plus(more, demand(binding.pods(replicas))), self._admission.charges.of_target(binding, name, replicas)
            )
        return over(queue.limit, self._use_before(binding, queue), more)

    def ahead_of(self, binding: Binding) -> Binding | None:
        waiter = self._admission.pending.get(binding.key)
        head = waiter and self._admission.first_ahead(waiter)
        return self._admission.stored(head.key) if head else None

    def waited(self, binding: Binding) -> float:
        # A timestamp is cut to whole seconds.
        return math.inf if self._admission.skips_delays else max(0.0, records.waited(binding, self.now()) - 1)

    def now(self) -> float:
        return self._admission.now()

    def _use_before(self, binding: Binding, queue: Queue) -> Amounts:
        return plus(self.use(queue), self._admission.promised((self._name, queue.name), binding))
