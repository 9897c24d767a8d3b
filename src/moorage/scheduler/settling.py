"""`--settle-window`: an edited binding waits for further edits, so that they make one decision."""

import asyncio
from collections.abc import Callable, Mapping
from typing import NamedTuple

from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster

# Edits that never pause are decided after this many windows.
_MOST_WINDOWS = 3


class _Wait(NamedTuple):
    latest: float
    timer: asyncio.TimerHandle


class Settling:
    def __init__(self, window: float, clusters: Mapping[str, Cluster], wake: Callable[[Key], None]) -> None:
        self._window, self._clusters, self._wake = window, clusters, wake
        self._waits: dict[Key, _Wait] = {}

    def binding_changed(self, old: Binding | None, new: Binding | None) -> None:
        if not (self._window and old and new):
            return
        if _has_lost_replicas(old, new):
            self._end(new.key)
        elif _as_edited(old) != _as_edited(new):
            loop, earlier = asyncio.get_running_loop(), self._waits.get(new.key)
            if earlier:
                earlier.timer.cancel()
            latest = earlier.latest if earlier else loop.time() + _MOST_WINDOWS * self._window
            due = min(latest, loop.time() + self._window)
            self._waits[new.key] = _Wait(latest, loop.call_at(due, self._end, new.key))

    def holds(self, binding: Binding) -> bool:
        """It is woken when its window ends. One that is being evicted, or whose cluster is leaving, does not wait."""
        if binding.key not in self._waits or binding.evicting:
            return False
        return not any(name not in self._clusters or self._clusters[name].terminating for name in binding.targets)

    def _end(self, key: Key) -> None:
        if wait := self._waits.pop(key, None):
            wait.timer.cancel()
            self._wake(key)


def _as_edited(binding: Binding) -> object:
    """What the detector copies from a workload and its policy."""
    suspension = binding.dispatch_suspended, binding.dispatch_suspended_on
    return binding.replicas, binding.requirements, binding.components, binding.verbatim.placement, suspension


def _has_lost_replicas(old: Binding, new: Binding) -> bool:
    """Not every eviction leaves a task. A write of the scheduler's own leaves none missing."""
    before, after = sum(old.targets.values()), sum(new.targets.values())
    if not new.is_counted:
        return len(new.targets) < len(old.targets)
    return after < before and after < new.replicas
