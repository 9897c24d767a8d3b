"""What a hook can return or raise."""

import enum
from collections.abc import Callable
from typing import Final, NamedTuple

from moorage.api.cluster import Cluster
from moorage.framework.failures import Failure, Refused, Shortage, Unmet, text
from moorage.state.arrays import Ints, Mask
from moorage.state.capacity import Limit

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
    ceiling: Ints | int | None = None
    """For an estimate of existing nodes: the most once new nodes or victims have added room. By default, `replicas`."""


class SchedulingError(Exception):
    """The binding cannot be placed this way. The next affinity term is tried; failing that, it keeps its targets."""

    reason = "SchedulerError"
    shortage: Shortage | None = None
    attributed = False
    """Whether it is known where it arose, as when it passes through a second plugin."""
    _point = _plugin = ""

    def __init__(self, *message: object, shortage: Shortage | None = None) -> None:
        super().__init__(*message)
        self.shortage = shortage

    def __str__(self) -> str:
        return failure_of(self).message


class Unschedulable(SchedulingError):
    """A `SchedulingError` for lack of room."""

    reason = "Unschedulable"


class NoClusterFit(SchedulingError):
    """Every cluster was filtered out. Under the preset `karmada`, the one failure that takes the targets away."""

    reason = "NoClusterFit"


class PluginFault(SchedulingError):
    """A plugin raised, returned nonsense or overran its time. Ends the whole decision, so that nothing moves."""

    attributed = True


class InvalidHookResult(Exception):
    """A hook's result is not of the form that its extension point takes."""


def failure_of(error: SchedulingError) -> Failure:
    given = error.args[0] if len(error.args) == 1 else error.args or ""
    cause = given if isinstance(given, Unmet | Refused) else text(given)
    return Failure(error.reason, cause, error.shortage, error._point, error._plugin, isinstance(error, PluginFault))


def attributed(error: SchedulingError, point: str, plugin: str) -> SchedulingError:
    """A plugin's deliberate failure, as one of the two kinds that it may raise."""
    is_own_wording = type(error).__str__ is not SchedulingError.__str__
    known = (Unschedulable if isinstance(error, Unschedulable) else SchedulingError)(
        text(error) if is_own_wording else failure_of(error).cause,
        shortage=error.shortage if isinstance(error.shortage, Shortage) and not is_own_wording else None,
    )
    known.attributed, known._point, known._plugin = True, point, plugin
    return known
