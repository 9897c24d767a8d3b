"""The fleet as arrays, with the workloads that may move and where each may go."""

import asyncio
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from moorage.api import move, reports
from moorage.api.binding import Binding, Key
from moorage.api.placement import Strategy
from moorage.api.resources import demand
from moorage.decision.decider import Decider
from moorage.framework.run import Restriction
from moorage.moves import destinations
from moorage.optimize.aims import Aims, Goal, Proposed
from moorage.reserve import displaced
from moorage.safety import movable
from moorage.state import census
from moorage.state.arrays import Floats, Ints, Mask

Barred = Mapping[Key, Collection[str]]
"""The clusters that each workload must not be given."""

_AT_A_STRETCH = 500
_INTENT = move.Intent(cause=move.OPTIMIZE, message="", max_surge=1, deadline_seconds=1)


class _Rules(NamedTuple):
    """What the real filters say, which is the same for many workloads."""

    feasible: Mask
    tier: Ints
    least: Ints
    most: Ints


class Workload:
    def __init__(self, binding: Binding, needs: Floats, rules: _Rules, counts: dict[int, int]) -> None:
        assert binding.placement
        self.binding, self.needs, self.rules, self.counts = binding, needs, rules, counts
        self.spare = {row: count - int(rules.least[row]) for row, count in counts.items()}
        """What it can still give up. A replica moves once."""
        self.is_whole = binding.placement.strategy is Strategy.AGGREGATED or bool(binding.placement.spread_constraints)
        """It leaves a cluster with all its replicas there, so that it is in as many clusters as before."""
        self.first: tuple[Goal, str] | None = None
        self.gain = 0.0


Suits = Callable[[Workload, int], Mask]
"""The clusters to which earlier goals let a workload go from one."""


