"""The fleet as it was a moment before or after a decision.

Clusters and bindings come by separate watches, and a write takes time. So the other scheduler may have decided before a
cluster's status that we already have, or after one that we have yet to get. Among equal clusters that moves a replica.
"""

import asyncio
import collections
import itertools
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from moorage.api.cluster import Cluster
from moorage.decision.decider import Decider

EARLIER_SECONDS, LATER_SECONDS = 5.0, 2.0
_MOST_TRIED = 256


class _Change(NamedTuple):
    at: float
    old: Cluster
    new: Cluster


class RecentStatuses:
    def __init__(self) -> None:
        self._changes = collections.deque[_Change]()

    def cluster_changed(self, old: Cluster | None, new: Cluster | None) -> None:
        now = time.monotonic()
        while self._changes and self._changes[0].at < now - EARLIER_SECONDS - LATER_SECONDS:
            self._changes.popleft()
        if old and new and old != new:
            self._changes.append(_Change(now, old, new))

    async def around(self, decider: Decider, moment: float) -> AsyncIterator[Decider]:
        """Overlays of a decider that shows the fleet at `moment`: one change at a time back, and then forward."""
        earlier = [each.old for each in reversed(self._changes) if moment - EARLIER_SECONDS <= each.at <= moment]
        for is_later in (False, True):
            if is_later:
                await asyncio.sleep(moment + LATER_SECONDS - time.monotonic())
            clusters = [each.new for each in self._changes if each.at > moment] if is_later else earlier
            overlay = decider.overlay()
            for cluster in itertools.islice(clusters, _MOST_TRIED):
                overlay.clusters.put(cluster)
                yield overlay
                await asyncio.sleep(0)
