"""What a strategy proposes, and the reasons why a binding is left alone."""

import dataclasses
import enum
from collections.abc import Mapping

from moorage.api.binding import Binding
from moorage.api.move import Request
from moorage.fleet.division import surplus


class Reason(enum.StrEnum):
    """The `reason` label of `moorage_descheduler_held_total`."""

    EXCLUDED = "Excluded"
    DELETING = "Deleting"
    SUSPENDED = "Suspended"
    """Scheduling or dispatching is."""
    UNSETTLED = "Unsettled"
    """Its scheduler has work left on it, or it is leaving a cluster."""
    UNHEALTHY = "Unhealthy"
    """Not all its replicas are ready."""
    REDUCTION_PENDING = "ReductionPending"
    """A member still runs with an earlier count."""
    READY_REPLICAS_AT_RISK = "ReadyReplicasAtRisk"
    """Taking stuck replicas back would cost running ones, or a handover would cost the old copy its dependencies."""
    NO_ESTIMATE = "NoEstimate"
    NOWHERE_TO_GO = "NowhereToGo"
    """The prediction failed, or a cluster in it cannot take the replicas."""
    NAMED_BY_POLICY = "NamedByPolicy"
    """Its policy names only the drained cluster."""
    CANNOT_OVERLAP = "CannotOverlap"
    """It cannot be surged."""
    WOULD_LOSE = "WouldLose"
    """A volume, running work, ready replicas or an object's contents, without its owner's leave."""
    OTHER_SCHEDULER = "OtherScheduler"
    """The move needs Moorage's scheduler."""
    JOB_RUNNING = "JobRunning"
    NEEDED = "Needed"
    """An object that workloads in the drained cluster may need."""
    GIVEN_UP = "GivenUp"
    SMALL_GAIN = "SmallGain"
    """Below `minGainPercent`."""
    CONTENDED = "Contended"
    """The outcome depends on moves under way."""
    COOLING_DOWN = "CoolingDown"
    ROUND_FULL = "RoundFull"
    TOO_MANY_MOVING = "TooManyMoving"
    CHANGED = "Changed"
    """The binding changed before the write."""
    ERROR = "Error"


class Held(Exception):
    """Leave the binding alone in this round."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail


@dataclasses.dataclass(frozen=True, kw_only=True)
class Proposal:
    """One write to a binding, and what is expected to come of it."""

    binding: Binding
    """As the strategy saw it."""
    targets: Mapping[str, int]
    """What is written to `spec.clusters`."""
    request: Request | None = None
    """For the scheduler to make the move. Then nothing else is written."""
    evicted: tuple[str, ...] = ()
    """The clusters that get a graceful eviction task."""
    fresh: bool = False
    """Ask the scheduler to decide anew."""
    expected: Mapping[str, int]
    """The targets once the scheduler has decided, as far as they are predicted."""
    room: Mapping[str, int] = dataclasses.field(default_factory=dict)
    """How many more replicas each cluster could take."""
    stuck: Mapping[str, int] = dataclasses.field(default_factory=dict)
    """The estimators' counts of unschedulable pods."""
    why: str = ""
    accepted: str = ""
    """What it loses with its owner's leave, in words."""

    @property
    def taken(self) -> dict[str, int]:
        return surplus(self.binding.targets, self.expected)

    @property
    def added(self) -> dict[str, int]:
        return surplus(self.expected, self.binding.targets)

    def describe(self) -> str:
        """The message of its Events. Up to `why`, it is Karmada's."""
        taken = self.taken
        parts = [f"{count} replica(s) in cluster({cluster})" for cluster, count in taken.items()]
        message = ", ".join(
            ["Binding has been descheduled", *parts, f"{sum(taken.values())} total descheduled replica(s)"]
        )
        if not self.why:
            return message
        return f"{message}: {self.why}. Expected next: {', '.join(f'{c}={n}' for c, n in self.expected.items())}"
