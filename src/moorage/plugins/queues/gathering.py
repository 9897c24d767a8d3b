"""Where to hold room for a workload that does not fit yet, so that smaller ones cannot take it piece by piece."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from moorage import Cycle, Trials, Victim

_MOST_SUMS = 512
_LOOKED_AT = 16


class Gathering:
    def __init__(self, cycle: Cycle, trials: Trials, need: Mapping[str, int]) -> None:
        binding = cycle.binding
        self._cycle, self._trials, self._need = cycle, trials, need
        is_set = cycle.counts_sets or not binding.is_counted
        self._replicas = 1 if is_set else need["pods"]
        self._each = {name: amount // self._replicas for name, amount in need.items()}
        self._freed_in: dict[str, Mapping[bool, Mapping[str, int]]] = {}
        """By cluster, what its Jobs hold, and what all its workloads do."""

    def targets(self, percentage: int) -> Mapping[str, int] | None:
        trials, left = self._trials, self._cycle.fleet.capacity.left
        if not trials.claim and not np.logical_and.reduce([left(name) > 0 for name in self._need]).any():
            return None
        taken = {
            name for name, holds in trials.holds.items() if any(each.keys() >= self._need.keys() for each in holds)
        }
        if not trials.claim and len(taken.intersection(trials.clusters)) * 100 >= percentage * len(trials.clusters):
            return None
        closest = sorted((name for name in trials.clusters if name not in taken), key=self._distance)
        if not trials.claim and not any(map(self._has_something_to_hold, closest)):
            return None
        for room in self._ways(closest):
            if (targets := trials.place(room=room)) is not None:
                held = self._cycle.binding.targets
                clusters = [name for name, count in targets.items() if name not in held or count > held[name]]
                is_needed = any(map(self._has_something_to_hold, clusters)) and not self._can_spare_it(clusters)
                return targets if (trials.claim or is_needed) and self._can_come(targets, clusters) else None
        return None

    def _can_come(self, targets: Mapping[str, int], clusters: Sequence[str]) -> bool:
        """Where the summaries have the room already, only what runs there can be in the nodes' way."""
        held = self._cycle.binding.targets
        is_short = any(self._room(name, jobs=None) < (targets[name] - held.get(name, 0) or 1) for name in clusters)
        if is_short and not all(map(self._trials.sees_nodes, clusters)):
            return True
        return sum(self._trials.room(name, self._others(name)) for name in clusters) >= self._replicas

    def _others(self, cluster: str) -> list[Victim]:
        running, binding = self._trials.running(cluster), self._cycle.binding
        return [each for each in running if each.binding.key != binding.key] if binding.targets else list(running)

    def _distance(self, cluster: str) -> tuple[float, bool]:
        missing = max((amount / self._need[name] for name, amount in self._missing(cluster).items()), default=0)
        return missing, cluster not in self._trials.claim

    def _missing(self, cluster: str) -> dict[str, int]:
        free = self._trials.free(cluster)
        return {name: amount - free[name] for name, amount in self._need.items() if free[name] < amount}

    def _has_something_to_hold(self, cluster: str) -> bool:
        if missing := self._missing(cluster):
            return all(amount < self._need[name] for name, amount in missing.items())
        # The summary has room, so it is nodes that are short.
        free = int(self._cycle.free[self._cycle.fleet.rows[cluster]])
        return free < self._replicas and (free > 0 or self._trials.sees_nodes(cluster))

    def _ways(self, closest: Sequence[str]) -> Iterator[dict[str, int]]:
        """Room to suppose, the nearest at hand first. Jobs end by themselves, so it is best where they would do."""
        by_jobs = (name for name in closest if self._room(name, jobs=True) >= self._replicas)
        by_any = (name for name in closest if self._room(name, jobs=False) >= self._replicas)
        whole = list(itertools.islice(itertools.chain(by_jobs, by_any), 1))
        order = list(dict.fromkeys([*whole, *closest[:_LOOKED_AT]]))
        now = {name: self._room(name, jobs=None) for name in closest}
        topped_up, missing = {}, self._replicas - sum(now.values())
        for name in order:
            if missing > 0:
                topped_up[name] = min(now[name] + missing, self._room(name, jobs=False))
                missing -= topped_up[name] - now[name]
        if topped_up and missing <= 0:
            yield topped_up
        for count in sorted({min(count, len(order)) for count in (1, 2, 3, _LOOKED_AT)} - {0}):
            chosen = {name: min(self._replicas, self._room(name, jobs=False)) for name in order[:count]}
            yield dict.fromkeys(self._trials.clusters, 0) | chosen
        if len(closest) > len(order):
            yield {name: self._room(name, jobs=False) for name in closest}

    def _room(self, cluster: str, *, jobs: bool | None) -> int:
        """By the summary: now if `jobs` is None, or once its Jobs have ended, or once all has."""
        free, freed = self._trials.free(cluster), {} if jobs is None else self._freed(cluster)[jobs]
        return max(0, min((free[name] + freed.get(name, 0)) // amount for name, amount in self._each.items()))

    def _freed(self, cluster: str) -> Mapping[bool, Mapping[str, int]]:
        if cluster not in self._freed_in:
            others = self._others(cluster)
            amounts = {True: [each.amounts for each in others if each.is_job], False: [each.amounts for each in others]}
            self._freed_in[cluster] = {
                only_jobs: {name: sum([each.get(name, 0) for each in held]) for name in self._each}
                for only_jobs, held in amounts.items()
            }
        return self._freed_in[cluster]

    def _can_spare_it(self, clusters: Sequence[str]) -> bool:
        """Whether, in whatever order workloads end, the binding would fit no sooner for having what is free now."""
        missing = self._missing(clusters[0])
        has_many_nodes = (cluster := self._cycle.fleet.get(clusters[0])) is not None and cluster.summary.nodes > 1
        if len(clusters) > 1 or len(missing) != 1 or (has_many_nodes and self._trials.sees_nodes(clusters[0])):
            return False
        [(name, amount)] = missing.items()
        sums, least_enough = {0}, math.inf
        for each in self._trials.running(clusters[0]):
            size = each.amounts.get(name, 0)
            more = {total + size for total in sums}
            least_enough = min([least_enough, *(total for total in more if total >= amount)])
            sums |= {total for total in more if total < amount}
            if len(sums) > _MOST_SUMS or least_enough < self._need[name]:
                return False
        return True
