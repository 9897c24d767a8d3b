"""What a search is for, within which limits, and what it comes to."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from moorage.api.binding import Binding
from moorage.api.kinds import DEPLOYMENT, Kinds

Goal = Literal["survive", "level", "cost"]
GOALS: tuple[Goal, ...] = ("survive", "level", "cost")
MAX_MOVED, MAX_LOAD_PERCENT, MIN_GAIN_PERCENT = "10%", 90, 10


class Aims(NamedTuple):
    goals: Sequence[Goal]
    max_moved: int | str = MAX_MOVED
    """Replicas, or a percentage of all."""
    max_load: float = MAX_LOAD_PERCENT / 100
    min_gain: float = MIN_GAIN_PERCENT / 100
    kinds: Kinds = Kinds(DEPLOYMENT)

    def budget(self, replicas: int) -> int:
        text = str(self.max_moved).strip()
        return replicas * int(text[:-1]) // 100 if text.endswith("%") else int(text)


class Proposed(NamedTuple):
    binding: Binding
    targets: Mapping[str, int]
    goal: Goal
    gain: float
    """For `cost`, what it saves. For the others, a share of a cluster or of the fleet."""
    why: str

    @property
    def replicas(self) -> int:
        return sum(max(0, count - self.targets.get(name, 0)) for name, count in self.binding.targets.items())
