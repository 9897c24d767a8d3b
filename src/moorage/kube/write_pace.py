"""How many writes are in flight at once, found from the time that they take.

A write that takes longer in a crowd than alone has waited in the server, where it holds up other clients. So the limit
is what the server works on at once, and a short queue. Mere distance slows a lone write as much, and so gets more.
"""

import asyncio
import collections
import contextlib
import statistics
from collections.abc import AsyncIterator, Callable, Iterator

from moorage.clock import SYSTEM, Clock
from moorage.kube.errors import ApiError, TransportError

MOST = 32
# Some of the wait is in our own event loop, so fewer than these are in the server's queue.
_QUEUED = 3
# With no more in flight than this, a write counts as alone.
_FEW = 2
_SAMPLES = 7
# A busy writer drops to a few now and then, since the time of a lone write changes too.
_PROBE_SECONDS, _PROBE_TIMES = 10.0, 100
# A write is overdue after so many times the usual. One that is told 429 sleeps for longer.
_OVERDUE_SECONDS, _OVERDUE_TIMES = 0.25, 8
# Later still it no longer counts, or a webhook that hangs for a few objects would stop all the others.
_STRAGGLER_TIMES = 8


class WritePace:
    def __init__(self, clock: Clock = SYSTEM) -> None:
        self._clock, self._limit, self._in_flight = clock, float(_FEW), 0
        self._waiting = collections.deque[asyncio.Future[None]]()
        self._alone = collections.defaultdict[str, collections.deque[float]](lambda: collections.deque(maxlen=_SAMPLES))
        """The latest times of lone writes, by kind, since a webhook slows only some."""
        self._round, self._was_full, self._usual = list[tuple[float, float]](), False, 0.0
        self._to_probe, self._probed_at, self._backed_off_at = 2 * _SAMPLES, clock.monotonic(), -float("inf")

    @property
    def limit(self) -> int:
        return min(round(self._limit), _FEW if self._to_probe else MOST)

    @contextlib.asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        """In order of arrival."""
        await self._take()
        give_back = _once(self._give_back)
        timer = asyncio.get_running_loop().call_later(self._overdue() * _STRAGGLER_TIMES, give_back)
        try:
            yield
        finally:
            timer.cancel()
            give_back()

    @contextlib.contextmanager
    def timing(self, kind: str) -> Iterator[None]:
        """Around a request that has a place."""
        began, was_alone = self._clock.monotonic(), self._in_flight <= _FEW
        timer = asyncio.get_running_loop().call_later(self._overdue(), self._back_off, began)
        try:
            yield
        except (ApiError, TransportError) as error:
            if isinstance(error, TransportError) or error.status == 429 or error.status >= 500:
                self._back_off(began)
            raise
        else:
            self._learn(kind, self._clock.monotonic() - began, is_alone=was_alone and self._in_flight <= _FEW)
        finally:
            timer.cancel()

    async def _take(self) -> None:
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled():
                self._give_back()
            raise

    def _give_back(self) -> None:
        self._in_flight -= 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._in_flight < self.limit:
            if not (turn := self._waiting.popleft()).done():
                self._in_flight += 1
                turn.set_result(None)
        self._was_full |= bool(self._waiting)

    def _overdue(self) -> float:
        return max(_OVERDUE_SECONDS, _OVERDUE_TIMES * self._usual)

    def _back_off(self, began: float) -> None:
        """Once for all the writes that were in flight together."""
        if began >= self._backed_off_at:
            self._limit, self._backed_off_at = max(1.0, self._limit / 2), self._clock.monotonic()
            self._round.clear()

    def _learn(self, kind: str, seconds: float, *, is_alone: bool) -> None:
        now, alone = self._clock.monotonic(), self._alone[kind]
        if is_alone:
            alone.append(seconds)
            self._to_probe, self._probed_at = max(0, self._to_probe - 1), now
            self._usual = max(statistics.median(each) for each in self._alone.values() if each)
        elif not alone or now - self._probed_at > max(_PROBE_SECONDS, _PROBE_TIMES * self._usual):
            self._to_probe = self._to_probe or 2 * _SAMPLES
        if self._to_probe or not alone:
            return
        self._round.append((lone := statistics.median(alone), seconds - lone))
        if len(self._round) >= max(self.limit, _SAMPLES):
            works, waits = zip(*self._round, strict=True)
            work, wait = max(statistics.fmean(works), 1e-6), statistics.median(waits)
            if wait < -work / 2:
                # The server has become quicker. By the old time, a long queue would pass for none.
                self._to_probe = 2 * _SAMPLES
            limit = min(MOST, self._limit * work / (work + max(0, wait)) + _QUEUED)
            self._limit = limit if self._was_full else min(limit, self._limit)
            self._round, self._was_full = [], False


def _once(action: Callable[[], None]) -> Callable[[], None]:
    left = [action]
    return lambda: left.pop()() if left else None
