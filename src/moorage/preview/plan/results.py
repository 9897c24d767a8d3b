"""What a plan comes to: an outcome for each binding and a load for each cluster."""

import collections
import datetime
import enum
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from moorage.admission.admission import QUOTA_EXCEEDED
from moorage.api.binding import Binding, Key
from moorage.decision import patches
from moorage.framework.failures import Failure
from moorage.optimize.aims import Proposed
from moorage.preview.input.manifests import Finding, Identity, describe
from moorage.preview.plan.deletions import Deletion
from moorage.preview.plan.loads import Load, Running
from moorage.preview.plan.queues import QueueLoad
from moorage.preview.plan.scenario import Scenario
from moorage.preview.plan.state import Entry
from moorage.schema.trees import Object
from moorage.step.applying import NO_WRITES, Writes


class Fate(enum.Enum):
    """In the order in which reports list them."""

    UNPLACED = "unplaced"
    UNCOUNTED = "uncounted"
    MOVED = "moved"
    NEW = "new"
    UNCHANGED = "unchanged"
    IGNORED = "ignored"


@dataclass(frozen=True, slots=True)
class Planned:
    entry: Entry
    cause: str
    """Why the scheduler decides the binding, or why it does not."""
    writes: Writes = NO_WRITES
    obstacles: Sequence[str] = ()
    """Why it is not placed, in plain words."""
    stranded: Failure | None = None
    """Set when a what-if takes clusters from a binding that this scheduler will not place again."""
    move: str = ""
    """How a safe move gets there, or why there is none although one was asked for."""
    preemption: str = ""
    """Whom it preempts, or by whom it is preempted."""
    loses: str = ""
    """The losses that its owner has accepted, or why it stays although it is placed as its policy allows."""
    keeps_its_pods: bool = False
    """The input's change to its requests is refused."""

    @property
    def binding(self) -> Binding:
        return self.entry.binding

    @property
    def report(self) -> patches.Report | None:
        """What it would write to the status; None when it leaves the binding alone."""
        return self.writes.report

    @property
    def decided(self) -> Mapping[str, int] | None:
        return self.writes.targets

    @property
    def before(self) -> Mapping[str, int]:
        return self.entry.running.targets

    @property
    def after(self) -> Mapping[str, int]:
        return self.binding.targets if self.decided is None else self.decided

    @property
    def ran(self) -> Running:
        return Running(self.entry.running, self.before, self.entry.running_copies)

    @property
    def runs(self) -> Running:
        return Running(self.entry.running if self.keeps_its_pods else self.binding, self.after, self.entry.copies)

    @property
    def is_final(self) -> bool:
        """Whether it is known without the bindings that come later in a plain plan."""
        return self.report is not None and not (self.failure and self.failure.reason == QUOTA_EXCEEDED)

    @property
    def failure(self) -> Failure | None:
        return self.report.failure if self.report else self.stranded

    @property
    def moves(self) -> bool:
        """Whether something that runs would change. A first placement is no move."""
        return bool(self.before) and self.before != self.after

    @property
    def fate(self) -> Fate:
        if self.failure:
            return Fate.UNPLACED
        if self.before != self.after:
            return Fate.MOVED if self.before else Fate.NEW
        if not self.report:
            return Fate.IGNORED
        return Fate.UNCOUNTED if self.entry.is_uncounted else Fate.UNCHANGED

    def written(self, now: datetime.datetime) -> Object:
        """The binding after the scheduler's two patches."""
        body: Object = self.writes.applied(self.entry.body, self.binding, now)
        return body


class Dependency(NamedTuple):
    identity: Identity
    binding: Key | None
    """Its own, if that is in the input."""
    needed_by: Sequence[Key]
    before: Sequence[str]
    after: Sequence[str]


class Standing(NamedTuple):
    loads: Mapping[str, float]
    """Of each cluster that is up, by its fullest resource."""
    cost: float | None
    margins: Mapping[str, float]
    """By loss. It is survived unless this is negative."""

    @property
    def peak(self) -> float:
        return max(self.loads.values(), default=0)

    @property
    def survived(self) -> list[str]:
        return [loss for loss, margin in self.margins.items() if margin >= 0]


class Optimization(NamedTuple):
    moves: Sequence[Proposed]
    """The best first."""
    budget: int
    movable: int
    before: Standing
    after: Standing


@dataclass(frozen=True)
class Plan:
    outcomes: Sequence[Planned]
    """In the order of namespace and name."""
    loads: Sequence[Load]
    scenario: Scenario
    placed_first: int
    """How many bindings had no targets, and were placed before the what-if so that it has something to move."""
    remarks: Sequence[Finding]
    made_at: datetime.datetime
    queues: Sequence[QueueLoad]
    dependencies: Sequence[Dependency]
    deletions: Sequence[Deletion] = ()
    optimization: Optimization | None = None

    @functools.cached_property
    def by_fate(self) -> Mapping[Fate, Sequence[Planned]]:
        groups = collections.defaultdict(list)
        for outcome in self.outcomes:
            groups[outcome.fate].append(outcome)
        return {fate: groups[fate] for fate in Fate}

    @functools.cached_property
    def notices(self) -> list[str]:
        return describe([each for each in self.remarks if not each.is_unknown])

    @functools.cached_property
    def unknowns(self) -> list[str]:
        return describe([each for each in self.remarks if each.is_unknown])

    @functools.cached_property
    def overloaded(self) -> list[Load]:
        return [load for load in self.loads if load.overloaded]
