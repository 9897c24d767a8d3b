"""The settings with which a plugin asks for decisions to be carried out as safe moves."""

import msgspec

from moorage.api import kinds, move
from moorage.framework.plugin import Args
from moorage.schema.durations import Duration


class MoveRules(Args, frozen=True):
    """For `Cycle.move_safely`, and fit to be a plugin's arguments."""

    max_surge: move.Surge = move.DEFAULT_SURGE
    """How many replicas a workload may have beyond its own: a count, or a percentage such as `25%`."""
    deadline: Duration = msgspec.field(default_factory=lambda: Duration(move.DEFAULT_DEADLINE))
    """How long a move may go without progress before it is given up."""
    additional_kinds: tuple[str, ...] = ()
    """Kinds that may run in two places although by default they do not: `StatefulSet`."""

    def __post_init__(self) -> None:
        msgspec.convert(self.max_surge, move.Surge)  # A plugin may have built it by hand.
        if self.deadline <= 0:
            raise ValueError("deadline: must be more than 0")
        for fault in filter(None, map(kinds.fault, self.additional_kinds)):
            raise ValueError(f"additionalKinds: {fault}")
