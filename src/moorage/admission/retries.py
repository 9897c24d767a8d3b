"""How long a failed binding waits before it is tried again. A change that could help it does not wait for this."""

import dataclasses
from typing import Protocol

LONGEST_WAIT_FOR_ROOM = 300.0
_LONGEST_PRIORITY_BACKOFF = 10.0


class Policy(Protocol):
    def delay(self, failures: int, *, for_room: bool, now: float) -> float:
        """Seconds to wait after this many failures in a row."""


@dataclasses.dataclass
class RateLimited:
    """Karmada's default: a doubling delay, and a token bucket over all retries.

    Bindings that wait for room have a bucket of their own, so that thousands of them cannot delay the retry of a write.
    """

    base_delay: float
    max_delay: float
    qps: float
    bucket_size: int
    _full_at: dict[bool, float] = dataclasses.field(default_factory=dict)

    def delay(self, failures: int, *, for_room: bool, now: float) -> float:
        full_at = self._full_at[for_room] = max(self._full_at.get(for_room, now), now) + 1 / self.qps
        doubled = self.base_delay * 2.0 ** min(failures - 1, 64)
        return max(min(doubled, self.max_delay), full_at - now - self.bucket_size / self.qps)


class Parking:
    """Karmada's policy with the PriorityBasedScheduling gate."""

    def delay(self, failures: int, *, for_room: bool, now: float) -> float:
        return LONGEST_WAIT_FOR_ROOM if for_room else min(2.0 ** min(failures - 1, 4), _LONGEST_PRIORITY_BACKOFF)
