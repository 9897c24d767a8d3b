"""The order among the first bindings of all queues. Lower goes first."""

from collections.abc import Callable
from typing import Any, NamedTuple

from moorage.admission import entitlements
from moorage.admission.past import Past
from moorage.admission.pending import QueueKey, Waiter
from moorage.admission.shares import Shares
from moorage.state.usage import Usage

_STEPS = 200


class _Known(NamedTuple):
    use: object
    totals: object
    """The use at the top of its tree, and the fleet's totals. Each is replaced when it changes."""
    until: float
    turn: tuple[float, ...]
    tiers: dict[object, int]
    """By charge."""


class Ranks:
    def __init__(self, usage: Usage, shares: Shares, past: Past, now: Callable[[], float]) -> None:
        self._usage, self._shares, self._past, self._now = usage, shares, past, now
        self._known: dict[QueueKey, _Known] = {}

    def use_of(self, waiter: Waiter) -> entitlements.UseOf:
        return lambda queue: self._usage.of_queue((waiter.queue_key[0], queue.name))

    def tier(self, waiter: Waiter) -> int:
        if waiter.is_failing_over:
            return entitlements.OWN
        return entitlements.tier(waiter.queue, self.use_of(waiter), waiter.charge)

    def may_be_owed(self, waiter: Waiter) -> bool:
        """Whether some guarantee on its path is not used up."""
        use_of = self.use_of(waiter)
        return any(
            use_of(each).get(name, 0) + waiter.charge.get(name, 0) <= amount
            for each in waiter.queue.path
            for name, amount in each.guaranteed.items()
        )

    def of(self, waiter: Waiter, has_claim: bool) -> tuple[Any, ...]:
        """A binding with a claim goes first among its equals: placing it anywhere frees the room that is held."""
        known, use, totals = self._known.get(waiter.queue_key), self._usage.of_queue(waiter.top), self._shares.totals()
        if not (known and known.use is use and known.totals is totals) or (known.until and self._now() >= known.until):
            step = waiter.queue.half_life / _STEPS
            until = step and (self._now() // step + 1) * step
            known = self._known[waiter.queue_key] = _Known(use, totals, until, self._turn(waiter), {})
        if (tier := known.tiers.get(alike := (waiter.is_failing_over, *waiter.charge.items()))) is None:
            tier = known.tiers[alike] = self.tier(waiter)
        turn = () if has_claim else known.turn
        return not waiter.is_failing_over, tier, -waiter.priority, not has_claim, turn, waiter.order[-2:]

    def _turn(self, waiter: Waiter) -> tuple[float, ...]:
        turn: list[float] = []
        for each in reversed(waiter.queue.path):
            key = waiter.queue_key[0], each.name
            if each.half_life:
                # Looking a little ahead, so that two with almost the same past take turns. The queues of one
                # department must find the same figure for it, so the time is rounded.
                step = each.half_life / _STEPS
                average = self._past.average(key, each, (self._now() // step + 2) * step)
                turn.append(self._shares.dominant(average) / each.weight)
            turn.append(self._shares.of(key, each))
        while turn and not turn[-1]:
            turn.pop()  # Or the depth of a queue would break a tie that age should.
        return tuple(turn)
