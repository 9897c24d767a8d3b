"""How many bindings are worked on at once, so that those waiting for a slow plugin hold up no others."""

import asyncio
import collections
import contextlib
from collections.abc import AsyncIterator, Callable, Hashable, Iterator

from moorage.api.binding import Key

# One question may fan out to every cluster, so larger fleets get fewer at a time, unless the plugin paces its calls.
_CLUSTER_ANSWERS_AT_ONCE, _LEAST_ASKERS, _MOST_ASKERS = 1000, 4, 64
_TURN_SECONDS = 0.015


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


class AskingTurns:
    """Holds new decisions back while one is asking the members' estimators.

    A crowd would all ask about the same best clusters. All but the first would then find those taken, and ask again.
    A turn is short, so that slow or distant estimators are still asked by many at once.
    """

    def __init__(self) -> None:
        self._asking: dict[Key, asyncio.TimerHandle] = {}
        self._ended = asyncio.Event()

    async def wait(self) -> None:
        while self._asking:
            self._ended.clear()
            await self._ended.wait()

    def begin(self, key: Key) -> None:
        if key not in self._asking:
            self._asking[key] = asyncio.get_running_loop().call_later(_TURN_SECONDS, self.end, key)

    def end(self, key: Key) -> None:
        if timer := self._asking.pop(key, None):
            timer.cancel()
            self._ended.set()


class PluginLimiter:
    """Limits the decisions that wait for each async plugin. The others wait here as mere keys."""

    def __init__(self, queue_again: Callable[[Key], None], count_clusters: Callable[[], int]) -> None:
        self._queue_again, self._count_clusters = queue_again, count_clusters
        self._admitted: collections.Counter[Hashable] = collections.Counter()
        self._paced: set[Hashable] = set()
        self.turns = AskingTurns()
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
                self.turns.begin(key)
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
            self.turns.end(key)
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
