"""Searches for the smallest changes that make a failed binding fit. Each is proved by running the real decision."""

from collections.abc import Iterator

from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.preview.explain.explanation import Remedy
from moorage.preview.explain.remedies import more_clusters, more_room
from moorage.preview.explain.remedies.edits import MODELS_GATE, Change, Trial

# A unit of work is one affinity term tried on a small fleet. This many clusters cost as much again.
_CLUSTERS_PER_UNIT = 250
_MOST_COMBINED = 3
_ENOUGH_SHOWN, _MOST_SHOWN = 3, 5


class Search:
    """Single changes first, then two or three together while few are known. The smallest of each kind is kept."""

    def __init__(self, decider: Decider, work: float) -> None:
        self._decider = decider
        self._unit = 1 + len(decider.clusters.clusters) / _CLUSTERS_PER_UNIT
        self.work_left = work
        self._tried: set[frozenset[str]] = set()
        self._found: dict[frozenset[str], tuple[Trial, Decision]] = {}

    async def run(self, failed: Decision) -> list[Remedy]:
        start = Trial(failed.binding)
        frontier = [(start, change) for change in self._worth_trying(failed)]
        for _ in range(_MOST_COMBINED):
            if len(self._found) < _ENOUGH_SHOWN:
                frontier = [each for trial, change in frontier for each in await self._try(trial, change)]
        smallest = sorted(self._found.values(), key=lambda each: (len(each[0].phrases), each[0].size))
        return [
            Remedy(changes=list(trial.phrases), targets=dict(decision.targets or {}))
            for trial, decision in smallest[:_MOST_SHOWN]
        ]

    async def _try(self, trial: Trial, change: Change) -> list[tuple[Trial, Change]]:
        """Returns what to try next if the change is not enough."""
        furthest = trial.after(change, change.steps)
        is_needless = any(kinds < furthest.kinds for kinds in self._found)
        if is_needless or self.work_left <= 0 or frozenset(furthest.phrases) in self._tried:
            return []
        self._tried.add(frozenset(furthest.phrases))
        decision = await self._decide(furthest)
        if decision.failure:
            goes_on = change.opens_the_way and len(furthest.phrases) < _MOST_COMBINED and self.work_left > 0
            return [(furthest, each) for each in self._worth_trying(decision)] if goes_on else []
        least, decision = await self._least(trial, change, decision)
        if least.kinds not in self._found or least.size < self._found[least.kinds][0].size:
            self._found[least.kinds] = least, decision
        return []

    async def _least(self, trial: Trial, change: Change, fitting: Decision) -> tuple[Trial, Decision]:
        """Bisect for the fewest steps that fit, given that all of them do."""
        too_few, enough = 0, change.steps
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            decision = await self._decide(trial.after(change, middle))
            if decision.failure:
                too_few = middle
            else:
                enough, fitting = middle, decision
        return trial.after(change, enough), fitting

    def _worth_trying(self, failed: Decision) -> Iterator[Change]:
        if failed.failure is None or failed.failure.is_fault:
            return
        cycles, models = [attempt.cycle for attempt in failed.attempts], MODELS_GATE in self._decider.gates
        self.work_left -= self._unit * len(cycles)
        lacking_room = [(cycle, mask) for cycle in cycles if (mask := cycle.feasible | cycle.short_of_room).any()]
        if lacking_room:
            yield from more_room.smaller_workload(failed.binding, self._decider.clusters.clusters.values())
            yield from more_room.without_models(cycles[0]) if models else ()
        for cycle, mask in lacking_room:
            yield from more_room.larger_cluster(cycle, mask, models=models)
        yield from more_clusters.looser_spread(cycles[0])
        if len(cycles) < len(cycles[0].placement.cluster_affinities or ()):
            yield more_clusters.reschedule(failed.binding)
        for cycle in cycles:
            yield from more_clusters.past_filters(cycle, models=models)

    async def _decide(self, trial: Trial) -> Decision:
        snapshot = self._decider.snapshot()
        for cluster in trial.clusters.values():
            snapshot.clusters.put(cluster)
        decision = await snapshot.decide(trial.binding)
        self.work_left -= self._unit * (len(decision.attempts) + bool(trial.clusters))
        return decision
