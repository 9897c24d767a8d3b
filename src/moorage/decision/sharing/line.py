"""The bindings that lack replicas, in order within each queue. Which queue is next changes with every placement."""

import bisect
import copy
import heapq
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from moorage.api.binding import Key
from moorage.framework.sharing import Amounts, Queue

QueueKey = tuple[str, str]
"""The names of a profile and of its queue."""

_ORDER = operator.attrgetter("order")


class Waiter(NamedTuple):
    order: tuple[Any, ...]
    """Within its queue: failovers, the profile's sorting, age. The last element is unique."""
    key: Key
    queue_key: QueueKey
    queue: Queue
    priority: int
    need: Amounts
    shape: int
    """Equal for bindings that find the same room."""
    is_failing_over: bool
    minds_capacity: bool
    is_for_one_cluster: bool
    holds_up_others: bool
    """False if room would not help it."""


class Line:
    def __init__(self) -> None:
        self._waiters: dict[Key, Waiter] = {}
        self._by_queue: dict[QueueKey, list[Waiter]] = {}
        self._copied: set[QueueKey] | None = None
        """In an overlay, the queues whose lists are its own."""
        self._is_shared = False

    def overlay(self) -> "Line":
        other = copy.copy(self)
        other._copied, other._is_shared = set(), True
        return other

    @property
    def by_queue(self) -> Mapping[QueueKey, Sequence[Waiter]]:
        return self._by_queue

    def get(self, key: Key) -> Waiter | None:
        return self._waiters.get(key)

    def put(self, key: Key, new: Waiter | None) -> None:
        old = self._waiters.get(key)
        if old == new:
            return
        if self._is_shared:
            self._waiters, self._by_queue, self._is_shared = dict(self._waiters), dict(self._by_queue), False
        if old:
            del self._waiters[key]
            waiters = self._list(old.queue_key)
            at = bisect.bisect_left(waiters, old.order, key=_ORDER)
            # An overlay's base may have taken it out already.
            if at < len(waiters) and waiters[at].key == key:
                del waiters[at]
        if new:
            self._waiters[key] = new
            bisect.insort(self._list(new.queue_key), new, key=_ORDER)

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

        for queue in self._by_queue if queues is None else queues:
            offer(self._by_queue.get(queue, ()), 0)
        while heads:
            _, head = heapq.heappop(heads)
            if (waiter := self._waiters.get(head.key)) and is_wanted(waiter):
                yield waiter
            waiters = self._by_queue[head.queue_key]
            offer(waiters, bisect.bisect_right(waiters, head.order, key=_ORDER))

    def _list(self, queue: QueueKey) -> list[Waiter]:
        if self._copied is not None and queue not in self._copied:
            self._copied.add(queue)
            self._by_queue[queue] = list(self._by_queue.get(queue, ()))
        return self._by_queue.setdefault(queue, [])
