"""The one place where a binding waits between its passes. It leaves by any of three ways.

    a timer      its backoff, or a moment at which a decision would differ although nothing has changed
    freed room   only after checks that ask no estimator and write nothing, since thousands may fit nowhere
    its turn     with queues or preemption, room is offered in their order; see `moorage.admission.turns`

A change to a binding or a cluster queues it at once, and needs none of these.
"""

import asyncio
import dataclasses
from collections.abc import Callable, Collection, Coroutine, KeysView
from typing import NamedTuple, NoReturn, Protocol

from moorage.admission import retries
from moorage.admission.admission import Admission
from moorage.admission.offers import Trial
from moorage.admission.turns import Ready, Turns
from moorage.api.binding import Binding, Key
from moorage.clock import Work
from moorage.framework.outcomes import Unschedulable
from moorage.state.state import State

_SHORTEST_TIMER = 0.1
# After offering freed room, pause long enough that this, and deciding those that were woken, takes little of a core.
_LEAST_PAUSE, _PAUSE_PER_WORK, _PAUSE_PER_BINDING, _LONGEST_PAUSE = 0.1, 10, 0.005, 30.0
_WORK_FOR_A_CHECK = 10


class Wait(NamedTuple):
    generation: int
    reason: str = ""
    """Empty while its first decision is under way."""
    wants_room: bool = True
    was_refused: bool = False
    """Its decision succeeded, and a hook around the write refused it."""
    takes_turns: bool = False
    """It gets room only in its turn."""


class Outlook(Trial, Protocol):
    def with_room_in(self, clusters: Collection[str]) -> Callable[[Binding, Wait], bool]:
        """A check of whether more room in these clusters could help a binding."""


@dataclasses.dataclass(slots=True)
class _Timers:
    cause: tuple[int, str] | None = None
    """The generation and the reason of its failures in a row."""
    failures: int = 0
    retry: asyncio.TimerHandle | None = None
    look: asyncio.TimerHandle | None = None


