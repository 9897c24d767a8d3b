"""One try at placing one binding, as its plugins see it."""

import functools
from collections.abc import Collection, Mapping
from typing import Any

import msgspec
import numpy as np

from moorage.api import applied, sets
from moorage.api.affinity import Affinity
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.metadata import Metadata
from moorage.api.placement import AffinityTerm, Placement, Strategy
from moorage.framework import failures, hooks, obtaining
from moorage.framework.bounds import UNLIMITED
from moorage.framework.move_rules import MoveRules
from moorage.framework.run import Notice, Run
from moorage.state import arrays
from moorage.state.arrays import Ints, Mask
from moorage.state.capacity import Capacity, Limit
from moorage.state.fleet import Fleet

BY_CAPACITY = (Strategy.DYNAMIC_WEIGHT, Strategy.AGGREGATED)
_UNMATCHED_TIER = 1000


class Cycle(msgspec.Struct, frozen=True, eq=False, dict=True, weakref=True):
    """The binding, the fleet and what is known so far. Each of a binding's affinity terms gets a new cycle.

    Masks and columns have an entry for every cluster of `fleet`.
    """

    binding: Binding
    placement: Placement
    term: AffinityTerm | None
    """The entry of `clusterAffinities` that is being tried."""
    fleet: Fleet
    tracing: bool
    """Whether anyone will read a `note`."""
    _run: Run

    def __hash__(self) -> int:
        return id(self)

    def state(self, plugin: object) -> dict[str, Any]:
        """A dictionary that one plugin's hooks share for this cycle: `cycle.state(self)`."""
        return self._run.states.setdefault(id(plugin), {})

    def note(self, text: str) -> None:
        """Add a line to `moorage explain`."""
        if self.tracing:
            self._run.trace.notes.append(failures.text(text))

    def warn(self, reason: str, message: str) -> None:
        """Tell the binding's owner through one Warning Event. `reason` is one CamelCase word."""
        self._run.trace.notices.append(Notice(failures.text(reason), failures.text(message)))

    def count_scores(self, *, but: Collection[str] = (), locality: bool = True) -> None:
        """In a `pre_score` hook that is not async: let the scores steer the division, but for these plugins'."""
        self._run.steers = lambda hook: hook.plugin_name not in but and (locality or not hook.plugin.scores_locality)

    def move_safely(self, rules: MoveRules) -> None:
        """In a `pre_filter` hook that is not async: if the decision takes ready replicas away, replace them first."""
        if not isinstance(rules, MoveRules):
            raise TypeError(f"move_safely takes a MoveRules, not {type(rules).__name__}")
        self._run.move_rules = rules

    def count_exactly(self) -> None:
        """In a `pre_filter` hook that is not async: let the summaries fill in what the resource models leave out."""
        self._run.is_exact = True

    def count_growth(self) -> None:
        """In a `pre_filter` hook that is not async: if the room that exists is too little, use what pools can add."""
        self._run.counts_pools = True

    def grow_last(self) -> None:
        """In a `pre_filter` hook that is not async: let the postFilter hooks try before any pool grows."""
        self._run.grows_last = True

    def limit_held(self, most: Ints) -> None:
        """In a `pre_filter` hook that is not async: count no more of the present replicas than this in `held`."""
        self._run.most_held = np.minimum(self.held, np.maximum(self._checked(most), 0))
        del self.__dict__["held"]

    def break_ties(self, order: Ints) -> None:
        """In a `pre_filter` hook that is not async: of equal clusters, the one with the lower number goes first."""
        self._run.tie_order = self._checked(order)

    def pack_tightly(self) -> None:
        """In a `pre_filter` hook that is not async: of clusters that can hold it whole, the fullest goes first."""
        self._run.packs = True

    def shed_idle_first(self) -> None:
        """In a `pre_filter` hook that is not async: scale down in clusters that are down, then unready replicas."""
        self._run.sheds_idle_first = True

    def ask_few(self, plugin: object) -> None:
        """In a filter that is not async: its select and assign hooks can do with few estimators' answers."""
        self._run.asking_few += (id(plugin),)

    def allow_partial(self) -> None:
        """In a `pre_filter` hook that is not async: if the divided replicas do not all fit, add those that do."""
        self._run.allows_partial = True

    def _checked(self, given: Ints) -> Ints:
        values = np.asarray(given)
        if values.shape != (len(self.fleet),) or values.dtype.kind not in "iu":
            raise TypeError(f"expected a whole number for each of the fleet's {len(self.fleet)} clusters")
        return values.astype(np.int64)

    async def write_targets(self, annotations: Mapping[str, str] | None = None) -> None:
        """In a `bind` hook: store the decided targets on the binding, with any further annotations."""
        if self._run.write is None:
            raise RuntimeError("write_targets can be called only from a bind hook")
        await self._run.write(annotations or {})

    @property
    def workload(self) -> Metadata:
        """Of the object that the binding propagates. If they are not known, reading this ends the decision."""
        self._run.trace.labels_read = True
        return self._run.metadata.of_workload(self.binding)

    @property
    def namespace(self) -> Metadata:
        """The same of its namespace; empty for an object that has none."""
        self._run.trace.labels_read = True
        return self._run.metadata.of_namespace(self.binding)

    @property
    def feasible(self) -> Mask:
        """The clusters that no filter has refused so far."""
        return self._run.feasible

    @property
    def affinities(self) -> tuple[Affinity, ...]:
        """The affinities in force, first choice first. A cluster needs to match one, unless there are none."""
        if self.placement.cluster_affinity is not None:
            return (self.placement.cluster_affinity,)
        if self.term is None:
            return ()
        return (self.term, *self.term.overflow) if self.binding.is_workload else (self.term,)

    @property
    def counts_sets(self) -> bool:
        """Whether capacity is counted in whole sets of the binding's components, not in replicas."""
        return sets.has_sets(self.binding, self._run.gates, self.fleet.karmada) and sets.is_one_cluster(self.placement)

    @property
    def minds_capacity(self) -> bool:
        """Whether its strategy or a filter keeps the binding within capacity."""
        return self._run.minds_capacity or self.placement.strategy in BY_CAPACITY

    @property
    def capacity(self) -> Capacity:
        """The fleet's, as this decision counts it."""
        return self.fleet.capacity.exact if self._run.is_exact else self.fleet.capacity

    @property
    def is_steady(self) -> bool:
        """Whether the targets were decided under this placement, and no reschedule was asked for since."""
        return not self.binding.is_fresh and not applied.differs(self.binding)

    @property
    def short_of_room(self) -> Mask:
        """The clusters that a filter has refused for lack of room, and no filter for another reason."""
        short, unfit = np.zeros(len(self.fleet), bool), ~not_terminating(self.fleet)
        for _, refusal in self._run.trace.refusals:
            refused = short if refusal.for_lack_of_room else unfit
            refused |= refusal.clusters
        return short & ~unfit

    @functools.cached_property
    def current(self) -> Mask:
        """The binding's present targets, also those without replicas."""
        return arrays.read_only(self.fleet.named(self.binding.targets))

    @functools.cached_property
    def held(self) -> Ints:
        """The replicas that each cluster has of this binding now."""
        limited = self._run.most_held
        return arrays.read_only(column(self.fleet, self.binding.targets) if limited is None else limited)

    @property
    def free(self) -> Ints:
        """How many more replicas, or sets, each feasible cluster can take. Reading it first runs the estimate hooks."""
        run = self._run
        if run.free is None:
            if run.is_estimating:
                raise RuntimeError("an estimate hook cannot read cycle.free, which is made from its answer")
            run.free = arrays.read_only(run.estimate(run, self))
        return run.free

    @property
    def obtainable(self) -> Ints:
        """How many more than `free` each feasible cluster could take by adding nodes."""
        run, free = self._run, self.free
        if run.existing is None or not (run.counts_pools and self.fleet.pools):
            return zeros(self.fleet)
        return obtaining.within_ceilings(run, self) - (free - run.existing)

    @property
    def score(self) -> Ints:
        """The weighted sum of the scores. All 0 until the score hooks have run."""
        return zeros(self.fleet) if self._run.score is None else self._run.score

    @property
    def preference(self) -> Ints | None:
        """The weighted sum of the scores that steer the division. None without `count_scores`, or if all are equal."""
        if (steers := self._run.steers) is None:
            return None
        counted = (values * hook.weight for hook, values in self._run.trace.scores if steers(hook))
        total = sum(counted, zeros(self.fleet))
        return total if np.ptp(total[self.feasible]) else None

    @property
    def is_bounded(self) -> bool:
        """Whether a filter has returned `Bounds`."""
        return self._run.bounds is not None

    @property
    def least(self) -> Ints:
        """The fewest replicas that each cluster may get if it is selected."""
        return self._run.bounds.least if self._run.bounds else zeros(self.fleet)

    @property
    def most(self) -> Ints:
        """The most replicas that each cluster may get, capacity aside."""
        return self._run.bounds.most if self._run.bounds else np.full(len(self.fleet), UNLIMITED)

    @property
    def stays(self) -> Mask:
        """The present targets that have to be selected again."""
        bounds = self._run.bounds
        return np.zeros(len(self.fleet), bool) if bounds is None or bounds.stays is None else bounds.stays

    @property
    def room(self) -> Ints:
        """`most`, and no more than `free` plus `held` where the strategy or a bound makes capacity count."""
        is_capped = self._run.bounds and self._run.bounds.within_capacity and not self.counts_sets
        if is_capped or self.placement.strategy in BY_CAPACITY:
            room: Ints = np.minimum(self.most, self.free + self.held)
            return room
        return self.most

    @functools.cached_property
    def tier(self) -> Ints:
        """0 where the term's own affinity matches, 1 for its first overflow affinity, and so on."""
        if self.term is None or self.placement.cluster_affinity is not None:
            return zeros(self.fleet)
        tier = np.full(len(self.fleet), _UNMATCHED_TIER)
        for number, affinity in reversed(list(enumerate((self.term, *self.term.overflow)))):
            tier[self.fleet.matching(affinity)] = number
        return arrays.read_only(tier)

    def limit(self, cluster: Cluster) -> Limit:
        """What bounds `free` for one feasible cluster."""
        row = self.fleet.rows[cluster.name]
        free, run = self.free[row], self._run
        found = Limit("room", "no estimate bounds it")
        for plugin, estimate in run.trace.estimates:
            if estimate.replicas[row] == (free if run.existing is None else run.existing[row]):
                limit = hooks.description(estimate.limit, cluster)
                found = Limit("room", f"according to {plugin}")
                if isinstance(limit, Limit):
                    found = Limit(failures.text(limit.resource), failures.text(limit.detail))
                break
        if run.existing is not None and run.counts_pools and (growth := obtaining.in_words(run, self, cluster)):
            return Limit(found.resource, f"{found.detail}; {growth}")
        return found


def packs(cycle: Cycle) -> bool:
    return cycle._run.packs


def tie_order(cycle: Cycle) -> Ints | None:
    return cycle._run.tie_order


def sheds_idle_first(cycle: Cycle) -> bool:
    return cycle._run.sheds_idle_first


def note_weights(cycle: Cycle, weights: Ints) -> None:
    cycle._run.trace.rounded_weights = weights


def rest_on(cycle: Cycle, rows: Ints) -> None:
    """Say that a choice could be another if one of these clusters had less room. See `moorage.framework.estimates`."""
    if cycle._run.rests_on is not None:
        cycle._run.rests_on[rows] = True


def column(fleet: Fleet, counts: Mapping[str, int]) -> Ints:
    """Names that no cluster has are passed over."""
    values, rows = np.zeros(len(fleet), np.int64), fleet.rows
    for name, count in counts.items():
        if name in rows:
            values[rows[name]] = count
    return values


def zeros(fleet: Fleet) -> Ints:
    return fleet.cached("zeros", lambda: np.zeros(len(fleet), np.int64))


def not_terminating(fleet: Fleet) -> Mask:
    return fleet.cached("not terminating", lambda: fleet.where(lambda each: not each.terminating))