class Model:
    """Rows are clusters and columns are resources."""

    def __init__(self, decider: Decider, aims: Aims, barred: Barred) -> None:
        self.decider, self.fleet, self.aims, self._barred = decider, decider.clusters.current(), aims, barred
        fleet = self.fleet
        self.resources = sorted({name for each in fleet for name in each.summary.allocatable})
        self.existing = self._table([{name: each.summary.total(name) for name in self.resources} for each in fleet])
        # An autoscaler keeps its nodes full, so only the ceiling says how loaded such a cluster is.
        more = self._table([census.obtainable(each, resting=True) if decider.sees_nodes else {} for each in fleet])
        self.size = np.maximum(self.existing + more, 1)
        self.used = np.array([fleet.capacity.used(name) for name in self.resources], float).T.reshape(self.size.shape)
        self.during = self.used.copy()
        """With each moving replica at both ends."""
        self.is_up = fleet.where(lambda each: reports.is_up(each) and each.summary.allocatable)
        self.workloads: list[Workload] = []
        self.on: list[list[Workload]] = [[] for _ in fleet]
        self.replicas = self.left = 0
        """All that there are, and how many may still be moved."""
        self.moved: dict[Key, Workload] = {}

    async def read(self, frozen: Collection[Key], supposed: Collection[Key]) -> None:
        decider, rows, check, known = self.decider, self.fleet.rows, self.decider.check, dict[Hashable, _Rules | None]()
        for at, binding in enumerate(decider.bindings):
            if at % _AT_A_STRETCH == 0:
                await asyncio.sleep(0)
            self.replicas += sum(binding.targets.values())
            if binding.resource not in self.aims.kinds or binding.key in frozen or not binding.namespace:
                continue
            if decider.can_decide(binding) and movable.is_movable(
                binding, check, decider.clock.now(), opted_in=True, is_supposed=binding.key in supposed
            ):
                if (key := self._likeness(binding)) not in known:
                    known[key] = await self._rules_of(binding)
                if rules := known[key]:
                    counts = {rows[name]: count for name, count in binding.targets.items()}
                    workload = Workload(binding, self._table([demand(binding.pods(1))])[0], rules, counts)
                    self.workloads.append(workload)
                    for row in counts:
                        self.on[row].append(workload)

    def loads(self) -> Floats:
        loads: Floats = (self.used / self.size).max(axis=1, initial=0)
        return loads

    def room(self, workload: Workload, source: int, ceiling: float) -> Ints:
        """How many of its replicas from `source` each cluster could take, and stay within a load."""
        rules, needed = workload.rules, workload.needs > 0
        free = (self.existing * ceiling - self.during)[:, needed]
        fit = np.minimum((free / workload.needs[needed]).min(axis=1) + 1e-9, rules.most).astype(np.int64)
        allowed = (
            rules.feasible & self.is_up & (rules.tier <= rules.tier[source]) & self._suits_its_spread(workload, source)
        )
        allowed[[source, *(row for row, count in workload.counts.items() if count < self._had(workload, row))]] = False
        if barred := self._barred.get(workload.binding.key):
            allowed &= ~self.fleet.named(barred)
        for row, count in workload.counts.items():
            fit[row] = min(fit[row], rules.most[row] - count)
        room: Ints = np.maximum(fit, 0) * allowed
        return room

    def portions(self, workload: Workload, source: int) -> tuple[int, int]:
        """The fewest and the most replicas that it can give up there. The most is 0 if it can give none."""
        most = min(workload.spare.get(source, 0), self.left)
        if not workload.is_whole:
            return 1, max(0, most)
        whole = workload.counts.get(source, 0)
        return whole, whole if whole <= most else 0

    def move(self, workload: Workload, source: int, to: int, count: int, goal: Goal, gain: float, why: str) -> None:
        workload.counts[source] -= count
        workload.counts[to] = workload.counts.get(to, 0) + count
        workload.spare[source] -= count
        workload.spare[to] = 0
        self.used[source] -= count * workload.needs
        self.used[to] += count * workload.needs
        self.during[to] += count * workload.needs
        self.left -= count
        workload.first = workload.first or (goal, why)
        workload.gain += gain if workload.first[0] == goal else 0
        self.moved[workload.binding.key] = workload

    def targets(self, workload: Workload) -> dict[str, int]:
        return {self.fleet.names[row]: count for row, count in sorted(workload.counts.items()) if count}

    def proposals(self) -> list[Proposed]:
        """The best first: by goal, and then by gain."""
        found = [
            Proposed(each.binding, self.targets(each), each.first[0], each.gain, each.first[1])
            for each in self.moved.values()
            if each.first
        ]
        return sorted(found, key=lambda each: (self.aims.goals.index(each.goal), -each.gain))

    def _had(self, workload: Workload, row: int) -> int:
        return workload.binding.targets.get(self.fleet.names[row], 0)

    def _suits_its_spread(self, workload: Workload, source: int) -> Mask:
        """A replacement in the same groups keeps any spread as it is."""
        placement, fleet, suits = workload.binding.placement, self.fleet, np.ones(len(self.fleet), bool)
        if not (placement and placement.spread_constraints and len(workload.binding.targets) > 1):
            return suits
        for key in {each.field or each.label for each in placement.spread_constraints} - {"cluster"}:
            groups = fleet.cached((Model, key), lambda key=key: [displaced.losses_of(each, key) for each in fleet])  # type: ignore[misc]
            suits &= np.array([each == groups[source] for each in groups])
        suits[list(workload.counts)] = False
        return suits

    def _likeness(self, binding: Binding) -> Hashable:
        profile = self.decider.profiles[binding.scheduler_name]
        if not profile.treats_alike or binding.affinity_group or binding.anti_affinity_group:
            return binding.key
        pods = tuple(each.pod for each in binding.pods(1)) if self.fleet.pools or not profile.is_usual else ()
        kind = binding.scheduler_name, binding.resource.api_version, binding.resource.kind
        return kind, binding.verbatim.placement, binding.observed_term, pods, profile.is_usual or binding.replicas

    async def _rules_of(self, binding: Binding) -> _Rules | None:
        caps = destinations.caps(binding, _INTENT, {}, self.fleet)
        decision = await self.decider.decide(
            replace(binding, targets={}), restriction=Restriction(caps, binding.targets)
        )
        if not decision.attempts or decision.attempts[0].failure:
            return None
        cycle = decision.attempts[0].cycle
        return _Rules(cycle.feasible, cycle.tier, cycle.least, cycle.most)

    def _table(self, amounts: Collection[Mapping[str, int]]) -> Floats:
        rows = [[each.get(name, 0) for name in self.resources] for each in amounts]
        return np.array(rows, float).reshape(len(amounts), len(self.resources))
