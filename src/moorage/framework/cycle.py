"""One try at placing one binding, as its plugins see it."""

import dataclasses
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from moorage.api import applied
from moorage.api.affinity import Affinity
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.placement import AffinityTerm, Placement
from moorage.fleet import arrays
from moorage.fleet.arrays import Ints, Mask
from moorage.fleet.capacity import Limit
from moorage.fleet.fleet import Fleet
from moorage.framework import bounds, outcomes

if TYPE_CHECKING:
    from moorage.framework.answers import Answers

UNLIMITED = bounds.UNLIMITED
_UNMATCHED_TIER = 1000


class Scores(NamedTuple):
    plugin: str
    weight: int
    values: Ints
    """From 0 to 100, for the whole fleet."""


class Notice(NamedTuple):
    """Becomes a Warning Event."""

    reason: str
    message: str


@dataclasses.dataclass(slots=True)
class Trace:
    """What each plugin answered. These are the decision's own working values, so keeping them costs nothing."""

    refusals: list[tuple[str, outcomes.Refusal]] = dataclasses.field(default_factory=list)
    """In the order the filters ran. A cluster's reason is the first refusal that has it."""
    scores: list[Scores] = dataclasses.field(default_factory=list)
    estimates: list[tuple[str, outcomes.Estimate]] = dataclasses.field(default_factory=list)
    selector: str = ""
    assignments: list[tuple[str, Mapping[str, int]]] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    notices: list[Notice] = dataclasses.field(default_factory=list)


