"""What to queue when a binding or a cluster changes.

A settled divided binding is woken only by its own changes and by a target that leaves: nothing else may move it.
"""

import asyncio
import itertools
from collections.abc import AsyncIterator, Iterable
from typing import NoReturn, TypeVar

from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.decision import need
from moorage.decision.decider import Decider
from moorage.fleet.store import is_heartbeat
from moorage.framework.outcomes import NoClusterFit
from moorage.scheduler import changes
from moorage.scheduler.metrics import SchedulerMetrics
from moorage.scheduler.queue import Queue

T = TypeVar("T")

_AT_A_STRETCH = 1000
# Heartbeats free a little room all the time. The pause after waking bindings grows with their number, which keeps
# deciding them again to a small share of a core.
_LEAST_PAUSE, _PAUSE_PER_BINDING, _LONGEST_PAUSE = 0.1, 0.005, 30.0


class Triggers:
    def __init__(self, decider: Decider, queue: Queue, metrics: SchedulerMetrics) -> None:
        self._decider, self._queue, self._metrics = decider, queue, metrics
        self.served: set[Key] = set()
        self.waiting: dict[Key, str] = {}
        """The reason of each binding's failed decision; empty while a decision is under way."""
        self._following: set[Key] = set()
        self._before_change: dict[str, Cluster | None] = {}
        self._roomier: set[str] = set()
        self._changed, self._freed = asyncio.Event(), asyncio.Event()

    async def queue_everything(self) -> None:
        """At the start, with those that have to be placed ahead of those that only have to be checked."""
        decider, to_check = self._decider, []
        async for key in _in_stretches(list(decider.bindings.stored)):
            binding = decider.bindings.stored.get(key)
            if binding and self._track(key, binding):
                assessed = decider.assess(binding)
                is_current = binding.is_scheduled and binding.observed_generation == binding.generation
                if assessed is need.Need.FOLLOWS_FLEET and is_current:
                    to_check.append(key)
                elif assessed is not need.Need.SETTLED or not is_current or binding.last_scheduled_time is None:
                    self._wake(key, "BindingAdd")
        async for key in _in_stretches(to_check):
            self._wake(key, "BindingAdd")

    def binding_changed(self, old: Binding | None, new: Binding | None) -> None:
        binding = new or old
        if binding is None:
            return
        key, was_served = binding.key, binding.key in self.served
        if not self._track(key, new):
            if was_served:
                self._queue.add(key)  # so that whatever is remembered about it goes
        elif not was_served:
            self._wake(key, "BindingAdd")
        elif old and old.generation != binding.generation and not self._queue.is_handling(key):
            # While it is handled this may be our own write; the loop compares generations when that ends.
            self._wake(key, "BindingUpdate")
        if old and self.waiting and (new is None or _peer_view(old) != _peer_view(new)):
            self._wake_peers(old)

    def cluster_changed(self, old: Cluster | None, new: Cluster | None) -> None:
        if new is None:
            return
        if old is None or not is_heartbeat(old, new):
            self._before_change.setdefault(new.name, old)
            self._changed.set()
        if old and self.waiting and new.name not in self._roomier and changes.has_more_room(old, new):
            self.room_freed(new.name)

    def room_freed(self, cluster: str) -> None:
        if self.waiting:
            self._roomier.add(cluster)
            self._freed.set()

    async def follow_clusters(self) -> NoReturn:
        while True:
            await self._changed.wait()
            self._changed.clear()
            before, self._before_change = self._before_change, {}
            clusters = self._decider.clusters.clusters
            batch = changes.ClusterChanges([(old, clusters[name]) for name, old in before.items() if name in clusters])
            await self._wake_affected(batch, self._following | self.waiting.keys())
            if batch.leaving:
                await self._wake_targeting(batch.leaving)

    async def follow_room(self) -> NoReturn:
        while True:
            await self._freed.wait()
            self._freed.clear()
            names, self._roomier = self._roomier, set()
            clusters = self._decider.clusters.clusters
            roomier = [(clusters[name], clusters[name]) for name in names if name in clusters]
            woken = await self._wake_affected(changes.ClusterChanges(roomier, roomier=True), list(self.waiting))
            await asyncio.sleep(min(_LEAST_PAUSE + woken * _PAUSE_PER_BINDING, _LONGEST_PAUSE))

    def _track(self, key: Key, binding: Binding | None) -> bool:
        if binding is None or not self._decider.serves(binding):
            self.served.discard(key)
            self._following.discard(key)
            self.waiting.pop(key, None)
            return False
        self.served.add(key)
        (self._following.add if need.follows_fleet(binding) else self._following.discard)(key)
        return True

    async def _wake_affected(self, batch: changes.ClusterChanges, keys: Iterable[Key]) -> int:
        decider, woken = self._decider, 0
        async for key in _in_stretches(keys):
            if key in self.served:
                binding, reason = decider.bindings.stored[key], self.waiting.get(key)
                plain = decider.profiles[binding.scheduler_name].decides_as_karmada
                # Karmada's own filters never look at capacity.
                for_room = reason is not None and not (plain and reason == NoClusterFit.reason)
                if batch.affect(binding, waiting=reason is not None, for_room=for_room, plain=plain):
                    self._wake(key, "ClusterChanged")
                    woken += 1
        return woken

    async def _wake_targeting(self, clusters: set[str]) -> None:
        async for key in _in_stretches(list(self.served)):
            binding = self._decider.bindings.get(key)
            if binding and not clusters.isdisjoint(binding.targets):
                self._wake(key, "ClusterChanged")

    def _wake_peers(self, binding: Binding) -> None:
        bindings, namespace = self._decider.bindings, binding.namespace
        for peer in itertools.chain(
            bindings.in_affinity_group(namespace, binding.affinity_group),
            bindings.in_anti_affinity_group(namespace, binding.anti_affinity_group),
        ):
            if self.waiting.get(peer.key) and peer.key != binding.key:
                self._wake(peer.key, "BindingUpdate")

    def _wake(self, key: Key, event: str) -> None:
        self._metrics.incoming(event).inc()
        self._queue.add(key)


def _peer_view(binding: Binding) -> object:
    return binding.affinity_group, binding.anti_affinity_group, binding.targets.keys()


async def _in_stretches(items: Iterable[T]) -> AsyncIterator[T]:
    """Lets watches and the Lease run during a pass over very many bindings."""
    for count, item in enumerate(items, 1):
        yield item
        if count % _AT_A_STRETCH == 0:
            await asyncio.sleep(0)
