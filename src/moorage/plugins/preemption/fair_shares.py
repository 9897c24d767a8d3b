"""When one queue may preempt another to even out what they borrow.

Both rules leave the victim unable to strike back by the same rule, which is why this does not loop. So that both sides
measure alike, only workloads of one sort compete: those with the same device, or those with none.
"""

from collections.abc import Iterable, Mapping

from moorage import Binding, Queue, Queues, Victim

_ROUNDING = 1e-12


class FairShares:
    def __init__(self, queues: Queues, preemptor: Binding) -> None:
        self._queues, self._charge = queues, queues.charge(preemptor)
        self._measure = _measure(self._charge)
        self._own: dict[str, tuple[float, float]] = {}

    def allows(self, own: Queue, other: Queue, victim: Victim, taken: Mapping[str, int], *, straddles: bool) -> bool:
        """`own` and `other` are siblings, or at the top. `taken` has gone from `other` already."""
        if _measure(victim.amounts) != self._measure:
            return False
        if own.name not in self._own:
            self._own[own.name] = self._share(own, {}), self._share(own, self._charge)
        (before, after), theirs = self._own[own.name], self._share(other, {})
        if theirs <= before + _ROUNDING:
            return False
        gone = {name: -taken.get(name, 0) - amount for name, amount in victim.total.items()}
        if after <= self._share(other, {name: -n for name, n in taken.items()} | gone) + _ROUNDING:
            return True
        # A Job of 12 of 12 GPUs makes way for one of 2, which stays within its half of what the two borrow together.
        even = (before * own.weight + theirs * other.weight) / (own.weight + other.weight) + _ROUNDING
        return straddles and after <= even < self._share(other, {name: -n for name, n in taken.items()})

    def _share(self, queue: Queue, more: Mapping[str, int]) -> float:
        return self._queues.share(queue, more, self._measure)


def _measure(names: Iterable[str]) -> tuple[str, ...]:
    device = min((name for name in names if "/" in name), default="")
    return (device,) if device else ("cpu", "memory")