class Cycle:
    """The binding, the fleet and what is known so far. Each of a binding's affinity terms gets a new cycle.

    Masks and columns have an entry for every cluster of `fleet`.
    """

    def __init__(
        self,
        binding: Binding,
        placement: Placement,
        term: AffinityTerm | None,
        fleet: Fleet,
        *,
        gates: frozenset[str],
        estimate: Callable[["Cycle"], Ints],
        answers: "Answers",
        tracing: bool,
    ) -> None:
        self.binding = binding
        self.placement = placement
        self.term = term
        """The entry of `clusterAffinities` that is being tried."""
        self.fleet = fleet
        self.tracing = tracing
        """Whether anyone will read a `note`."""
        self.feasible: Mask = _not_terminating(fleet)
        """The clusters that no filter has refused so far."""
        self._gates = gates
        self._estimate = estimate
        self._answers = answers
        self._trace = Trace()
        self._timed = False
        self._states: dict[int, dict[str, Any]] = {}
        self._write: Callable[[Mapping[str, str]], Awaitable[None]] | None = None
        self._current: Mask | None = None
        self._held: Ints | None = None
        self._free: Ints | None = None
        self._score: Ints | None = None
        self._tier: Ints | None = None
        self._combined: tuple[int, bounds.Combined | None] = (0, None)
        self._uncounted_scores: Collection[str] | None = None

    def state(self, plugin: object) -> dict[str, Any]:
        """A dictionary that one plugin's hooks share for this cycle: `cycle.state(self)`."""
        return self._states.setdefault(id(plugin), {})

    def note(self, text: str) -> None:
        """Add a line to `moorage explain`."""
        if self.tracing:
            self._trace.notes.append(text)

    def warn(self, reason: str, message: str) -> None:
        """Tell the binding's owner through one Warning Event. `reason` is one CamelCase word."""
        self._trace.notices.append(Notice(str(reason), str(message)))

    def count_scores(self, *, but: Collection[str] = ()) -> None:
        """In a `pre_score` hook that is not async: let the scores steer the division, but for these plugins'."""
        self._uncounted_scores = but

    async def write_targets(self, annotations: Mapping[str, str] | None = None) -> None:
        """In a `bind` hook: store the decided targets on the binding, with any further annotations."""
        if self._write is None:
            raise RuntimeError("write_targets can be called only from a bind hook")
        await self._write(annotations or {})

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
        if not self.binding.components or "MultiplePodTemplatesScheduling" not in self._gates:
            return False
        constraints = self.placement.spread_constraints
        return any(each.field == "cluster" and each.min_groups == each.max_groups == 1 for each in constraints)

    @property
    def is_steady(self) -> bool:
        """Whether the targets were decided under this same placement, and no reschedule was asked for since."""
        annotation = self.binding.annotations.get(applied.ANNOTATION)
        return not self.binding.is_fresh and annotation is not None and applied.parse(annotation) == self.placement

    @property
    def short_of_room(self) -> Mask:
        """The clusters that a filter has refused for lack of room, and no filter for another reason."""
        short, unfit = np.zeros(len(self.fleet), bool), ~_not_terminating(self.fleet)
        for _, refusal in self._trace.refusals:
            refused = short if refusal.for_lack_of_room else unfit
            refused |= refusal.clusters
        return short & ~unfit

    @property
    def current(self) -> Mask:
        """The binding's present targets, also those without replicas."""
        if self._current is None:
            self._current = arrays.read_only(self.fleet.named(self.binding.targets))
        return self._current

    @property
    def held(self) -> Ints:
        """The replicas that each cluster has of this binding now."""
        if self._held is None:
            held, rows = np.zeros(len(self.fleet), np.int64), self.fleet.rows
            for name, replicas in self.binding.targets.items():
                if name in rows:
                    held[rows[name]] = replicas
            self._held = arrays.read_only(held)
        return self._held

    @property
    def free(self) -> Ints:
        """How many more replicas, or sets, each feasible cluster can take. Reading it first runs the estimate hooks."""
        if self._free is None:
            self._free = arrays.read_only(self._estimate(self))
        return self._free

    @property
    def score(self) -> Ints:
        """The weighted sum of the scores. All 0 until the score hooks have run."""
        return self._zeros if self._score is None else self._score

    @property
    def preference(self) -> Ints | None:
        """The weighted sum of the scores that steer the division. None without `count_scores`, or if all are equal."""
        if self._uncounted_scores is None:
            return None
        counted = [each for each in self._trace.scores if each.plugin not in self._uncounted_scores]
        total = sum((each.values * each.weight for each in counted), self._zeros)
        return total if np.ptp(total[self.feasible]) else None

    @property
    def is_bounded(self) -> bool:
        """Whether a filter has returned `Bounds`."""
        return self._bounds is not None

    @property
    def least(self) -> Ints:
        """The fewest replicas that each cluster may get if it is selected."""
        return self._bounds.least if self._bounds else self._zeros

    @property
    def most(self) -> Ints:
        """The most replicas that each cluster may get, capacity aside."""
        return self._bounds.most if self._bounds else np.full(len(self.fleet), UNLIMITED)

    @property
    def room(self) -> Ints:
        """`most`, and no more than `free` plus `held` where the strategy or a bound makes capacity count."""
        if bounds.counts_capacity(self, bool(self._bounds and self._bounds.within_capacity)):
            room: Ints = np.minimum(self.most, self.free + self.held)
            return room
        return self.most

    @property
    def tier(self) -> Ints:
        """0 where the term's own affinity matches, 1 for its first overflow affinity, and so on."""
        if self.term is None or self.placement.cluster_affinity is not None:
            return self._zeros
        if self._tier is None:
            tier = np.full(len(self.fleet), _UNMATCHED_TIER)
            for number, affinity in reversed(list(enumerate((self.term, *self.term.overflow)))):
                tier[self.fleet.matching(affinity)] = number
            self._tier = arrays.read_only(tier)
        return self._tier

    def limit(self, cluster: Cluster) -> Limit:
        """What bounds `free` for one feasible cluster."""
        row = self.fleet.rows[cluster.name]
        free = self.free[row]
        for plugin, estimate in self._trace.estimates:
            if estimate.replicas[row] == free:
                return estimate.limit(cluster) if estimate.limit else Limit("room", f"according to {plugin}")
        return Limit("room", "no estimate bounds it")

    @property
    def _bounds(self) -> bounds.Combined | None:
        refusals = self._trace.refusals
        if self._combined[0] != len(refusals):
            self._combined = (len(refusals), bounds.declared(refusals, self.fleet))
        return self._combined[1]

    @property
    def _zeros(self) -> Ints:
        return self.fleet.cached("zeros", lambda: np.zeros(len(self.fleet), np.int64))


def _not_terminating(fleet: Fleet) -> Mask:
    return fleet.cached("not terminating", lambda: fleet.where(lambda each: not each.terminating))
