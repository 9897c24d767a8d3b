"""Hands the bindings that lack replicas to the queue one at a time, in the order that queues and priorities give.

New bindings pass through here as well as waiting ones, or a newcomer could take the room that another has waited for.
"""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Collection, Coroutine, Iterator
from typing import NoReturn

from moorage.api.binding import Key
from moorage.decision.decider import Decider
from moorage.decision.sharing.line import Waiter
from moorage.decision.sharing.state import Sharing
from moorage.scheduler.offers import Offers
from moorage.scheduler.queue import Queue
from moorage.scheduler.waiting import Waiting

_STRETCH_SECONDS = 0.01
# A slow estimator may let a later binding overtake, but does not hold up the line.
_LONGEST_TURN = 0.25
_MOST_RESTARTS = 2
_FRONT, _FRONT_PAUSE, _WHOLE_PAUSE = 64, 0.25, 5.0
_SWEEP_PAUSE_PER_CPU_SECOND, _IDLE_SWEEP_SECONDS = 10, 30.0
_ASK_AGAIN_SECONDS = 5.0


class Admissions:
    def __init__(self, decider: Decider, sharing: Sharing, queue: Queue, waiting: Waiting) -> None:
        self._decider, self._sharing, self._queue, self._waiting = decider, sharing, queue, waiting
        self.due: dict[Key, None] = {}
        """Those that need a pass whether or not there is room."""
        self._has_room, self._changed = False, asyncio.Event()
        self._in_turn: Key | None = None
        self._begun, self._decided = asyncio.Event(), asyncio.Event()
        self._overdue: set[Key] = set()
        self._asked_at: dict[Key, float] = {}
        self._restarts = 0
        self._in_vain: dict[tuple[str, int], float] = {}
        """When alike bindings had a turn without being placed, since a round last got to the end of the line."""

    def holds(self, key: Key) -> bool:
        """Whether a binding that is being queued has to wait for its turn here."""
        waiter = self._sharing.line.get(key)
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

    def decided(self, key: Key) -> None:
        if key == self._in_turn:
            self._in_turn = None
            self._decided.set()
        elif key in self._overdue:
            self._overdue.remove(key)
            asyncio.get_running_loop().call_soon(self._go_on_if_placed, key)

    async def run(self) -> NoReturn:
        while True:
            await self._changed.wait()
            self._changed.clear()
            has_room, self._has_room = self._has_room, False
            began, cpu = time.monotonic(), time.thread_time()
            # Or those whom an estimator refuses would have the first turns of every round, and keep the others out.
            passed_over = {alike for alike, at in self._in_vain.items() if began - at < _ASK_AGAIN_SECONDS}
            offers, line = self._offers(passed_over), self._sharing.line
            for key in [key for key in self.due if line.get(key) is None]:
                self._queue.add(key)
            among = {waiter.queue_key for key in self.due if (waiter := line.get(key))}
            turns = offers.of_room(self.due) if has_room else offers.of_due(self.due, among)
            if not await self._hand_out(turns, began):
                self._has_room |= has_room
            elif has_room:
                self._in_vain.clear()
                if passed_over:
                    self.room_freed()
                await asyncio.sleep(0 if self.due else min(time.thread_time() - cpu, _LONGEST_TURN))

    def sweeps(self) -> list[Coroutine[None, None, NoReturn]]:
        """They find what freed room does not tell of: a preemption that has become possible, or a claim to move.

        A long line takes minutes, so its front has a sweep of its own.
        """
        return [self._sweep(_FRONT, _FRONT_PAUSE), self._sweep(None, _WHOLE_PAUSE)]

    async def _sweep(self, most: int | None, pause: float) -> NoReturn:
        version, swept_at = -1, 0.0
        while True:
            spent, now = 0.0, time.monotonic()
            if version != self._sharing.version or now - swept_at > _IDLE_SWEEP_SECONDS:
                version, swept_at = self._sharing.version, now
                self._asked_at = {key: at for key, at in self._asked_at.items() if now - at < _ASK_AGAIN_SECONDS}
                began = time.thread_time()
                for waiter in itertools.islice(self._offers().of_time(lambda key: key not in self._asked_at), most):
                    spent += time.thread_time() - began
                    if waiter:
                        self._asked_at[waiter.key] = time.monotonic()
                        self._queue.add(waiter.key)
                    if spent > _STRETCH_SECONDS:
                        await asyncio.sleep(spent * _SWEEP_PAUSE_PER_CPU_SECOND)
                        spent = 0.0
                    began = time.thread_time()
                spent += time.thread_time() - began
            await asyncio.sleep(pause + spent * _SWEEP_PAUSE_PER_CPU_SECOND)

    def _offers(self, passed_over: Collection[tuple[str, int]] = ()) -> Offers:
        def waits_for_room(key: Key) -> bool:
            wait = self._waiting.get(key)
            return wait is not None and wait.is_in_line and not self._queue.is_handling(key)

        return Offers(self._decider, self._sharing, waits_for_room, passed_over)

    async def _hand_out(self, offers: Iterator[Waiter | None], began: float) -> bool:
        """False if it broke off, because something has changed that may put another binding first."""
        stretch, worth_keeping = began, None
        for waiter in offers:
            now = time.monotonic()
            # Starting again costs as much as getting to the first offer did, so it is not done at every change.
            worth_keeping = worth_keeping or began + 4 * (now - began)
            if waiter is None:
                if now - stretch > _STRETCH_SECONDS:
                    await asyncio.sleep(0)
                    stretch = time.monotonic()
                continue
            if self._has_room and self._restarts < _MOST_RESTARTS:
                self._restarts += 1
                return False
            self._restarts, was_due = 0, waiter.key in self.due
            had_claim = waiter.key in self._sharing.claims.keys
            await self._give_turn(waiter.key)
            is_as_before = self._sharing.line.get(waiter.key) and had_claim == (waiter.key in self._sharing.claims.keys)
            if is_as_before and not was_due:
                self._in_vain[waiter.key.namespace, waiter.shape] = time.monotonic()
            elif self._changed.is_set() and time.monotonic() > worth_keeping:
                return False
        return True

    async def _give_turn(self, key: Key) -> None:
        if self._queue.is_handling(key):
            self.due.pop(key, None)
            self._queue.add(key)  # It comes back here when its pass ends.
            return
        self._in_turn = key
        self.due.pop(key, None)
        self._begun.clear()
        self._decided.clear()
        self._queue.add(key)
        await self._begun.wait()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_TURN):
                await self._decided.wait()
        if self._in_turn == key:
            self._in_turn = None
            self._overdue.add(key)

    def _go_on_if_placed(self, key: Key) -> None:
        if self._sharing.line.get(key) is None:
            self.room_freed()
