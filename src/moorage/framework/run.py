"""The state of one try at placing a binding. The framework changes it, and plugins read it through their `Cycle`."""

import dataclasses
import math
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Any, NamedTuple

from moorage.framework import outcomes
from moorage.framework.bounds import CheckedBounds
from moorage.framework.hooks import Hook
from moorage.framework.move_rules import MoveRules
from moorage.framework.workloads import WorkloadStore
from moorage.state.arrays import Ints, Mask
from moorage.state.pool_room import Offer


class Scores(NamedTuple):
    hook: Hook
    values: Ints
    """From 0 to 100, for the whole fleet."""


class Notice(NamedTuple):
    """Becomes a Warning Event."""

    reason: str
    message: str


class Restriction(NamedTuple):
    """What a move, or a loss that is to be avoided, adds to the rules of a decision."""

    caps: Mapping[str, tuple[int, str]]
    """The most replicas that some clusters may end up with, and why."""
    goal: Mapping[str, int] | None = None
    """Targets that are decided already. The filters and scores run, for their verdicts and the plugins' state."""
    keeps: Mapping[str, int] | None = None
    """Targets that it must not leave, each with the fewest replicas."""
    by: str = ""
    """The strategy of the descheduler that asks, if one does."""
    opted_in: bool = False
    """The binding's kind is among the `additionalKinds` of whoever asks."""
    exactly: Mapping[str, int] | None = None
    """The only targets that will do. Every plugin still has its say."""
    promised: Mapping[str, Mapping[str, int]] | None = None
    """By cluster, the amounts that other moves have yet to add. They count as taken."""


class Growing(NamedTuple):
    """Which obtainable room a try may use."""

    most_price: float = math.inf
    only_present: bool = False
    """Only that of the binding's present targets."""


class Supposition(NamedTuple):
    """Capacity in place of the estimates, for a trial."""

    free: Ints
    key: Hashable
    """Equal for trials that suppose the same."""


@dataclasses.dataclass(slots=True)
class Trace:
    """What each plugin answered. These are the decision's own working values, so keeping them costs nothing."""

    refusals: list[tuple[str, outcomes.Refusal]] = dataclasses.field(default_factory=list)
    """In the order the filters ran. A cluster's reason is the first refusal that has it."""
    scores: list[Scores] = dataclasses.field(default_factory=list)
    estimates: list[tuple[str, outcomes.Estimate]] = dataclasses.field(default_factory=list)
    selector: Hook | None = None
    assignments: list[tuple[Hook, Mapping[str, int]]] = dataclasses.field(default_factory=list)
    rounded_weights: Ints | None = None
    """Those of a division in which Karmada 1.15 leaves ties to chance."""
    labels_read: bool = False
    """Whether a plugin has read the metadata of the workload or its namespace."""
    notes: list[str] = dataclasses.field(default_factory=list)
    notices: list[Notice] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(slots=True, eq=False)
class Run:
    """It does not refer to its cycle, so both are freed without the garbage collector."""

    feasible: Mask
    gates: frozenset[str]
    estimate: Callable[["Run", Any], Ints]
    """Runs the estimate hooks for this run and its cycle."""
    answers: dict[Any, Any]
    """What async hooks have answered, in this run and in the earlier ones of the same decision."""
    metadata: WorkloadStore
    is_timed: bool
    may_skip_estimates: bool
    minds_capacity: bool = False
    """A filter keeps every strategy within capacity."""
    suited_earlier: frozenset[str] = frozenset()
    """The present targets that an earlier affinity term allowed, and which it lost only for lack of room."""
    skipped_estimates: bool = False
    trace: Trace = dataclasses.field(default_factory=Trace)
    states: dict[int, dict[str, Any]] = dataclasses.field(default_factory=dict)
    bounds: CheckedBounds | None = None
    """The tightest of all that were declared."""
    score: Ints | None = None
    steers: Callable[[Hook], bool] | None = None
    """Which scores count in the division."""
    move_rules: MoveRules | None = None
    is_exact: bool = False
    most_held: Ints | None = None
    tie_order: Ints | None = None
    sheds_idle_first: bool = False
    packs: bool = False
    asking_few: tuple[int, ...] = ()
    """The ids of the plugins that say which clusters' room their selection and division rest on."""
    allows_partial: bool = False
    counts_pools: bool = False
    grows_last: bool = False
    is_put_off: bool = False
    """It has failed without trying growth."""
    promised: Mapping[str, Mapping[str, int]] | None = None
    growing: Growing | None = None
    offer: Offer | None = None
    existing: Ints | None = None
    """`free` without any growth."""
    free: Ints | None = None
    rests_on: Mask | None = None
    """Set while `free` may be too high for `unasked`: the clusters, besides the targets, whose room decides."""
    unasked: Mask | None = None
    supposing: Hashable = None
    is_estimating: bool = False
    write: Callable[[Mapping[str, str]], Awaitable[None]] | None = None
