"""Why the descheduler, or a drain in a plan, leaves a binding alone."""

import enum

from moorage.api.binding import Binding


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


def require_active(binding: Binding) -> None:
    if binding.deleting:
        raise Held(Reason.DELETING)
    if binding.suspended or binding.dispatch_suspended:
        raise Held(Reason.SUSPENDED, f"its {'scheduling' if binding.suspended else 'dispatching'} is suspended")
