"""What the bindings' targets request, summed by cluster and by queue."""

import collections
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from moorage.api import jobs, sharing, wire
from moorage.api.binding import Binding, Key
from moorage.api.frozen import FrozenDict
from moorage.api.resources import demand, plus
from moorage.state.tables import Table

Amounts = Mapping[str, int]
_NOTHING: Amounts = FrozenDict()


class Victim(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """What a binding runs in one cluster, or a part of that."""

    binding: Binding
    namespace: str
    priority: int
    """Both are the binding's, at hand for a search through thousands."""
    cluster: str
    replicas: int
    """A set of components counts as one."""
    amounts: Amounts
    """What its going frees in the cluster."""
    total: Amounts
    """What its going frees in its queue, flavors included: a Job leaves every cluster at once."""
    keeps: int
    """The replicas that the binding would still have."""
    placed_at: float
    """In seconds since the epoch."""
    is_job: bool
    is_divisible: bool
    is_evictable: bool
    """False if evicting it would be unsafe, would free nothing, or would be undone at once."""
    spare: int | None = None
    """The most replicas that may be taken, if a disruption budget allows only some. Take that `part` of it."""
    charged: Amounts = _NOTHING
    """Its `amounts`, and their flavors."""
    started_at: float = 0
    ends_at: float | None = None
    """By its time limit, if it has one."""

    def part(self, replicas: int) -> "Victim":
        if replicas == self.replicas:
            return self
        if not self.is_divisible or not 0 < replicas < self.replicas:
            raise ValueError(f"{self.binding.key} cannot give up {replicas} of its {self.replicas} replica(s)")
        amounts = demand(self.binding.pods(replicas))
        keeps = self.keeps + self.replicas - replicas
        total = plus({name: amount * replicas // self.replicas for name, amount in self.total.items()}, {})
        return msgspec.structs.replace(self, replicas=replicas, amounts=amounts, total=total, keeps=keeps)


class Holding(NamedTuple):
    parts: Mapping[str, Victim]
    total: Amounts
    priority: int


def holding(
    binding: Binding,
    *,
    spare: Mapping[str, int],
    is_divisible: bool,
    now: float,
    extra: Callable[[str, int], Amounts],
    time_limit: float | None,
) -> Holding | None:
    """`spare` has the most that may be evicted in each cluster. `extra` gives the flavors of a cluster's replicas."""
    finished, is_job = jobs.finished_in(binding), binding.is_job
    counts = {name: n for name, n in sharing.counts(binding, binding.targets).items() if n and name not in finished}
    if not counts or not binding.is_workload:
        return None
    amounts = {name: FrozenDict(demand(binding.pods(replicas))) for name, replicas in counts.items()}
    charged = {
        name: FrozenDict(plus(each, more)) if (more := extra(name, counts[name])) else each
        for name, each in amounts.items()
    }
    total = _NOTHING
    for each in charged.values():
        total = FrozenDict(plus(total, each))
    placed_at, replicas = _placed_at(binding, now), sum(counts.values())
    is_divisible &= not is_job
    started = {each.cluster: each.started for each in binding.members if each.started}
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
            total=total if is_job else charged[name],
            keeps=0 if is_job else replicas - count,
            placed_at=placed_at,
            is_job=is_job,
            is_divisible=is_divisible,
            is_evictable=spare.get(name, 0) >= (1 if is_divisible else count),
            spare=spare[name] if 0 < spare.get(name, 0) < count else None,
            charged=charged[name],
            started_at=started.get(name, placed_at),
            ends_at=time_limit and started.get(name, placed_at) + time_limit,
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


class Usage:
    """Kept only by a scheduler with queues or preemption."""

    def __init__(self) -> None:
        self._held = Table[Key, Holding]()
        self._on = Table[str, dict[Key, Victim]]()
        self._by_cluster = Table[str, Amounts]()
        self._by_queue = Table[Hashable, Amounts]()
        self._priorities = collections.Counter[int]()

    def snapshot(self) -> "Usage":
        other = Usage()
        other._held, other._on, other._priorities = self._held.snapshot(), self._on.snapshot(), self._priorities.copy()
        other._by_cluster, other._by_queue = self._by_cluster.snapshot(), self._by_queue.snapshot()
        return other

    def get(self, key: Key) -> Holding | None:
        return self._held.entries.get(key)

    def running(self, cluster: str) -> Collection[Victim]:
        return self._on.entries.get(cluster, {}).values()

    def of_cluster(self, cluster: str) -> Amounts:
        return self._by_cluster.entries.get(cluster, _NOTHING)

    def of_queue(self, queue: Hashable) -> Amounts:
        """The same object for as long as it does not change."""
        return self._by_queue.entries.get(queue, _NOTHING)

    @property
    def priorities(self) -> Sequence[int]:
        return sorted(self._priorities)

    def put(self, key: Key, new: Holding | None, queues: Iterable[Hashable]) -> None:
        """It counts for each of the `queues`."""
        old = self.get(key)
        if old is None and new is None:
            return
        self._held.put(key, new)
        if old:
            self._count(old, -1)
            for cluster in old.parts:
                del self._on.edit(cluster, {})[key]
        if new:
            self._count(new, 1)
            for cluster, part in new.parts.items():
                self._on.edit(cluster, {})[key] = part
        if change := plus(new.total if new else {}, old.total if old else {}, -1):
            for queue in queues:
                self._by_queue.put(queue, FrozenDict(plus(self.of_queue(queue), change)))

    def _count(self, held: Holding, sign: int) -> None:
        self._priorities[held.priority] += sign
        if not self._priorities[held.priority]:
            del self._priorities[held.priority]
        for cluster, part in held.parts.items():
            self._by_cluster.put(cluster, plus(self.of_cluster(cluster), part.amounts, sign))
