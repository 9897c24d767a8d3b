"""Where application failover has evicted each workload from, so that no move takes it straight back."""

from typing import NamedTuple

from moorage.api.binding import Binding, Key
from moorage.clock import Clock

_AVOID_SECONDS = 3600.0
_MOST_DOUBLINGS = 5


class _Failures(NamedTuple):
    times: int
    last: float


class Failovers:
    """The eviction task that tells of one ends within minutes, so a standby has to listen too."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._failures: dict[Key, dict[str, _Failures]] = {}

    def binding_changed(self, old: Binding | None, new: Binding | None) -> None:
        if new is None:
            if old:
                self._failures.pop(old.key, None)
            return
        for cluster in new.failed_in:
            if old is None or cluster not in old.failed_in:
                earlier = self._failures.setdefault(new.key, {}).get(cluster, _Failures(0, 0))
                self._failures[new.key][cluster] = _Failures(earlier.times + 1, self._clock.now())

    def to_avoid(self, binding: Binding) -> set[str]:
        """For an hour, and twice as long after each further failure there."""
        return {
            cluster
            for cluster, (times, last) in self._failures.get(binding.key, {}).items()
            if self._clock.now() - last < _AVOID_SECONDS * 2 ** min(times - 1, _MOST_DOUBLINGS)
        }
