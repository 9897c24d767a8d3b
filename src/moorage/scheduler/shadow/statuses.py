"""The fleet as it was a moment before or after a decision.

We decide when the other scheduler's write arrives, which is some time after it decided. Meanwhile a cluster's status
may have changed, or a member may have reported a workload and so ended its assumption. Clusters come by a watch of
their own, so the other may also have had a status that we have yet to get. Either can settle a tie otherwise.
"""

import asyncio
import collections
import itertools
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from moorage.api.binding import Key
from moorage.api.cluster import Cluster
from moorage.clock import Clock
from moorage.decision.decider import Decider
from moorage.state.ledger import Entry

EARLIER_SECONDS, LATER_SECONDS = 5.0, 2.0
_MOST_TRIED = 256

_Step = Callable[[Decider], None]


class _Change(NamedTuple):
    at: float
    undo: _Step
    redo: _Step | None = None


class RecentStatuses:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._changes = collections.deque[_Change]()

    def cluster_changed(self, old: Cluster | None, new: Cluster | None) -> None:
        if old and new and old != new:
            self._note(lambda then: then.clusters.put(old), lambda then: then.clusters.put(new))

    def workload_reported(self, key: Key, assumed: Entry) -> None:
        """It comes in one watch with the other's write, so the other cannot have seen a later one."""
        self._note(lambda then: then.ledger.restore(key, assumed))

    async def around(self, decider: Decider, moment: float) -> AsyncIterator[Decider]:
        """Snapshots of a decider that shows the fleet at `moment`: one change at a time back, and then forward."""
        steps = [each.undo for each in reversed(self._changes) if moment - EARLIER_SECONDS <= each.at <= moment]
        for goes_forward in (False, True):
            if goes_forward:
                await asyncio.sleep(moment + LATER_SECONDS - self._clock.monotonic())
                steps = [each.redo for each in self._changes if each.at > moment and each.redo]
            supposed = decider.snapshot()
            for step in itertools.islice(steps, _MOST_TRIED):
                step(supposed)
                yield supposed
                await asyncio.sleep(0)

    def _note(self, undo: _Step, redo: _Step | None = None) -> None:
        now = self._clock.monotonic()
        while self._changes and self._changes[0].at < now - EARLIER_SECONDS - LATER_SECONDS:
            self._changes.popleft()
        self._changes.append(_Change(now, undo, redo))
