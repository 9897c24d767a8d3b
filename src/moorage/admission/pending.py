"""The bindings that lack replicas, in order within each queue. Which queue is next changes with every placement."""

import bisect
import heapq
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from moorage.api.binding import Key
from moorage.framework.sharing import Amounts, Queue
from moorage.state.tables import Table

QueueKey = tuple[str, str]
"""The names of a profile and of its queue."""

_ORDER = operator.attrgetter("order")


class Waiter(NamedTuple):
    order: tuple[Any, ...]
    """Within its queue: failovers, the profile's sorting, age. The last element is unique."""
    key: Key
    queue_key: QueueKey
    top: QueueKey
    """Of the queue at the top of its tree."""
    queue: Queue
    priority: int
    need: Amounts
    charge: Amounts
    """Its need, with the flavors that it is sure to count for."""
    shape: int
    """Equal for bindings that find the same room."""
    is_failing_over: bool
    minds_capacity: bool
    is_for_one_cluster: bool
    holds_up_others: bool
    """False if room would not help it, so that a Strict queue does not stop behind it."""
    time_limit: float | None = None


class PendingQueue:
    def __init__(self) -> None:
        self._waiters = Table[Key, Waiter]()
        self._by_queue = Table[QueueKey, list[Waiter]]()

    def snapshot(self) -> "PendingQueue":
        other = PendingQueue()
        other._waiters, other._by_queue = self._waiters.snapshot(), self._by_queue.snapshot()
        return other

    @property
    def by_queue(self) -> Mapping[QueueKey, Sequence[Waiter]]:
        return self._by_queue.entries

    def get(self, key: Key) -> Waiter | None:
        return self._waiters.entries.get(key)

    def put(self, key: Key, new: Waiter | None) -> None:
        old = self.get(key)
        if old == new:
            return
        self._waiters.put(key, new)
        if old:
            waiters = self._by_queue.edit(old.queue_key, [])
            del waiters[bisect.bisect_left(waiters, old.order, key=_ORDER)]
        if new:
            bisect.insort(self._by_queue.edit(new.queue_key, []), new, key=_ORDER)

    def in_order(
        self,
        rank: Callable[[Waiter], tuple[Any, ...]],
        is_wanted: Callable[[Waiter], bool],
        queues: Iterable[QueueKey] | None = None,
    ) -> Iterator[Waiter]:
        """Each that is wanted, once. Bindings may be placed between steps: their queue is then ranked anew."""
        heads: list[tuple[tuple[Any, ...], Waiter]] = []

        def offer(waiters: Sequence[Waiter], start: int) -> None:
            for at in range(start, len(waiters)):
                if is_wanted(waiters[at]):
                    heapq.heappush(heads, (rank(waiters[at]), waiters[at]))
                    return

        for queue in self.by_queue if queues is None else queues:
            offer(self.by_queue.get(queue, ()), 0)
        while heads:
            ranked, head = heapq.heappop(heads)
            # A placement in one queue of a department puts its other queues back too.
            if head.queue.parent and (now := rank(head)) > ranked:
                heapq.heappush(heads, (now, head))
                continue
            if (waiter := self.get(head.key)) and is_wanted(waiter):
                yield waiter
            waiters = self.by_queue[head.queue_key]
            offer(waiters, bisect.bisect_right(waiters, head.order, key=_ORDER))
