"""Searches for the smallest changes that make a failed binding fit. Each is proved by running the real decision."""

import contextlib
from collections.abc import Iterator

from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.preview import changes
from moorage.preview.changes import Change, Trial
from moorage.preview.explanation import Remedy

_MOST_DECISIONS = 250
_MOST_COMBINED = 3
_MOST_SHOWN = 5


async def search(decider: Decider, failed: Decision) -> list[Remedy]:
    """Single changes if any will do, otherwise two or three together; the smallest first."""
    if failed.failure is None or failed.failure.is_fault:
        return []
    return await _Search(decider).run(failed)


class _Search:
    def __init__(self, decider: Decider) -> None:
        self._decider = decider
        self._decisions_left = _MOST_DECISIONS

    async def run(self, failed: Decision) -> list[Remedy]:
        start = Trial(failed.binding, {}, (), 0.0)
        frontier = [(start, changes.worth_trying(failed, self._decider.gates))]
        seen: set[frozenset[str]] = set()
        found: list[tuple[float, Remedy]] = []
        for _ in range(_MOST_COMBINED):
            pairs, frontier = [(trial, change) for trial, options in frontier for change in options], []
            for trial, change in pairs:
                furthest = trial.after(change, change.steps)
                if self._decisions_left <= 0 or frozenset(furthest.phrases) in seen:
                    continue
                seen.add(frozenset(furthest.phrases))
                with self._clusters_of(furthest):
                    decision = await self._decide(furthest)
                    if decision.failure and change.opens_the_way:
                        frontier.append((furthest, changes.worth_trying(decision, self._decider.gates)))
                if not decision.failure:
                    found.append(await self._least(trial, change, decision))
            if found:
                break
        return [remedy for _, remedy in sorted(found, key=lambda each: each[0])[:_MOST_SHOWN]]

    async def _least(self, trial: Trial, change: Change, fitting: Decision) -> tuple[float, Remedy]:
        """Bisect for the fewest steps that fit, given that all of them do."""
        too_few, enough = 0, change.steps
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            with self._clusters_of(smaller := trial.after(change, middle)):
                decision = await self._decide(smaller)
            if decision.failure:
                too_few = middle
            else:
                enough, fitting = middle, decision
        least = trial.after(change, enough)
        return least.size, Remedy(changes=list(least.phrases), targets=dict(fitting.targets or {}))

    async def _decide(self, trial: Trial) -> Decision:
        self._decisions_left -= 1
        return await self._decider.decide(trial.binding)

    @contextlib.contextmanager
    def _clusters_of(self, trial: Trial) -> Iterator[None]:
        store = self._decider.clusters
        originals = [store.clusters[name] for name in trial.clusters]
        try:
            for cluster in trial.clusters.values():
                store.put(cluster)
            yield
        finally:
            for cluster in originals:
                store.put(cluster)
