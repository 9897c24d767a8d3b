"""How many bindings are worked on at once, so that those waiting for a slow plugin hold up no others."""

import asyncio
import collections
import contextlib
from collections.abc import AsyncIterator, Callable, Hashable, Iterator

from moorage.api.binding import Key

# One question may fan out to every cluster, so larger fleets get fewer at a time, unless the plugin paces its calls.
_CLUSTER_ANSWERS_AT_ONCE, _LEAST_ASKERS, _MOST_ASKERS = 1000, 4, 64


class PluginBusy(Exception):
    """Too many decisions wait for the same plugin. The binding will be queued again when one of them ends."""


class WriteSlots:
    """A binding needs a slot to be decided or written, and gives it up while it waits for a plugin."""

    def __init__(self, count: int) -> None:
        self._free = asyncio.Semaphore(count)

    async def take(self) -> None:
        await self._free.acquire()

    def give_back(self) -> None:
        self._free.release()

    @contextlib.asynccontextmanager
    async def released(self) -> AsyncIterator[None]:
        self.give_back()
        try:
            yield
        finally:
            await self.take()


class PluginLimiter:
    """Limits the decisions that wait for each async plugin. The others wait here as mere keys."""

    def __init__(self, queue_again: Callable[[Key], None], count_clusters: Callable[[], int]) -> None:
        self._queue_again, self._count_clusters = queue_again, count_clusters
        self._admitted: collections.Counter[Hashable] = collections.Counter()
        self._paced: set[Hashable] = set()
        self._deferred: dict[Hashable, collections.OrderedDict[Key, None]] = {}

    def deferred(self) -> set[Key]:
        return set().union(*self._deferred.values())

    @contextlib.contextmanager
    def deciding(self, key: Key) -> Iterator[Callable[..., None]]:
        """Spans one decision, and gives it a way to be admitted to a plugin, which raises `PluginBusy`.

        It keeps its place until it ends, or newcomers could take it between a plugin's two hooks, again and again.
        """
        places: set[Hashable] = set()

        def admit(plugin: Hashable, *, paces_itself: bool = False) -> None:
            if paces_itself:
                self._paced.add(plugin)
            if plugin in places:
                return
            if self._admitted[plugin] >= self._limit(plugin):
                self._deferred.setdefault(plugin, collections.OrderedDict())[key] = None
                raise PluginBusy
            places.add(plugin)
            self._admitted[plugin] += 1

        try:
            yield admit
        finally:
            for plugin in places:
                self._admitted[plugin] -= 1
                self._requeue(plugin, 1)

    def fill_places(self) -> None:
        """A binding that was queued again may no longer need its place; call this now and then."""
        for plugin in self._deferred:
            self._requeue(plugin, self._limit(plugin) - self._admitted[plugin])

    def _requeue(self, plugin: Hashable, count: int) -> None:
        keys = self._deferred.get(plugin)
        while keys and count > 0:
            self._queue_again(keys.popitem(last=False)[0])
            count -= 1

    def _limit(self, plugin: Hashable) -> int:
        if plugin in self._paced:
            return _MOST_ASKERS
        return max(_LEAST_ASKERS, min(_CLUSTER_ANSWERS_AT_ONCE // max(1, self._count_clusters()), _MOST_ASKERS))
