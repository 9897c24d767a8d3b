"""Tries the loss of each group of clusters in turn, from the state in which a plan ends."""

import collections
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from moorage.api.binding import Key
from moorage.api.resources import plus
from moorage.decision import need
from moorage.decision.decider import Decider
from moorage.preview.plan.loads import Load
from moorage.preview.plan.results import Plan, Planned
from moorage.preview.plan.rounds import Progress, Round
from moorage.preview.plan.scenario import Scenario
from moorage.preview.questions import additions
from moorage.preview.questions.additions import Additions, Shortfall
from moorage.state import supposed

_MOST_TRIES = 8


class Loss(NamedTuple):
    name: str
    clusters: Sequence[str]
    affected: int
    """How many bindings lose a cluster."""
    unplaced: Sequence[Planned]
    overloaded: Sequence[Load]
    fullest: Load | None

    @property
    def is_survived(self) -> bool:
        return not (self.unplaced or self.overloaded)


class Sweep(NamedTuple):
    losses: Sequence[Loss]
    additions: Additions
    unmended: Sequence[Loss]
    """What is still not survived with the additions."""
    is_searched: bool
    """False with estimators. They answer for the nodes that exist, so no addition could be proved."""

    @property
    def total_addition(self) -> Mapping[str, int]:
        return functools.reduce(plus, self.additions.values(), {})

    @property
    def failed(self) -> list[Loss]:
        return [each for each in self.losses if not each.is_survived]


async def sweep(plan: Plan, settled: Round, progress: Progress) -> Sweep:
    return await _Sweeper(plan, settled, progress).run()


class _Sweeper:
    def __init__(self, plan: Plan, settled: Round, progress: Progress) -> None:
        self._plan, self._settled, self._progress = plan, settled, progress
        self._on: dict[str, set[Key]] = collections.defaultdict(set)
        for key, entry in settled.entries.items():
            for name in entry.binding.targets:
                self._on[name].add(key)
        self._only_shrink = {each.binding.key for each in plan.outcomes if _only_shrinks(each, settled.decider)}
        self._added: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)

    async def run(self) -> Sweep:
        first, shortfalls = await self._try(self._plan.scenario.losses)
        latest = dict(first)
        for _ in range(_MOST_TRIES):
            if not (more := additions.cover(shortfalls, self._settled.decider.clusters.current())):
                break
            for name, amounts in more.items():
                self._added[name].update(amounts)
            failed = {name for name, loss in latest.items() if not loss.is_survived}
            again, shortfalls = await self._try(failed)
            latest |= again
            if not any(shortfalls):
                # More room draws replicas to other clusters, which may undo what held before.
                again, shortfalls = await self._try(latest.keys() - failed)
                latest |= again
        unmended = [each for each in latest.values() if not each.is_survived]
        return Sweep(
            list(first.values()), dict(sorted(self._added.items())), unmended, not self._settled.decider.has_estimators
        )

    async def _try(self, names: Iterable[str]) -> tuple[dict[str, Loss], list[Shortfall]]:
        losses, shortfalls, start = {}, [], self._settled.fork()
        for name, amounts in self._added.items():
            start.decider.clusters.put(supposed.with_node(start.decider.clusters.clusters[name], amounts))
        for done, name in enumerate(ordered := sorted(names)):
            self._progress(done, len(ordered))
            losses[name] = loss = await self._lose(name, after := start.fork())
            if not loss.is_survived and not after.decider.has_estimators:
                shortfalls.append(await additions.shortfall(after.decider, loss.unplaced, loss.overloaded))
        return losses, shortfalls

    async def _lose(self, name: str, after: Round) -> Loss:
        lost = self._plan.scenario.losses[name]
        affected = set().union(*(self._on[each] for each in lost))
        out, entries = dict.fromkeys(lost, "failed"), after.entries
        in_doubt = (
            key for key in affected if key not in self._only_shrink or entries[key].binding.targets.keys() <= out.keys()
        )
        outcomes = await after.decide(after.suppose(Scenario(out=out), sorted(in_doubt, key=str)))
        nothing: Mapping[str, int] = {}
        loads = [
            load.shifted(after.shifts.get(its_name, nothing), self._added.get(its_name, nothing))
            for load in self._plan.loads
            if not load.out and (its_name := load.cluster.name) not in lost
        ]
        return Loss(
            name,
            lost,
            len(affected),
            [each for each in outcomes.values() if each.failure],
            [each for each in loads if each.overloaded],
            max((each for each in loads if each.usage), key=lambda each: each.fullest_resource[1].share, default=None),
        )


def _only_shrinks(outcome: Planned, decider: Decider) -> bool:
    """Whether it is on every cluster that qualifies already, so that it needs no decision while one of them is left."""
    binding, placement = outcome.binding, outcome.binding.placement
    if outcome.decided is None or outcome.failure or not placement or not need.follows_fleet(binding):
        return False
    hooks = decider.as_karmada().profiles[binding.scheduler_name].hooks
    is_plain = all(hook.is_karmadas for point in ("filter", "select", "assign") for hook in hooks[point])
    has_peers = binding.affinity_group or binding.anti_affinity_group or decider.admission
    return is_plain and not (has_peers or placement.spread_constraints)
