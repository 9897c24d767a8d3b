"""Works through the moves that a search of the whole fleet has found, the best first, and then searches again."""

import collections
import itertools
from collections.abc import Iterable, Mapping, Sequence

import structlog

from moorage.api import history, prices
from moorage.api import move as records
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.resources import demand
from moorage.decision.decider import Decider
from moorage.descheduler.exclusions import Exclusions
from moorage.descheduler.prediction import Predictor
from moorage.descheduler.proposals import Proposal
from moorage.descheduler.windows import Window
from moorage.framework.cycle import BY_CAPACITY
from moorage.moves.held import Held, Reason
from moorage.optimize import search
from moorage.optimize.aims import Aims, Proposed
from moorage.safety import movable
from moorage.state import census
from moorage.state.division import surplus

_HOUR, _WEEK = 3600.0, 7 * 86400.0
# A summary can be stale, so a gain has to be seen again after the next ones have come.
_CONFIRM_SECONDS = 25.0

_log = structlog.get_logger()


class Optimize:
    name = records.OPTIMIZE
    moves_running_replicas = True

    def __init__(
        self,
        decider: Decider,
        aims: Aims,
        *,
        windows: Sequence[Window],
        price_labels: Sequence[str],
        exclusions: Exclusions,
        at_once: int,
        cool_down: float,
    ) -> None:
        self._decider, self._aims, self._windows, self._price_labels = decider, aims, windows, price_labels
        self._exclusions, self._at_once, self._cool_down = exclusions, at_once, cool_down
        self._planned: dict[Key, Proposed] = {}
        self._planned_at: float | None = None
        self._budget, self._is_unfinished = 0, False
        self._next: set[Key] = set()
        self._spent: list[tuple[float, int]] = []
        self._barred: dict[Key, dict[str, float]] = collections.defaultdict(dict)
        """Until when a workload is not given a cluster that it has left, or that was refused."""
        self._warned: set[str] = set()

    def places(self, binding: Binding) -> bool:
        """Whether it is this strategy that says where the workload goes within its affinity term."""
        is_divided = binding.placement is not None and binding.placement.strategy in BY_CAPACITY
        stays = self._decider.workloads.of(binding).facts.stays or records.asks_to_stay(binding.annotations)
        return is_divided and binding.resource in self._aims.kinds and not stays

    async def prepare(self, predictor: Predictor) -> None:
        decider, now, self._next = self._decider, self._decider.clock.now(), set()
        if self._planned_at is None:
            self._planned_at = now
            self._recall()
        if self._windows and not any(each.is_open(decider.clock.date()) for each in self._windows):
            return
        stored, is_old = decider.bindings.stored, now - self._planned_at > _HOUR
        self._is_unfinished |= is_old and bool(self._planned)
        self._planned = {
            key: it for key, it in self._planned.items() if not is_old and _is_as_planned(stored.get(key), it)
        }
        self._spent = [each for each in self._spent if now - each[0] < _HOUR]
        spent = sum(replicas for _, replicas in self._spent)
        # Until its own moves show in the summaries, a search would see replicas twice.
        is_moving = any(each.binding.key in self._barred for each in decider.state.goals.all())
        if not (self._planned or is_moving or 2 * spent > self._budget > 0):
            await self._search(predictor.after_moves().decider, spent)
        if now - self._planned_at < _CONFIRM_SECONDS:
            return
        rested = (key for key in self._planned if key in stored and self._has_rested(stored[key]))
        self._next = set(itertools.islice(rested, self._at_once))

    def concerns(self, binding: Binding, _predictor: Predictor) -> bool:
        return binding.key in self._next and binding.key in self._planned

    async def propose(self, binding: Binding, predictor: Predictor) -> Proposal | None:
        planned, now, pace = self._planned.get(binding.key), self._decider.clock.now(), predictor.pace
        if records.passed_over(binding):
            raise Held(Reason.OTHER_SCHEDULER, "only Moorage's scheduler takes proposed targets")
        if planned is None:
            return None
        try:
            is_movable = movable.is_movable(binding, self._decider.check, now, opted_in=True)
            if not (is_movable and _is_as_planned(binding, planned)):
                raise Held(Reason.CHANGED, "it has changed since the search")
            self._require_a_gain(planned, predictor.decider)
            return await predictor.ask(binding, search.intent(planned, pace.max_surge, pace.deadline))
        except Held as held:
            self._planned.pop(binding.key, None)
            if held.reason is Reason.NOWHERE_TO_GO:
                self._bar(binding.key, surplus(planned.targets, binding.targets), now + _HOUR)
            raise

    def made(self, move: Proposal) -> None:
        self._planned.pop(move.binding.key, None)
        self._note(move.binding.key, move.taken, self._decider.clock.now())

    def forget_all_but(self, bindings: Mapping[Key, Binding]) -> None:
        now = self._decider.clock.now()
        for key, clusters in list(self._barred.items()):
            self._barred[key] = {name: until for name, until in clusters.items() if until > now}
            if key not in bindings or not self._barred[key]:
                del self._barred[key]

    async def _search(self, decider: Decider, spent: int) -> None:
        frozen = {key for key, each in decider.bindings.stored.items() if not self._exclusions.includes(each.resource)}
        known = prices.of(decider.clusters.clusters.values(), self._price_labels, self._warn)
        found = await search.search(
            decider, self._aims, known, spent=spent, frozen=frozen, barred=self._barred, has_begun=self._is_unfinished
        )
        self._planned, self._planned_at = {each.binding.key: each for each in found.moves}, decider.clock.now()
        replicas, self._budget = sum(each.replicas for each in found.moves), found.budget
        self._is_unfinished = spent + replicas >= found.budget > 0
        if found.moves:
            _log.info("Found moves", strategy=self.name, workloads=len(found.moves), replicas=replicas)

    def _require_a_gain(self, planned: Proposed, decider: Decider) -> None:
        """The loads may have changed since the search."""
        binding = planned.binding
        after = max(_load(decider, name, binding, n) for name, n in surplus(planned.targets, binding.targets).items())
        before = max(_load(decider, name, binding, 0) for name in surplus(binding.targets, planned.targets))
        if after > self._aims.max_load + 1e-9 or (planned.goal == "level" and after >= before):
            raise Held(Reason.SMALL_GAIN, f"its destination would now be {after:.0%} full")

    def _has_rested(self, binding: Binding) -> bool:
        last = binding.last_scheduled_time
        return last is None or self._decider.clock.now() - last.timestamp() >= self._cool_down

    def _recall(self) -> None:
        """What earlier leaders have moved, as far as the bindings' histories still tell."""
        marker = f"{self.name}: "
        for key, binding in self._decider.bindings.stored.items():
            for change in history.of(binding) if marker.encode() in binding.verbatim.history else ():
                if change.at and change.need == history.MOVE and change.cause.startswith(marker):
                    self._note(key, surplus(change.before, change.after), change.at.timestamp())

    def _note(self, key: Key, taken: Mapping[str, int], at: float) -> None:
        self._spent.append((at, sum(taken.values())))
        self._bar(key, taken, at + _WEEK)

    def _bar(self, key: Key, clusters: Iterable[str], until: float) -> None:
        self._barred[key] |= {name: max(until, self._barred[key].get(name, 0)) for name in clusters}

    def _warn(self, cluster: Cluster, label: str) -> None:
        if cluster.name not in self._warned:
            self._warned.add(cluster.name)
            _log.warning("A cluster's price is not a number", cluster=cluster.name, label=label)


def _is_as_planned(binding: Binding | None, planned: Proposed) -> bool:
    was = planned.binding
    return binding is not None and (binding.uid, binding.targets, binding.pods(1)) == (
        was.uid,
        was.targets,
        was.pods(1),
    )


def _load(decider: Decider, name: str, binding: Binding, more: int) -> float:
    """Of its fullest resource, with so many more replicas."""
    fleet, added = decider.clusters.current(), demand(binding.pods(more))
    if (cluster := fleet.get(name)) is None:
        return 1.0
    sizes = census.at_its_largest(cluster, added if more else cluster.summary.allocatable)
    used = {each: int(fleet.capacity.used(each)[fleet.rows[name]]) + added.get(each, 0) for each in sizes}
    return max((used[each] / size for each, size in sizes.items() if size), default=0)
