"""Returns a workload to the placement that a fresh decision would give, when that is enough of a gain."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from moorage.api import move as records
from moorage.api.binding import Binding, Key
from moorage.api.kinds import Kinds
from moorage.api.placement import Strategy
from moorage.clock import Clock
from moorage.descheduler.handover import planning
from moorage.descheduler.prediction import Forecast, Predictor
from moorage.descheduler.proposals import Proposal
from moorage.framework.cycle import column
from moorage.moves.held import Held, Reason
from moorage.state.division import surplus
from moorage.state.fleet import Fleet

_REMEMBER_SECONDS = 86400.0


class _Left(NamedTuple):
    """The placements that a binding was moved from, while neither it nor the fleet was changed."""

    circumstances: object
    since: float
    placements: list[Mapping[str, int]]


class Rebalance:
    """The gain is the share of replicas that are not where a fresh decision would put them."""

    name = "Rebalance"
    moves_running_replicas = True

    def __init__(
        self,
        *,
        kinds: Kinds,
        min_gain_percent: int,
        fleet: Callable[[], Fleet],
        clock: Clock,
        is_optimized: Callable[[Binding], bool],
    ) -> None:
        self._is_optimized = is_optimized
        self._kinds, self._min_gain_percent, self._fleet, self._clock = kinds, min_gain_percent, fleet, clock
        self._left: dict[Key, _Left] = {}

    def concerns(self, binding: Binding, predictor: Predictor) -> bool:
        return binding.resource in self._kinds and predictor.can_predict(binding)

    async def propose(self, binding: Binding, predictor: Predictor) -> Proposal | None:
        predictor.require_movable(binding)
        goal = await predictor.forecast(binding, predictor.intent(binding, self.name, fresh=True), with_capacity=False)
        misplaced = _misplaced(binding.targets, goal.targets)
        if not misplaced:
            return None
        why = self._gain(binding, goal, misplaced)
        if not surplus(goal.targets, binding.targets):
            raise Held(Reason.NOWHERE_TO_GO, "no cluster would take the replicas over")
        if not records.passed_over(binding):
            return await predictor.ask(binding, predictor.intent(binding, self.name, why, fresh=True))

        leaving = planning.emptied(binding, goal.targets)
        proposal, outcome = await planning.plan(predictor, binding, leaving, self.name, fresh=True, why=why)
        # The eviction tasks change the decision. A move that ends no nearer its goal would be made again and again.
        if outcome.term != goal.term or _misplaced(outcome.targets, goal.targets) >= misplaced:
            raise Held(Reason.NOWHERE_TO_GO, "with eviction tasks in place the scheduler would decide otherwise")
        return proposal

    def made(self, move: Proposal) -> None:
        binding = move.binding
        left = [*self._placements_left(binding), binding.targets]
        self._left[binding.key] = _Left(self._circumstances(binding), self._clock.now(), left)

    def forget_all_but(self, bindings: Mapping[Key, Binding]) -> None:
        now = self._clock.now()
        self._left = {
            key: left for key, left in self._left.items() if key in bindings and now - left.since < _REMEMBER_SECONDS
        }

    def _gain(self, binding: Binding, goal: Forecast, misplaced: int) -> str:
        """In words. Raises `Held` if it is too small."""
        terms_gained, total = _terms_gained(binding, goal.term), sum(binding.targets.values())
        if terms_gained < 0:
            raise Held(Reason.SMALL_GAIN, f"a fresh decision would fall back to the affinity term {goal.term}")
        if terms_gained:
            return f"the affinity term {goal.term} can take it again"
        if self._is_optimized(binding):
            raise Held(Reason.SMALL_GAIN, "within its affinity term, Optimize says where it goes")
        why = f"{misplaced} of {total} replica(s) are not where a fresh decision would put them"
        if 100 * misplaced < self._min_gain_percent * total:
            raise Held(Reason.SMALL_GAIN, why)
        if _is_within_noise(binding, goal, self._min_gain_percent):
            raise Held(Reason.SMALL_GAIN, "by the clusters' resource summaries it is about as well placed")
        if _is_as_good_as(binding, goal):
            raise Held(Reason.SMALL_GAIN, "it would only trade its clusters for roomier ones")
        if goal.targets in self._placements_left(binding):
            raise Held(Reason.SMALL_GAIN, "it would go back to where it came from, in a fleet that has not changed")
        return why

    def _placements_left(self, binding: Binding) -> list[Mapping[str, int]]:
        left = self._left.get(binding.key)
        return left.placements if left and left.circumstances == self._circumstances(binding) else []

    def _circumstances(self, binding: Binding) -> object:
        """All that a decision reads, but for the capacity in use, which moves change themselves."""
        clusters = tuple(
            (each.name, each.ready, each.taints, *each.labels.items(), *each.summary.allocatable.items())
            for each in self._fleet()
        )
        return binding.uid, binding.replicas, binding.requirements, binding.verbatim.placement, hash(clusters)


def _misplaced(targets: Mapping[str, int], goal: Mapping[str, int]) -> int:
    return sum(surplus(targets, goal).values())


def _terms_gained(binding: Binding, term: str | None) -> int:
    """How much earlier among the ordered affinities the term is than the one in use."""
    names = [each.name for each in (binding.placement.cluster_affinities if binding.placement else None) or ()]
    if term is None or binding.observed_term not in names:
        return 0
    return names.index(binding.observed_term) - names.index(term)


def _is_as_good_as(binding: Binding, goal: Forecast) -> bool:
    """Aggregated goes to whichever cluster has most room today. That alone is no reason to move a running workload."""
    cycle, fleet = goal.attempt.cycle, goal.attempt.cycle.fleet
    present = [cluster for cluster, count in binding.targets.items() if count]
    if cycle.placement.strategy is not Strategy.AGGREGATED or len(present) != sum(map(bool, goal.targets.values())):
        return False
    if not all(cluster in fleet.rows and cycle.feasible[fleet.rows[cluster]] for cluster in present):
        return False
    change = -cycle.held
    for cluster, count in goal.targets.items():
        change[fleet.rows[cluster]] += count
    merit = np.zeros(len(fleet), np.int64)
    for hook, values in goal.attempt.trace.scores:
        if not hook.plugin.scores_locality:
            merit += values * hook.weight
    return bool(change @ cycle.tier >= 0 and change @ merit <= 0)


def _is_within_noise(binding: Binding, goal: Forecast, margin_percent: int) -> bool:
    """Whether no replica has a clearly better cluster, going by dynamic weights from the resource summaries alone.

    Models and estimators count whole nodes, so a workload's own pods can tip their figures back and forth. What the
    summary has free, plus what the workload holds, is the same wherever it runs.
    """
    cycle, fleet = goal.attempt.cycle, goal.attempt.cycle.fleet
    change = column(fleet, goal.targets) - cycle.held
    gaining, losing = change > 0, change < 0
    if cycle.placement.strategy is not Strategy.DYNAMIC_WEIGHT or cycle.is_bounded or cycle.preference is not None:
        return False
    if not (gaining.any() and losing.any() and cycle.feasible[losing].all()) or change @ cycle.tier:
        return False
    if cycle.placement.spread_constraints and goal.targets.keys() != binding.targets.keys():
        return False
    weights = fleet.capacity.replicas(binding.requirements, models=False) + cycle.held
    best_next = (weights[gaining] / (2 * cycle.held[gaining] + 1)).max()
    worst_held = (weights[losing] / (2 * cycle.held[losing] - 1)).min()
    return bool(100 * best_next <= (100 + margin_percent) * worst_held)
