"""The time, and the work done. Whatever depends on either is given these, so that a simulation can supply its own."""

import asyncio
import datetime
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

T = TypeVar("T")

STRETCH_SECONDS = 0.01
"""How long a task may run before it lets watches and the Lease have their turn."""


class Clock:
    grain = 0.0
    """Only a long simulation has one. What merely looks round for work is then done no more often than this."""

    def pause(self, seconds: float, grains: int = 1) -> float:
        return max(seconds, grains * self.grain)

    def now(self) -> float:
        """Seconds since the epoch. For what is stored, or compared with what is."""
        return time.time()

    def monotonic(self) -> float:
        """For waits within this process."""
        return time.monotonic()

    def date(self) -> datetime.datetime:
        return datetime.datetime.fromtimestamp(self.now(), datetime.UTC)

    async def in_stretches(self, items: Iterable[T]) -> AsyncIterator[T]:
        """Lets other tasks run during a pass over very many."""
        began = self.monotonic()
        for item in items:
            yield item
            if self.monotonic() - began > STRETCH_SECONDS:
                await asyncio.sleep(0)
                began = self.monotonic()


SYSTEM = Clock()


class Stopped(Clock):
    """A preview happens at one instant."""

    def __init__(self, at: float) -> None:
        self.at = at

    def now(self) -> float:
        return self.at

    def monotonic(self) -> float:
        return self.at


class Work:
    """Counts effort, for tasks that pause in proportion to it. Unlike CPU time, it is the same in every run.

    A unit is about a microsecond on the machine of docs/performance.md.
    """

    def __init__(self) -> None:
        self.done = 0

    def seconds_since(self, done: int) -> float:
        return (self.done - done) / 1_000_000
