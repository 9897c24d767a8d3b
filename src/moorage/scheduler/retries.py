"""When a failed binding is tried again. Changes that could help it never wait for this."""

import asyncio
import dataclasses
from collections.abc import Callable, Hashable, Iterator
from typing import Protocol

from moorage.api.binding import Key

_LEAST_SECONDS, _PARKED_SECONDS = 0.1, 300.0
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
        return _PARKED_SECONDS if for_room else min(2.0 ** min(failures - 1, 4), _LONGEST_PRIORITY_BACKOFF)


@dataclasses.dataclass(slots=True)
class _Streak:
    cause: Hashable
    failures: int = 0
    timer: asyncio.TimerHandle | None = None


class Retries:
    def __init__(self, policy: Policy, retry: Callable[[Key], None]) -> None:
        self._policy, self._retry = policy, retry
        self._streaks: dict[Key, _Streak] = {}

    def __iter__(self) -> Iterator[Key]:
        return iter(self._streaks)

    def failed(self, key: Key, cause: Hashable, *, for_room: bool) -> bool:
        """Set a retry, unless one is set for the same cause. A new cause starts again from the shortest delay."""
        streak = self._streaks.get(key)
        if streak is None or streak.cause != cause:
            self.forget(key)
            streak = self._streaks[key] = _Streak(cause)
        elif streak.timer:
            return False
        streak.failures += 1
        loop = asyncio.get_running_loop()
        delay = self._policy.delay(streak.failures, for_room=for_room, now=loop.time())
        streak.timer = loop.call_later(delay, self._fire, key, streak)
        return True

    def park(self, key: Key, seconds: float | None) -> None:
        """For a binding that changes will wake."""
        self.forget(key)
        streak = self._streaks[key] = _Streak(None)
        delay = _PARKED_SECONDS if seconds is None else max(_LEAST_SECONDS, min(seconds, _PARKED_SECONDS))
        streak.timer = asyncio.get_running_loop().call_later(delay, self._fire, key, streak)

    def forget(self, key: Key) -> None:
        streak = self._streaks.pop(key, None)
        if streak and streak.timer:
            streak.timer.cancel()

    def _fire(self, key: Key, streak: _Streak) -> None:
        streak.timer = None
        self._retry(key)
