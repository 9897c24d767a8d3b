"""What to queue when a binding or a cluster changes.

A settled divided binding is woken only by its own changes and by a target that leaves: nothing else may move it.
"""

import asyncio
import itertools
from typing import NoReturn

from moorage.admission.waiting import Waiting
from moorage.api import move, spread
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.decision import need, patches
from moorage.decision.decider import Decider
from moorage.decision.settled import Doubt
from moorage.safety.threats import WOULD_LOSE
from moorage.scheduler import changes
from moorage.scheduler.metrics import SchedulerMetrics
from moorage.scheduler.queue import Queue
from moorage.state.store import is_heartbeat


class Triggers:
    def __init__(self, decider: Decider, queue: Queue, waiting: Waiting, metrics: SchedulerMetrics) -> None:
        self._decider, self._queue, self._waiting, self._metrics = decider, queue, waiting, metrics
        self._in_stretches = decider.clock.in_stretches
        self.served: set[Key] = set()
        self.doubts: dict[Key, Doubt] = {}
        """Why some of the queued bindings may not be as settled as they seem."""
        self._following: set[Key] = set()
        self._unspread: set[Key] = set()
        self._before_change: dict[str, Cluster | None] = {}
        self._changed = asyncio.Event()

    async def queue_everything(self) -> None:
        """At the start, with those that have to be placed ahead of those that only have to be checked."""
        decider, to_check = self._decider, []
        async for key in self._in_stretches(list(decider.bindings.stored)):
            binding = decider.bindings.stored.get(key)
            if binding and self._track(key, binding):
                assessed = decider.assess(binding)
                is_current = binding.is_scheduled and binding.observed_generation == binding.generation
                is_current &= not patches.lists_other_components(binding, decider.target_components(binding))
                is_current &= not self._decider.notes(binding)
                if decider.workloads.metadata_of:
                    self._doubt(key, Doubt.LABELS)
                is_in_doubt = assessed is need.Need.SETTLED and (key in self.doubts or key in self._unspread)
                if is_current and (assessed is need.Need.FOLLOWS_FLEET or is_in_doubt):
                    to_check.append(key)
                elif assessed is not need.Need.SETTLED or not is_current or binding.last_scheduled_time is None:
                    self._wake(key, "BindingAdd")
        async for key in self._in_stretches(to_check):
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
        elif old and self._concerns(old, binding):
            self._wake(key, "BindingUpdate")
        if old and self._waiting.keys and (new is None or _peer_view(old) != _peer_view(new)):
            self._wake_peers(old)

    def cluster_changed(self, old: Cluster | None, new: Cluster | None) -> None:
        if new is None:
            return
        if old is None or not is_heartbeat(old, new):
            self._before_change.setdefault(new.name, old)
            self._changed.set()
        if old and self._waiting.keys and changes.has_more_room(old, new):
            self._waiting.room_freed(new.name)

    def binding_relisted(self, key: Key) -> None:
        """After a restore the same generation may stand for another spec, or have lost its status."""
        if key in self.served:
            self._queue.add(key)

    def facts_changed(self, key: Key) -> None:
        """What was held may now be free to go."""
        if key in self.served:
            binding = self._decider.bindings.stored[key]
            self._track(key, binding)
            is_open = key in self._waiting.keys or move.needs_attention(binding)
            if is_open or self._decider.notes(binding) or self._decider.outgrown(binding):
                self._wake(key, "BindingUpdate")

    def plugins_ask(self, key: Key) -> None:
        self._doubt(key, Doubt.PLUGINS)
        self._wake(key, "BindingUpdate")

    def unsettled(self) -> set[Key]:
        return self._following | self._unspread | self._waiting.keys

    async def follow_clusters(self) -> NoReturn:
        while True:
            await self._changed.wait()
            self._changed.clear()
            before, self._before_change = self._before_change, {}
            clusters = self._decider.clusters.clusters
            changed = [(old, clusters[name]) for name, old in before.items() if name in clusters]
            batch = changes.ClusterChanges(changed, self._decider.karmada)
            await self._wake_affected(batch)
            if batch.leaving:
                await self._wake_targeting(batch.leaving)

    def _concerns(self, old: Binding, new: Binding) -> bool:
        """A change that leaves the generation as it is."""
        wait = self._waiting.get(new.key)
        # What is held for its running work or its ready replicas may have none by now.
        if self._decider.notes(new) or (wait and wait.reason == WOULD_LOSE and old.members != new.members):
            return True
        return _concerns_a_move(old, new, is_ours=self._queue.is_handling(new.key))

    def _track(self, key: Key, binding: Binding | None) -> bool:
        if binding is None or not self._decider.serves(binding):
            self.served.discard(key)
            self._following.discard(key)
            self._unspread.discard(key)
            self._waiting.forget(key)
            return False
        self.served.add(key)
        (self._following.add if need.follows_fleet(self._decider.as_seen(binding)) else self._following.discard)(key)
        (self._unspread.add if spread.ANNOTATION in binding.annotations else self._unspread.discard)(key)
        return True

    def _doubt(self, key: Key, doubt: Doubt) -> None:
        self.doubts[key] = self.doubts.get(key, Doubt.NONE) | doubt

    async def _wake_affected(self, batch: changes.ClusterChanges) -> None:
        decider = self._decider
        async for key in self._in_stretches(self.unsettled()):
            if key in self._following and batch.regroup(decider.bindings.stored[key]):
                self._doubt(key, Doubt.GROUPS)
                self._wake(key, "ClusterChanged")
            elif key in self.served and key not in self._queue:
                binding = decider.bindings.stored[key]
                plain = decider.profiles[binding.scheduler_name].is_usual
                if batch.affect(binding, waiting=key in self._waiting.keys, plain=plain):
                    self._wake(key, "ClusterChanged")

    async def _wake_targeting(self, clusters: set[str]) -> None:
        async for key in self._in_stretches(list(self.served)):
            binding = self._decider.bindings.get(key)
            if binding and not clusters.isdisjoint(binding.targets):
                self._wake(key, "ClusterChanged")

    def _wake_peers(self, binding: Binding) -> None:
        bindings, namespace = self._decider.bindings, binding.namespace
        for peer in itertools.chain(
            bindings.in_affinity_group(namespace, binding.affinity_group),
            bindings.in_anti_affinity_group(namespace, binding.anti_affinity_group),
        ):
            if peer.key in self._waiting.keys and peer.key != binding.key:
                self._wake(peer.key, "BindingUpdate")

    def _wake(self, key: Key, event: str) -> None:
        self._metrics.incoming(event).inc()
        self._queue.add(key)


def _concerns_a_move(old: Binding, new: Binding, *, is_ours: bool) -> bool:
    """A report for a move under way, or someone else's edit of its annotations."""
    if move.needs_attention(new) and old.members != new.members:
        return True
    return not is_ours and any(
        old.annotations.get(key) != new.annotations.get(key) for key in (move.MOVE, move.REQUEST)
    )


def _peer_view(binding: Binding) -> object:
    return binding.affinity_group, binding.anti_affinity_group, binding.targets.keys()