class Waiting:
    def __init__(
        self,
        state: State,
        admission: Admission | None,
        *,
        ready: Ready,
        policy: retries.Policy,
        outlook: Outlook,
        work: Work,
    ) -> None:
        self._state, self._ready, self._policy, self._outlook, self._work = state, ready, policy, outlook, work
        self._waits: dict[Key, Wait] = {}
        self._timers: dict[Key, _Timers] = {}
        self._turns = Turns(admission, ready, outlook, work, self._takes_turns) if admission else None
        self._roomier: dict[str, bool] = {}
        """The clusters with more room, and whether any of it is more than a placement that was taken back."""
        self._has_room = asyncio.Event()
        self.on_room_wake: Callable[[], None] = lambda: None

    @property
    def keys(self) -> KeysView[Key]:
        """Those whose last decision failed, or is under way."""
        return self._waits.keys()

    def get(self, key: Key) -> Wait | None:
        return self._waits.get(key)

    def is_retry(self, binding: Binding) -> bool:
        """Whether it has failed as it is now, so that new work and evictions should go ahead of it."""
        wait = self._waits.get(binding.key)
        has_failed = wait is not None and bool(wait.reason) and wait.generation == binding.generation
        return has_failed and not (self._turns and self._turns.has_turn(binding.key))

    def holds(self, key: Key) -> bool:
        """Whether a binding that is being queued has to wait here for its turn."""
        return self._turns is not None and self._turns.holds(key)

    def due(self) -> Collection[Key]:
        """Those that wait only for their turn."""
        return self._turns.due if self._turns else ()

    def failed(self) -> set[Key]:
        return {key for key, wait in self._waits.items() if wait.reason}

    def backing_off(self) -> set[Key]:
        return {key for key, timers in self._timers.items() if timers.failures}

    def begin(self) -> list[Coroutine[None, None, NoReturn]]:
        """For a new leader. Returns the tasks to run."""
        for binding in self._state.bindings.stored.values():
            if binding.scheduled and not binding.is_scheduled and self._outlook.serves(binding):
                self._waits[binding.key] = Wait(binding.generation, binding.scheduled.reason)
        self._state.ledger.on_release = self.room_freed
        self._state.ledger.on_revision = lambda cluster: self.room_freed(cluster, is_lasting=False)
        return [self._offer_room(), *(self._turns.begin() if self._turns else ())]

    def room_freed(self, cluster: str, *, is_lasting: bool = True) -> None:
        if self._waits:
            self._roomier[cluster] = is_lasting or self._roomier.get(cluster, False)
            self._has_room.set()
            if self._turns:
                self._turns.room_freed()

    def pass_begun(self, binding: Binding) -> None:
        """It waits from now on, so that a change of the clusters while a plugin is being asked is not lost."""
        self._waits.setdefault(binding.key, Wait(binding.generation))

    def turn_begun(self, key: Key) -> None:
        if self._turns:
            self._turns.begun(key)

    def turn_ended(self, key: Key) -> None:
        """It has been decided, and has taken its room. The next need not wait for its writes."""
        if self._turns:
            self._turns.ended(key)

    def decided(self, key: Key, wait: Wait | None) -> None:
        if wait and key in self._waits:
            self._waits[key] = wait
        else:
            self._waits.pop(key, None)

    def pass_ended(self, key: Key, generation: int, *, retry: str, look_in: float | None) -> bool:
        """Set its timers. `retry` is the reason of a failure that may pass. Returns whether a backoff has begun."""
        timers, wait = self._timers.pop(key, None) or _Timers(), self._waits.get(key)
        if wait and wait.takes_turns and retry == wait.reason:
            # It is offered room as that comes. The timer is for what was overlooked.
            longest = self._state.clock.pause(retries.LONGEST_WAIT_FOR_ROOM, 1200)
            retry, look_in = "", longest if look_in is None else min(look_in, longest)
        _cancel(timers.look)
        if not retry or timers.cause != (generation, retry):
            _cancel(timers.retry)
            timers = _Timers((generation, retry))
        loop, backs_off = asyncio.get_running_loop(), bool(retry) and timers.retry is None
        if backs_off:
            timers.failures += 1
            now, for_room = self._state.clock.monotonic(), retry == Unschedulable.reason
            delay = self._policy.delay(timers.failures, for_room=for_room, now=now)
            timers.retry = loop.call_later(delay, self._retry, key, timers)
        if look_in is not None:
            timers.look = loop.call_later(max(_SHORTEST_TIMER, look_in), self._ready.add, key)
        if retry or look_in is not None:
            self._timers[key] = timers
        return backs_off

    def forget(self, key: Key) -> None:
        self._waits.pop(key, None)
        if timers := self._timers.pop(key, None):
            _cancel(timers.retry)
            _cancel(timers.look)

    def _retry(self, key: Key, timers: _Timers) -> None:
        timers.retry = None
        self._ready.add(key)

    def _takes_turns(self, key: Key) -> bool:
        wait = self._waits.get(key)
        return wait is not None and wait.takes_turns and not self._ready.is_handling(key)

    async def _offer_room(self) -> NoReturn:
        """To those that take no turns."""
        while True:
            await self._has_room.wait()
            self._has_room.clear()
            freed, self._roomier = self._roomier, {}
            began, could_help, woken = self._work.done, self._outlook.with_room_in(freed), 0
            # One that is refused gives its room back, which must not wake it, or others like it, again and again.
            is_lasting = any(freed.values())
            keys = [
                key for key, wait in self._waits.items() if wait.wants_room and (is_lasting or not wait.was_refused)
            ]
            async for key in self._state.clock.in_stretches(keys):
                self._work.done += _WORK_FOR_A_CHECK
                if (wait := self._waits.get(key)) and key not in self._ready:
                    # The result of a pass that is under way is not known yet.
                    wait = wait._replace(reason="") if self._ready.is_handling(key) else wait
                    if could_help(self._state.bindings.stored[key], wait):
                        self._ready.add(key)
                        self.on_room_wake()
                        woken += 1
            pause = self._work.seconds_since(began) * _PAUSE_PER_WORK + woken * _PAUSE_PER_BINDING
            await asyncio.sleep(min(_LEAST_PAUSE + pause, _LONGEST_PAUSE))


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
