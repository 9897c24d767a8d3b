"""The room that is held for waiting bindings, and who outranks each claim.

The ledger counts every claim as taken. A binding that may pass some is decided on a snapshot without them.
"""

import collections
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from moorage.admission import backfill
from moorage.admission.entitlements import BORROWS
from moorage.admission.pending import Waiter
from moorage.api.binding import Binding, Key
from moorage.api.resources import AssumedWorkload, Component, Keeps, demand, plus
from moorage.api.sharing import Claim
from moorage.framework.sharing import Amounts
from moorage.state.state import State


class Claimed(NamedTuple):
    record: Claim
    waiter: Waiter
    by_cluster: Mapping[str, AssumedWorkload]


class Claims:
    def __init__(self, state: State, tier: Callable[[Waiter], int], base: "Claims | None" = None) -> None:
        """`tier` says which guarantee a binding is within, as in `entitlements`."""
        self._state, self._ledger, self._tier = state, state.ledger, tier
        self._claims: dict[Key, Claimed] = dict(base._claims) if base is not None else {}

    def __iter__(self) -> Iterator[Claimed]:
        return iter(self._claims.values())

    @property
    def keys(self) -> Collection[Key]:
        return self._claims.keys()

    def get(self, key: Key) -> Claimed | None:
        return self._claims.get(key)

    def put(self, binding: Binding, waiter: Waiter, record: Claim) -> None:
        held = {
            name: _held(binding.pods(n), binding.namespace, record, name) for name, n in record.replicas.items() if n
        }
        self._claims[binding.key] = Claimed(record, waiter, held)
        self._ledger.claim(binding.key, held)

    def remove(self, key: Key) -> None:
        if self._claims.pop(key, None):
            self._ledger.claim(key, {})

    def of_preemptors(self, key: tuple[str, str | None], counts: Callable[[Waiter], bool]) -> Amounts:
        """The charges of those under a queue, or under none in particular, that have evicted."""
        total: Amounts = {}
        for record, waiter, _ in self:
            is_under = waiter.queue_key[0] == key[0] and (key[1] is None or waiter.queue.is_under(key[1]))
            if record.victims and is_under and counts(waiter):
                total = plus(total, waiter.charge)
        return total

    def passed_by(self, waiter: Waiter) -> dict[Key, Mapping[str, AssumedWorkload]]:
        """The claims that do not hold against a binding, its own among them, each with the part that does."""
        own, passed = self._claims.get(waiter.key), dict[Key, Mapping[str, AssumedWorkload]]()
        for key, other in self._claims.items():
            is_passed = other is own or self.is_outranked(other.waiter, waiter, has_victims=bool(other.record.victims))
            if is_passed or self._is_gone_in_time(waiter, other):
                passed[key] = {}
            elif own and self._goes_before(own, other):
                passed[key] = {name: each for name, each in other.by_cluster.items() if name not in own.by_cluster}
        return passed

    def is_outranked(self, claimant: Waiter, other: Waiter, *, has_victims: bool) -> bool:
        """Once it has evicted, only a binding that could preempt the claimant itself may take its room."""
        is_higher = other.priority > claimant.priority
        if is_higher and other.queue_key == claimant.queue_key:
            return True
        if has_victims:
            return is_higher and not claimant.queue.is_fair and self._tier(claimant) == BORROWS
        return (self._tier(other), -other.priority) < (self._tier(claimant), -claimant.priority)

    def _is_gone_in_time(self, waiter: Waiter, claimed: Claimed) -> bool:
        if not (waiter.time_limit and claimed.record.is_gathering):
            return False
        complete_at = backfill.complete_at(claimed.by_cluster, self._state)
        return complete_at is not None and self._state.clock.now() + waiter.time_limit <= complete_at

    def _goes_before(self, own: Claimed, other: Claimed) -> bool:
        """Where two claims meet, one must be served first, or each would wait for the other."""
        if self.is_outranked(own.waiter, other.waiter, has_victims=bool(own.record.victims)):
            return False
        if other.record.victims and len(own.by_cluster) > 1:
            return False  # Its decision could use other clusters than it has claimed, and take the other's room.
        ours, theirs = ((not each.record.victims, each.record.since, each.waiter.order) for each in (own, other))
        return ours < theirs


def _held(pods: tuple[Component, ...], namespace: str, record: Claim, cluster: str) -> AssumedWorkload:
    surplus = collections.Counter[str]()
    for each in record.victims:
        surplus.update(each.amounts if each.cluster == cluster else {})
    surplus -= collections.Counter(demand(pods))
    return AssumedWorkload(namespace, pods, keeps=Keeps.FREED if record.victims else Keeps.GATHERED, surplus=surplus)
