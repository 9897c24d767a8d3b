"""Who waits behind whom in a Strict queue, and under a limit."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from moorage.admission import reach
from moorage.admission.claims import Claims
from moorage.admission.pending import PendingQueue, Waiter
from moorage.api.binding import Binding, Key
from moorage.framework.sharing import Queue
from moorage.state.arrays import Ints, Mask
from moorage.state.store import FleetStore

_MOST_SHAPES = 4096


class Line:
    def __init__(
        self, pending: PendingQueue, claims: Claims, clusters: FleetStore, seen: Callable[[Key], Binding]
    ) -> None:
        self._pending, self._claims, self._clusters, self._seen = pending, claims, clusters, seen
        self._fleet: object = None
        self._reach: dict[int, Mask] = {}
        self._sizes: dict[str, Ints] = {}

    def forget(self) -> None:
        """A cluster's size has changed."""
        self._fleet = None

    def earlier(self, waiter: Waiter) -> Iterator[Waiter]:
        """Those of its queue that go before it, and that room could help. A failover or a preemptor waits for none."""
        for other in () if self._is_urgent(waiter) else self._pending.by_queue[waiter.queue_key]:
            if other.order >= waiter.order:
                return
            if self.could_be_helped(other):
                yield other

    def first_under(self, waiter: Waiter, top: Queue, rank: Callable[[Waiter], tuple[Any, ...]]) -> Waiter | None:
        """Of all the queues under `top`."""
        if self._is_urgent(waiter):
            return None
        lines = (
            line
            for key, line in self._pending.by_queue.items()
            if line and key[0] == waiter.queue_key[0] and line[0].queue.is_under(top.name)
        )
        heads = filter(None, (next(filter(self.could_be_helped, line), None) for line in lines))
        first = min(heads, key=rank, default=None)
        return first if first and rank(first) < rank(waiter) else None

    def awaited(self, waiter: Waiter) -> Mask | None:
        """The clusters that earlier bindings wait for. None if those are all that it could use."""
        own, found, shapes = self._reach_of(waiter), np.zeros(len(self._clusters.current()), bool), set()
        for other in self.earlier(waiter):
            if other.shape not in shapes:
                shapes.add(other.shape)
                found |= self._reach_of(other)
                # One that ignores capacity cannot be steered round them.
                if (own & found).any() and not (waiter.minds_capacity and (own & ~found).any()):
                    return None
        return found

    def _is_urgent(self, waiter: Waiter) -> bool:
        own = self._claims.get(waiter.key)
        return waiter.is_failing_over or bool(own and own.record.victims)

    def could_be_helped(self, waiter: Waiter) -> bool:
        return waiter.holds_up_others and self.could_fit(waiter)

    def could_fit(self, waiter: Waiter) -> bool:
        return bool(self._reach_of(waiter).any())

    def _reach_of(self, waiter: Waiter) -> Mask:
        fleet = self._clusters.current()
        if self._fleet is not fleet or len(self._reach) > _MOST_SHAPES:
            self._fleet, self._reach, self._sizes = fleet, {}, {}
        if waiter.shape not in self._reach:
            self._reach[waiter.shape] = reach.of(
                self._seen(waiter.key),
                fleet,
                self._sizes,
                minds_capacity=waiter.minds_capacity,
                is_for_one_cluster=waiter.is_for_one_cluster,
            )
        return self._reach[waiter.shape]
