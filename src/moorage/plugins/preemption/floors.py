"""What a queue keeps whoever reclaims: as much of its work as fits whole into its guarantee.

A queue that is guaranteed 4 GPUs and runs Jobs of 3 and 16 keeps 3. The large one straddles the guarantee, and may go.
"""

import collections
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from moorage import Cycle, Queue, Queues, Trials, Victim


class _Kept(NamedTuple):
    amounts: collections.Counter[str]
    left_over: dict[object, Victim]
    """The workloads, or parts of them, that are not kept."""


class Floors:
    def __init__(self, cycle: Cycle, trials: Trials, queues: Queues) -> None:
        self._cycle, self._trials, self._queues = cycle, trials, queues
        self._running: dict[str, dict[object, Victim]] | None = None
        self._children = collections.defaultdict[str, dict[str, Queue]](dict)
        self._known: dict[tuple[str, Sequence[str]], _Kept] = {}

    def of(self, queue: Queue, short: Sequence[str]) -> Mapping[str, int]:
        amounts = self._kept(queue, short).amounts
        return {name: min(amount, amounts[name]) for name, amount in queue.guaranteed.items()}

    def holds(self, queue: Queue, short: Sequence[str], victim: Victim) -> bool:
        return _identity(victim) not in self._kept(queue, short).left_over

    def _kept(self, queue: Queue, short: Sequence[str]) -> _Kept:
        if (queue.name, short) not in self._known:
            kept = _Kept(collections.Counter(), dict(self._in(queue)))
            for child in self._children[queue.name].values():
                amounts, left_over = self._kept(child, short)
                kept.amounts.update(amounts)
                kept.left_over.update(left_over)
            _fill(kept, queue, short)
            self._known[queue.name, short] = kept
        return self._known[queue.name, short]

    def _in(self, queue: Queue) -> Mapping[object, Victim]:
        if self._running is None:
            self._running = {}
            for cluster in self._cycle.fleet.names:
                for each in self._trials.running(cluster):
                    own = self._queues.of(each.namespace)
                    if own.name not in self._running:
                        for above in own.path:
                            self._children[above.parent.name if above.parent else ""][above.name] = above
                    self._running.setdefault(own.name, {})[_identity(each)] = each
        return self._running.get(queue.name, {})


def _fill(kept: _Kept, queue: Queue, short: Sequence[str]) -> None:
    """First what cannot be evicted anyway, then the highest priorities, then the oldest."""
    for key, each in sorted(
        kept.left_over.items(), key=lambda it: (it[1].is_evictable, -it[1].priority, it[1].placed_at)
    ):
        named = [name for name in queue.guaranteed if name in each.total]
        counted = [name for name in named if queue.resource_of(name) in short] or named
        fitting = (
            each.replicas * (queue.guaranteed[name] - kept.amounts[name]) // each.total[name] for name in counted
        )
        replicas = min(fitting, default=0)
        if replicas >= each.replicas:
            kept.amounts.update(kept.left_over.pop(key).total)
        elif replicas > 0 and each.is_divisible:
            kept.amounts.update(each.part(replicas).total)
            kept.left_over[key] = each.part(each.replicas - replicas)


def _identity(victim: Victim) -> object:
    """A Job counts once, however many clusters it has."""
    return victim.binding.key, "" if victim.is_job else victim.cluster
