"""What a strategy proposes."""

import dataclasses
from collections.abc import Mapping

from moorage.api.binding import Binding
from moorage.api.move import Request
from moorage.state.division import surplus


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
