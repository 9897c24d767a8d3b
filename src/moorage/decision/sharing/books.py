"""What the bindings' targets request, summed by cluster and by queue."""

import collections
import copy
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from moorage.api import jobs, sharing, wire
from moorage.api.binding import Binding, Key
from moorage.api.frozen import FrozenDict
from moorage.api.resources import demand, plus
from moorage.framework.sharing import Amounts, Victim

_NOTHING: Amounts = FrozenDict()


class Holding(NamedTuple):
    parts: Mapping[str, Victim]
    total: Amounts
    priority: int


def holding(binding: Binding, *, spare: Mapping[str, int], is_divisible: bool, now: float) -> Holding | None:
    """`spare` has the most that may be evicted in each cluster."""
    finished, is_job = jobs.finished_in(binding), binding.is_job
    counts = {name: n for name, n in sharing.counts(binding, binding.targets).items() if n and name not in finished}
    if not counts or not binding.is_workload:
        return None
    amounts = {name: FrozenDict(demand(binding.pods(replicas))) for name, replicas in counts.items()}
    total = _NOTHING
    for each in amounts.values():
        total = FrozenDict(plus(total, each))
    placed_at, replicas = _placed_at(binding, now), sum(counts.values())
    is_divisible &= not is_job
    # A Job leaves every cluster at once. Without its unfinished part, Karmada would take it for complete.
    if finished or (is_job and any(spare.get(name, 0) < count for name, count in counts.items())):
        spare = {}
    parts = {
        name: Victim(
            binding=binding,
            namespace=binding.namespace,
            priority=binding.priority,
            cluster=name,
            replicas=count,
            amounts=amounts[name],
            total=total if is_job else amounts[name],
            keeps=0 if is_job else replicas - count,
            placed_at=placed_at,
            is_job=is_job,
            is_divisible=is_divisible,
            is_evictable=spare.get(name, 0) >= (1 if is_divisible else count),
            spare=spare[name] if 0 < spare.get(name, 0) < count else None,
        )
        for name, count in counts.items()
    }
    return Holding(parts, total, binding.priority)


def _placed_at(binding: Binding, now: float) -> float:
    """Scaling a service does not start it anew, but any decision may have started a Job anew."""
    condition, last = binding.scheduled, binding.last_scheduled_time
    if condition and not binding.is_scheduled and not sharing.lacking(binding):
        return now  # Its status is about to be written.
    if condition and binding.is_scheduled and not (last and binding.is_job):
        return wire.epoch(condition.last_transition_time) or 0.0
    return last.timestamp() if last else wire.epoch(binding.created) or 0.0


class Books:
    def __init__(self, queues_of: Callable[[str], Sequence[Hashable]]) -> None:
        self._queues_of = queues_of
        self._held: dict[Key, Holding] = {}
        self._on: dict[str, dict[Key, Victim]] = {}
        self._by_cluster: dict[str, Amounts] = {}
        self._by_queue: dict[Hashable, Amounts] = {}
        self._priorities = collections.Counter[int]()
        self._copied: set[str] | None = None
        """In an overlay, the clusters whose entries are its own."""
        self._is_shared = False

    def overlay(self) -> "Books":
        other = copy.copy(self)
        other._copied, other._is_shared = set(), True
        return other

    def get(self, key: Key) -> Holding | None:
        return self._held.get(key)

    def running(self, cluster: str) -> Collection[Victim]:
        return self._on.get(cluster, {}).values()

    def of_cluster(self, cluster: str) -> Amounts:
        return self._by_cluster.get(cluster, _NOTHING)

    def of_queue(self, queue: Hashable) -> Amounts:
        """The same object for as long as it does not change."""
        return self._by_queue.get(queue, _NOTHING)

    @property
    def priorities(self) -> Sequence[int]:
        return sorted(self._priorities)

    def put(self, key: Key, new: Holding | None) -> None:
        old = self._held.get(key)
        if old is None and new is None:
            return
        if self._is_shared:
            self._is_shared = False
            for field in ("_held", "_on", "_by_cluster", "_by_queue", "_priorities"):
                setattr(self, field, getattr(self, field).copy())
        if old:
            del self._held[key]
            self._count(old, -1)
            for cluster in old.parts:
                self._entries(cluster).pop(key, None)
        if new:
            self._held[key] = new
            self._count(new, 1)
            for cluster, part in new.parts.items():
                self._entries(cluster)[key] = part
        if change := plus(new.total if new else {}, old.total if old else {}, -1):
            for queue in self._queues_of(key.namespace):
                self._by_queue[queue] = FrozenDict(plus(self.of_queue(queue), change))

    def _count(self, held: Holding, sign: int) -> None:
        self._priorities[held.priority] += sign
        if not self._priorities[held.priority]:
            del self._priorities[held.priority]
        for cluster, part in held.parts.items():
            self._by_cluster[cluster] = plus(self.of_cluster(cluster), part.amounts, sign)

    def _entries(self, cluster: str) -> dict[Key, Victim]:
        if self._copied is not None and cluster not in self._copied:
            self._copied.add(cluster)
            self._on[cluster] = dict(self._on.get(cluster, {}))
        return self._on.setdefault(cluster, {})
