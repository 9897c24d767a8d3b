"""Which waiting binding should be decided next, when room has come free or time has passed.

Deciding them all would take seconds. So bindings that are alike are tried once, and only after cheaper checks.
"""

import math
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from typing import NamedTuple, Protocol

from moorage.admission import entitlements
from moorage.admission.admission import Admission
from moorage.admission.pending import QueueKey, Waiter
from moorage.admission.trials import Contend
from moorage.api.binding import Binding, Key
from moorage.clock import Work
from moorage.framework.failures import Failure
from moorage.state import census

# So many that cannot fit are tried all the same, since a plugin may hold the room for one of them.
_MOST_HOPEFUL = 8


class Tried(NamedTuple):
    is_placed: bool
    """If only in part."""
    changes_claim: bool
    failure: Failure | None


class Trial(Protocol):
    """Decisions that write nothing."""

    def serves(self, binding: Binding) -> bool: ...

    def tried(self, binding: Binding, contend: Contend) -> Tried | None:
        """None if it would have to wait, as for an estimator."""


class Offers:
    """One pass over the pending queue, in order. Decide each binding that it names before asking for the next."""

    def __init__(
        self,
        admission: Admission,
        trial: Trial,
        work: Work,
        waits_for_room: Callable[[Key], bool],
        passed_over: Collection[tuple[str, int]] = (),
    ) -> None:
        """`passed_over` has the namespaces and shapes of bindings that are not to be tried."""
        self._admission, self._trial, self._work, self._waits_for_room = admission, trial, work, waits_for_room
        self._no_room: set[int] = set()
        self._refused: set[tuple[str, int]] = set()
        self._passed_over = passed_over
        self._hopeful = _MOST_HOPEFUL
        self._free: dict[tuple[str, bool], int] = {}

    def of_due(self, due: Container[Key], among: Iterable[QueueKey]) -> Iterator[Waiter]:
        """Those that need a pass anyway."""
        return self._admission.pending.in_order(self._admission.rank, lambda waiter: waiter.key in due, among)

    def of_room(self, due: Container[Key]) -> Iterator[Waiter | None]:
        """Those that freed room can help, with the due ones in their places. None marks a trial that failed."""
        no_room, claims = self._no_room, self._admission.claims.keys

        def is_wanted(waiter: Waiter) -> bool:
            key, self._work.done = waiter.key, self._work.done + 1
            return key in due or ((waiter.shape not in no_room or key in claims) and self._may_be_helped(waiter))

        for waiter in self._admission.pending.in_order(self._admission.rank, is_wanted):
            if waiter.key in due or self._would_change(waiter, "no" if waiter.key in claims else "hold"):
                yield waiter
                self._free.clear()
                self._note_if_unchanged(waiter)
            else:
                yield None

    def of_preemptions(self, may_ask: Callable[[Key], bool]) -> Iterator[Waiter | None]:
        """As `of_time`, but only for those with a claim, and those whom priorities, guarantees or shares may help."""
        admission, lowest = self._admission, min(self._admission.usage.priorities, default=math.inf)

        def may_preempt(waiter: Waiter) -> bool:
            is_entitled = waiter.priority > lowest or waiter.queue.is_fair or waiter.key in admission.claims.keys
            return is_entitled or admission.ranks.may_be_owed(waiter)

        return self.of_time(may_ask, may_preempt)

    def of_time(
        self, may_ask: Callable[[Key], bool], counts: Callable[[Waiter], bool] = lambda _waiter: True
    ) -> Iterator[Waiter | None]:
        """Those for whom anything would now be different, preemptions included.

        A binding that needs an estimator's answer is named only if it `may_ask`.
        """
        claims = self._admission.claims.keys

        def is_wanted(waiter: Waiter) -> bool:
            self._work.done += 1
            is_tried = (waiter.key.namespace, waiter.shape) in self._refused and waiter.key not in claims
            return not is_tried and self._waits_for_room(waiter.key) and counts(waiter)

        for waiter in self._admission.pending.in_order(self._admission.rank, is_wanted):
            yield waiter if self._would_change(waiter, "evict", asks=may_ask(waiter.key)) else None
            self._note_if_unchanged(waiter)

    def _note_if_unchanged(self, waiter: Waiter) -> None:
        if self._admission.pending.get(waiter.key) and waiter.key not in self._admission.claims.keys:
            self._refused.add((waiter.key.namespace, waiter.shape))

    def _may_be_helped(self, waiter: Waiter) -> bool:
        admission, queue = self._admission, waiter.queue
        is_claimant = waiter.key in admission.claims.keys
        if not self._could_fit(waiter) and (is_claimant or self._hopeful <= 0 or self._has_nothing_to_hold(waiter)):
            if not is_claimant:
                self._no_room.add(waiter.shape)
            return False
        alike = waiter.key.namespace, waiter.shape
        if alike in self._passed_over or (not is_claimant and alike in self._refused):
            return False
        is_limited = queue.is_limited and not waiter.is_failing_over
        if is_limited and entitlements.is_over_a_limit(queue, admission.ranks.use_of(waiter), waiter.charge):
            return False
        if queue.is_strict and admission.line.awaited(waiter) is None:
            self._refused.add(alike)
            return False
        return self._waits_for_room(waiter.key)

    def _could_fit(self, waiter: Waiter) -> bool:
        """By the summaries, and as if it could pass every claim."""
        if waiter.minds_capacity:
            for name, amount in waiter.need.items():
                key = name, waiter.is_for_one_cluster
                if key not in self._free:
                    self._free[key] = self._free_now(*key)
                if amount > self._free[key]:
                    return False
        return True

    def _has_nothing_to_hold(self, waiter: Waiter) -> bool:
        return any(self._free.get((name, waiter.is_for_one_cluster)) == 0 for name in waiter.need)

    def _free_now(self, resource: str, in_one_cluster: bool) -> int:
        fleet = self._admission.state.clusters.current()
        left = dict(zip(fleet.names, fleet.capacity.left(resource).tolist(), strict=True))
        for name in {name for each in self._admission.claims for name in each.by_cluster}:
            if cluster := fleet.get(name):
                left[name] = max(
                    0, cluster.summary.left(resource) - self._admission.state.ledger.taken(name).get(resource, 0)
                )
        for cluster in fleet if fleet.pools else ():
            left[cluster.name] += census.obtainable(cluster).get(resource, 0)
        return max(left.values(), default=0) if in_one_cluster else sum(left.values())

    def _would_change(self, waiter: Waiter, contend: Contend, *, asks: bool = True) -> bool:
        binding = self._admission.stored(waiter.key)
        self._hopeful -= contend == "hold" and not self._could_fit(waiter)
        if (tried := self._trial.tried(binding, contend)) is None:
            return asks
        failure = tried.failure
        if failure is None or tried.is_placed or tried.changes_claim:
            return True
        if contend == "evict":
            return not failure.is_told_by(binding.scheduled)
        if contend == "hold":
            self._refused.add((waiter.key.namespace, waiter.shape))
            if failure.shortage:
                self._no_room.add(waiter.shape)
        return False
