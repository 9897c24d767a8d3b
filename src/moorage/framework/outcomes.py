"""What a hook can return or raise."""

import enum
from collections.abc import Callable
from typing import Final, NamedTuple

from moorage.api.cluster import Cluster
from moorage.fleet.arrays import Ints, Mask
from moorage.fleet.capacity import Limit

NO_OPINION: Final = -1


class Skip(enum.Enum):
    """The type of `SKIP`."""

    SKIP = "skip"


SKIP: Final = Skip.SKIP
"""Returned by a hook that has nothing to say about this binding."""


class Refusal(NamedTuple):
    """Clusters that a filter drops for one reason."""

    clusters: Mask
    reason: str
    """Follows a count in the condition: `3 cluster(s) did not have a GPU`."""
    detail: Callable[[Cluster], str] | None = None
    """What exactly is wrong with one of them. Called only by `moorage explain`."""
    for_lack_of_room: bool = False
    """If no cluster is left the binding is `Unschedulable`, and keeps its targets, instead of `NoClusterFit`."""


class Estimate(NamedTuple):
    """How many more replicas each cluster can take."""

    replicas: Ints
    limit: Callable[[Cluster], Limit] | None = None
    """What bounds the answer for one cluster. Called only to describe a failure, and by `moorage explain`."""


class SchedulingError(Exception):
    """The binding cannot be placed this way. The next affinity term is tried; failing that, it keeps its targets."""

    reason = "SchedulerError"
    attributed = False
    """Whether the message already says where it arose, as when it passes through a second plugin."""


class Unschedulable(SchedulingError):
    """A `SchedulingError` for lack of room."""

    reason = "Unschedulable"


class NoClusterFit(SchedulingError):
    """Every cluster was filtered out. The one failure that takes a binding's targets away."""

    reason = "NoClusterFit"


class PluginFault(SchedulingError):
    """A plugin raised, returned nonsense or overran its time. Ends the whole decision, so that nothing moves."""

    attributed = True


class InvalidHookResult(Exception):
    """A hook's result is not of the form that its extension point takes."""
