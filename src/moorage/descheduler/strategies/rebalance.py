"""Returns a workload to the placement that a fresh decision would give, when that is enough of a gain."""

from collections.abc import Mapping

import numpy as np

from moorage.api.binding import Binding, Key
from moorage.api.placement import Strategy
from moorage.descheduler import prediction
from moorage.descheduler.moves import Held, Move, Reason, surplus
from moorage.descheduler.prediction import Forecast, Predictor
from moorage.descheduler.strategies.kinds import Kinds


class Rebalance:
    """The gain is the share of replicas that are not where a fresh decision would put them."""

    name = "Rebalance"
    moves_running_replicas = True

    def __init__(self, *, kinds: Kinds, min_gain_percent: int) -> None:
        self._kinds, self._min_gain_percent = kinds, min_gain_percent
        self._unfinished: dict[Key, Mapping[str, int]] = {}
        """Where a partial step left each binding. The rest of the way needs no gain of its own."""

    def concerns(self, binding: Binding, predictor: Predictor) -> bool:
        return binding.resource in self._kinds and predictor.can_predict(binding)

    async def propose(self, binding: Binding, predictor: Predictor) -> Move | None:
        predictor.require_movable(binding)
        goal = await predictor.forecast(binding, fresh=True)
        misplaced, total = _misplaced(binding.targets, goal.targets), sum(binding.targets.values())
        if not misplaced:
            return None
        terms_gained = _terms_gained(binding, goal.term)
        if terms_gained < 0:
            raise Held(Reason.SMALL_GAIN, f"a fresh decision would fall back to the affinity term {goal.term}")
        if terms_gained:
            why = f"the affinity term {goal.term} can take it again"
        else:
            why = f"{misplaced} of {total} replica(s) are not where a fresh decision would put them"
            if (
                100 * misplaced < self._min_gain_percent * total
                and self._unfinished.get(binding.key) != binding.targets
            ):
                raise Held(Reason.SMALL_GAIN, why)
            if _is_as_good_as(binding, goal):
                raise Held(Reason.SMALL_GAIN, "it would only trade its clusters for roomier ones")

        leaving = prediction.emptied(binding, goal.targets)
        move, outcome = await predictor.plan(binding, leaving, fresh=True, why=why)
        # The eviction tasks change the decision. A move that ends no nearer its goal would be made again and again.
        if outcome.term != goal.term or _misplaced(outcome.targets, goal.targets) >= misplaced:
            raise Held(Reason.NOWHERE_TO_GO, "with eviction tasks in place the scheduler would decide otherwise")
        return move

    def made(self, move: Move) -> None:
        self._unfinished.pop(move.binding.key, None)
        if move.is_partial:
            self._unfinished[move.binding.key] = move.targets

    def forget_all_but(self, bindings: Mapping[Key, Binding]) -> None:
        self._unfinished = {key: targets for key, targets in self._unfinished.items() if key in bindings}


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
