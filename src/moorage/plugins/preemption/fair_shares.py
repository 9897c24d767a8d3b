"""When one queue may preempt another to even out what they borrow.

So that both sides measure alike, only workloads of one sort compete: those with the same device, or those with none.

These rules stop two queues from taking turns. With three, and priorities inside each, they alone would still loop. So a
binding that has been preempted never preempts for its share, and each submission causes one such preemption at most.
"""

from collections.abc import Iterable, Mapping

from moorage import Binding, Queue, Queues, Victim

_ROUNDING = 1e-12


class FairShares:
    def __init__(self, queues: Queues, preemptor: Binding) -> None:
        self._queues, self._charge = queues, queues.charge(preemptor)
        self._measure, self._has_been_a_victim = _measure(self._charge), queues.is_preempted(preemptor)
        self._preemptor = preemptor
        self._claimed: dict[str, Mapping[str, int]] = {}
        self._own: dict[str, tuple[float, float]] = {}

    def allows(self, own: Queue, other: Queue, victim: Victim, taken: Mapping[str, int], *, straddles: bool) -> bool:
        """`own` and `other` are siblings, or at the top. `taken` has gone from `other` already."""
        if self._has_been_a_victim or _measure(victim.amounts) != self._measure:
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
        if queue.name not in self._claimed:
            self._claimed[queue.name] = self._queues.claimed(queue, self._preemptor)
        claimed = self._claimed[queue.name]
        return self._queues.share(
            queue, {it: more.get(it, 0) + claimed.get(it, 0) for it in (*more, *claimed)}, self._measure
        )


def _measure(names: Iterable[str]) -> tuple[str, ...]:
    device = min((name for name in names if "/" in name), default="")
    return (device,) if device else ("cpu", "memory")
