"""A loss that a write would cause, and the words for it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from moorage.api import losses
from moorage.api.losses import Loss

WOULD_LOSE = "WouldLose"
"""The reason of the condition, and of the descheduler, when something is held."""
LOSS_ACCEPTED = "LossAccepted"

_MOST_CLUSTERS = 4


class Threat(NamedTuple):
    loss: Loss
    clusters: Sequence[str]
    why: str
    is_accepted: bool = False

    def __str__(self) -> str:
        names, more = self.clusters[:_MOST_CLUSTERS], len(self.clusters) - _MOST_CLUSTERS
        return f"{self.loss} in {', '.join(names)}{f' and {more} more' if more > 0 else ''} ({self.why})"


def refused(threats: Iterable[Threat]) -> list[Threat]:
    return [each for each in threats if not each.is_accepted]


def why_held(threats: Iterable[Threat]) -> str:
    """Nothing if all are accepted."""
    if not (found := refused(threats)):
        return ""
    words = losses.listed({each.loss for each in found})
    return (
        f"It would lose {' and '.join(map(str, found))}. To accept that, add {words} to the workload's annotation "
        f"{losses.MAY_LOSE}, or to mayLose in the scheduler's configuration."
    )


def what_is_accepted(threats: Iterable[Threat]) -> str:
    found = [str(each) for each in threats if each.is_accepted]
    return f"It loses {' and '.join(found)}, which has been accepted." if found else ""
