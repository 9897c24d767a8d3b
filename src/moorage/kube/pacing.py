"""How long to wait: before a request, to stay within a budget, and after a failure."""

import asyncio
import math
import random

from moorage.clock import SYSTEM, Clock


class TokenBucket:
    """Lets `burst` requests through at once and `qps` a second after that, in order of arrival.

    As in client-go, a `qps` of 0 means 5, a `burst` of 0 means 10, and a negative `qps` means no limit.
    """

    def __init__(self, qps: float, burst: int, clock: Clock = SYSTEM) -> None:
        if math.isnan(qps):
            raise ValueError("the QPS limit must be a number")
        if qps >= 0 and burst < 0:
            raise ValueError(f"the burst must not be negative while QPS is limited, got {burst}")
        self._qps = qps or 5
        self._burst = burst or 10
        self._unlimited = qps < 0 or math.isinf(qps)
        self._tokens = float(self._burst)
        self._clock, self._counted_at = clock, clock.monotonic()
        self._queue = asyncio.Lock()  # fair, and a cancelled waiter gives up its place without using a token

    async def take(self) -> None:
        if self._unlimited:
            return
        async with self._queue:
            self._refill()
            if self._tokens < 1:
                await asyncio.sleep((1 - self._tokens) / self._qps)
                self._refill()
            self._tokens -= 1

    def _refill(self) -> None:
        now = self._clock.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._counted_at) * self._qps)
        self._counted_at = now


class Backoff:
    """Waits that double up to a limit, with jitter so that replicas do not return in step."""

    def __init__(self, first: float, longest: float) -> None:
        self._first = self._next = first
        self._longest = longest

    def reset(self) -> None:
        self._next = self._first

    async def wait(self, at_least: float = 0) -> None:
        delay = self._next * random.uniform(0.5, 1)
        self._next = min(self._longest, self._next * 2)
        await asyncio.sleep(max(delay, at_least))
