"""Hands the bindings that lack replicas to the scheduler one at a time, in the order that queues and priorities give.

New bindings pass through here as well as waiting ones, or a newcomer could take the room that another has waited for.
"""

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Coroutine, Iterator
from typing import NoReturn, Protocol

from moorage.admission.admission import Admission
from moorage.admission.offers import Offers, Trial
from moorage.admission.pending import Waiter
from moorage.api.binding import Key
from moorage.clock import STRETCH_SECONDS, Work

# A slow estimator may let a later binding overtake, but does not hold up the rest.
_LONGEST_TURN = 0.25
_MOST_RESTARTS = 2
_FRONT, _FRONT_PAUSE, _WHOLE_PAUSE = 64, 0.25, 5.0
_SWEEP_PAUSE_PER_WORK, _IDLE_SWEEP_SECONDS = 10, 30.0
# Skip the estimators for a binding if they were asked about it within this time.
_ASK_AGAIN_SECONDS = 5.0


class Ready(Protocol):
    """The scheduler's queue of bindings that get a pass."""

    def __contains__(self, key: Key) -> bool: ...

    def add(self, key: Key) -> None: ...

    def is_handling(self, key: Key) -> bool: ...


class Turns:
    def __init__(
        self, admission: Admission, ready: Ready, trial: Trial, work: Work, waits_for_room: Callable[[Key], bool]
    ) -> None:
        self._admission, self._pending, self._clock = admission, admission.pending, admission.state.clock
        self._ready, self._trial, self._work, self._waits_for_room = ready, trial, work, waits_for_room
        self.due: dict[Key, None] = {}
        """Those that need a pass whether or not there is room."""
        self._has_room, self._changed = False, asyncio.Event()
        self._in_turn: Key | None = None
        self._begun, self._ended = asyncio.Event(), asyncio.Event()
        self._overdue: set[Key] = set()
        self._asked_at: dict[Key, float] = {}
        self._restarts = 0
        self._failed_at: dict[tuple[str, int], float] = {}
        """By namespace and shape: when a turn last placed nothing. A round that gets to the end clears it."""

    def begin(self) -> list[Coroutine[None, None, NoReturn]]:
        """For a new leader. Returns the tasks to run.

        The sweeps find what freed room does not tell of: a preemption that has become possible, or a claim to move.
        A long queue takes minutes, so those at its front who may preempt have a sweep of their own.
        """
        self._admission.resume()
        self._admission.on_release = self.room_freed
        # All of them before the first is handed on, so that the order holds from the start.
        for waiter in itertools.chain(*self._pending.by_queue.values()):
            self._ready.add(waiter.key)
        pause = self._clock.pause
        return [self._run(), self._sweep(_FRONT, pause(_FRONT_PAUSE)), self._sweep(None, pause(_WHOLE_PAUSE, 20))]

    def holds(self, key: Key) -> bool:
        waiter = self._pending.get(key)
        if waiter is None or waiter.is_failing_over or key == self._in_turn:
            self.due.pop(key, None)
            return False
        self.due[key] = None
        self._changed.set()
        return True

    def has_turn(self, key: Key) -> bool:
        return key == self._in_turn

    def room_freed(self) -> None:
        self._has_room = True
        self._changed.set()

    def begun(self, key: Key) -> None:
        if key == self._in_turn:
            self._begun.set()

    def ended(self, key: Key) -> None:
        if key == self._in_turn:
            self._in_turn = None
            self._ended.set()
        elif key in self._overdue:
            self._overdue.remove(key)
            asyncio.get_running_loop().call_soon(self._go_on_if_placed, key)

    async def _run(self) -> NoReturn:
        while True:
            await self._changed.wait()
            self._changed.clear()
            has_room, self._has_room = self._has_room, False
            now, began = self._clock.monotonic(), self._work.done
            # Or those that an estimator refuses would have the first turns of every round, and keep the others out.
            passed_over = {alike for alike, at in self._failed_at.items() if now - at < _ASK_AGAIN_SECONDS}
            offers = Offers(self._admission, self._trial, self._work, self._waits_for_room, passed_over)
            for key in [key for key in self.due if self._pending.get(key) is None]:
                self._ready.add(key)
            among = {waiter.queue_key for key in self.due if (waiter := self._pending.get(key))}
            if not await self._hand_out(offers.of_room(self.due) if has_room else offers.of_due(self.due, among)):
                self._has_room |= has_room
            elif has_room:
                self._failed_at.clear()
                if passed_over:
                    self.room_freed()
                await asyncio.sleep(0 if self.due else min(self._work.seconds_since(began), _LONGEST_TURN))

    async def _sweep(self, most: int | None, pause: float) -> NoReturn:
        version, swept_at = -1, 0.0
        while True:
            now, began = self._clock.monotonic(), self._work.done
            if version != self._admission.version or now - swept_at > self._clock.pause(_IDLE_SWEEP_SECONDS, 120):
                version, swept_at = self._admission.version, now
                self._asked_at = {key: at for key, at in self._asked_at.items() if now - at < _ASK_AGAIN_SECONDS}
                offers = Offers(self._admission, self._trial, self._work, self._waits_for_room)
                sweep = offers.of_preemptions if most else offers.of_time
                for waiter in itertools.islice(sweep(lambda key: key not in self._asked_at), most):
                    if waiter:
                        self._asked_at[waiter.key] = self._clock.monotonic()
                        self._ready.add(waiter.key)
                    if max(self._work.seconds_since(began), self._clock.monotonic() - now) > STRETCH_SECONDS:
                        await asyncio.sleep(self._work.seconds_since(began) * _SWEEP_PAUSE_PER_WORK)
                        now, began = self._clock.monotonic(), self._work.done
            await asyncio.sleep(pause + self._work.seconds_since(began) * _SWEEP_PAUSE_PER_WORK)

    async def _hand_out(self, offers: Iterator[Waiter | None]) -> bool:
        """False if it broke off, because something has changed that may put another binding first."""
        began, go_on_until, claims = self._work.done, None, self._admission.claims.keys
        async for waiter in self._clock.in_stretches(offers):
            # Starting again costs as much as getting to the first offer did, so it is not done at every change.
            go_on_until = go_on_until or began + 4 * (self._work.done - began)
            if waiter is None:
                continue
            if self._has_room and self._restarts < _MOST_RESTARTS:
                self._restarts += 1
                return False
            self._restarts, was_due, had_claim = 0, waiter.key in self.due, waiter.key in claims
            await self._give_turn(waiter.key)
            is_as_before = self._pending.get(waiter.key) and had_claim == (waiter.key in claims)
            if is_as_before and not was_due:
                self._failed_at[waiter.key.namespace, waiter.shape] = self._clock.monotonic()
            elif self._changed.is_set() and self._work.done > go_on_until:
                return False
        return True

    async def _give_turn(self, key: Key) -> None:
        self.due.pop(key, None)
        if self._ready.is_handling(key):
            self._ready.add(key)  # It comes back here when its pass ends.
            return
        self._in_turn = key
        self._begun.clear()
        self._ended.clear()
        self._ready.add(key)
        await self._begun.wait()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_TURN):
                await self._ended.wait()
        if self._in_turn == key:
            self._in_turn = None
            self._overdue.add(key)

    def _go_on_if_placed(self, key: Key) -> None:
        if self._pending.get(key) is None:
            self.room_freed()
