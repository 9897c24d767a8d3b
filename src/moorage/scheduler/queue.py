"""The bindings that wait to be handled. Each is in it at most once, and never handed out twice at a time."""

import asyncio
import heapq
import itertools
import time
from collections.abc import Callable

from moorage.api.binding import Key
from moorage.kube.workqueue import QueueMetrics

Order = tuple[float, ...]


class Queue:
    """Lower `order_of(key)` goes first, then the earlier arrival."""

    def __init__(self, order_of: Callable[[Key], Order], metrics: QueueMetrics) -> None:
        self._order_of, self._metrics = order_of, metrics
        self._heap: list[tuple[Order, int, Key, float]] = []
        self._ready: dict[Key, tuple[Order, int, Key, float]] = {}
        self._handling: set[Key] = set()
        self._again: set[Key] = set()
        self._arrivals = itertools.count()
        self.holds_back: Callable[[Key], bool] = lambda _key: False
        """Asked about each key that is added. Whoever says yes adds it again later."""
        self._has_ready = asyncio.Event()
        metrics.depth.set_function(self.__len__)

    def __len__(self) -> int:
        return len(self._ready)

    def __contains__(self, key: Key) -> bool:
        return key in self._ready

    def is_handling(self, key: Key) -> bool:
        return key in self._handling

    def add(self, key: Key) -> None:
        """One that is being handled is handled again afterwards. One that is ready keeps its arrival."""
        if key in self._handling:
            self._again.add(key)
            return
        if key not in self._ready and self.holds_back(key):
            return
        order, earlier = self._order_of(key), self._ready.get(key)
        if earlier is None:
            entry = (order, next(self._arrivals), key, time.monotonic())
            self._metrics.adds.inc()
        elif earlier[0] != order:
            entry = (order, *earlier[1:])
        else:
            return
        self._ready[key] = entry
        heapq.heappush(self._heap, entry)
        self._has_ready.set()

    async def get(self) -> Key:
        """The next key. Call `done` when it has been handled."""
        while True:
            while not self._heap:
                self._has_ready.clear()
                await self._has_ready.wait()
            entry = heapq.heappop(self._heap)
            _, _, key, ready_since = entry
            # An entry whose order has changed stays in the heap, behind or before its successor.
            if self._ready.get(key) is entry:
                del self._ready[key]
                self._handling.add(key)
                self._metrics.began(key, ready_since=ready_since)
                return key

    def done(self, key: Key) -> None:
        self._handling.remove(key)
        self._metrics.ended(key)
        if key in self._again:
            self._again.remove(key)
            self.add(key)
