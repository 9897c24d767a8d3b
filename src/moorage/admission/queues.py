"""The figures of one profile's queues, as plugins read them through `Handle.queues`."""

import functools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from moorage.admission import entitlements
from moorage.admission.charges import Charges
from moorage.admission.claims import Claims
from moorage.admission.lending import Lending
from moorage.admission.line import Line
from moorage.admission.pending import PendingQueue, Waiter
from moorage.admission.shares import Shares
from moorage.admission.sizes import Sizes
from moorage.api import sharing as records
from moorage.api.binding import Binding, Key
from moorage.api.resources import demand, plus
from moorage.framework.recounting import Doubt
from moorage.framework.sharing import Amounts, Excess, Owed, Queue
from moorage.state.arrays import Mask
from moorage.state.state import State


class Source(Protocol):
    """The `Admission`."""

    state: State
    pending: PendingQueue
    claims: Claims
    line: Line
    shares: Shares
    charges: Charges
    sizes: Sizes
    skips_delays: bool

    def now(self) -> float: ...

    def queue_of(self, scheduler_name: str, namespace: str) -> Queue: ...

    def lending(self, scheduler_name: str) -> Lending: ...

    def uncounted(self, binding: Binding) -> str: ...

    def uncounted_pods(self, binding: Binding) -> Doubt | None: ...

    def as_counted(self, binding: Binding) -> Binding: ...

    def stored(self, key: Key) -> Binding: ...

    def rank(self, waiter: Waiter) -> tuple[Any, ...]: ...

    def promised(self, key: tuple[str, str | None], claimant: Binding) -> Amounts: ...


class ProfileQueues:
    def __init__(self, admission: Source, scheduler_name: str) -> None:
        self._admission, self._name = admission, scheduler_name

    def of(self, namespace: str) -> Queue:
        return self._admission.queue_of(self._name, namespace)

    def use(self, queue: Queue) -> Amounts:
        return self._admission.state.usage.of_queue((self._name, queue.name))

    def share(self, queue: Queue, more: Amounts | None = None, of: Collection[str] = ()) -> float:
        if more or of:
            return self._admission.shares.borrowed(queue, plus(self.use(queue), more or {}), of)
        return self._admission.shares.of((self._name, queue.name), queue)

    def claimed(self, queue: Queue, but: Binding) -> Amounts:
        return self._admission.claims.of_preemptors((self._name, queue.name), lambda each: each.key != but.key)

    def is_preempted(self, binding: Binding) -> bool:
        return bool(records.preempted_by(binding))

    def need(self, binding: Binding) -> Amounts:
        binding = self._admission.as_counted(binding)
        return (
            demand(binding.pods(records.lacking(binding) or None)) if self._admission.pending.get(binding.key) else {}
        )

    def charge(self, binding: Binding, cluster: str = "") -> Amounts:
        if not (need := self.need(binding)):
            return need
        binding = self._admission.as_counted(binding)
        return plus(need, self._admission.charges.of_more(binding, records.lacking(binding), [cluster]))

    def uncounted(self, binding: Binding) -> str:
        return self._admission.uncounted(binding)

    def uncounted_pods(self, binding: Binding, resources: Collection[str]) -> str:
        doubt = self._admission.uncounted_pods(binding)
        return doubt.why if doubt and (doubt.about is None or any(each in resources for each in doubt.about)) else ""

    def is_guaranteed(self, binding: Binding, cluster: str = "") -> bool:
        return self.owed(binding, cluster) is not None

    def owed(self, binding: Binding, cluster: str = "", short: Collection[str] = ()) -> Owed | None:
        use_of = functools.partial(self._use_before, binding)
        return entitlements.owed(self.of(binding.namespace), use_of, self.charge(binding, cluster), short)

    def excess(self, binding: Binding, targets: Mapping[str, int] | None = None) -> Amounts:
        greatest: dict[str, int] = {}
        for each in self.excesses(binding, targets):
            greatest |= {name: max(amount, greatest.get(name, 0)) for name, amount in each.amounts.items()}
        return greatest

    def excesses(self, binding: Binding, targets: Mapping[str, int] | None = None) -> Sequence[Excess]:
        admission, queue = self._admission, self.of(binding.namespace)
        lending = admission.lending(self._name)
        if not (lending or queue.is_limited):
            return ()
        binding = admission.as_counted(binding)
        if records.only_fails_over(binding, targets) and not admission.sizes.growth(binding, queue):
            return ()
        more = self.charge(binding) if targets is None else self._added(binding, targets)
        use_of = functools.partial(self._use_before, binding)
        found = list(entitlements.over_limits(queue, use_of, more))
        promised = admission.promised((self._name, None), binding) if lending else {}
        if lending and (shortfall := lending.shortfall(queue, use_of, more, admission.state, promised)):
            found.append(Excess(None, shortfall))
        return found

    def ahead_of(self, binding: Binding, under: Queue | None = None) -> Binding | None:
        admission = self._admission
        if (waiter := admission.pending.get(binding.key)) is None:
            return None
        if under is None or under.name == waiter.queue.name:
            first = next(admission.line.earlier(waiter), None)
        else:
            first = admission.line.first_under(waiter, under, admission.rank)
        return admission.stored(first.key) if first else None

    def awaited(self, binding: Binding) -> Mask | None:
        if (waiter := self._admission.pending.get(binding.key)) is None:
            return np.zeros(len(self._admission.state.clusters.current()), bool)
        return self._admission.line.awaited(waiter)

    def waited(self, binding: Binding) -> float:
        # A timestamp is cut to whole seconds.
        return math.inf if self._admission.skips_delays else max(0.0, records.waited(binding, self.now()) - 1)

    def now(self) -> float:
        return self._admission.now()

    def _added(self, binding: Binding, targets: Mapping[str, int]) -> Amounts:
        held = self._admission.state.usage.get(binding.key)
        more = plus({}, held.total if held else {}, -1)
        for name, replicas in targets.items():
            more = plus(more, demand(binding.pods(replicas)))
            more = plus(more, self._admission.charges.of_target(binding, name, replicas))
        return more

    def _use_before(self, binding: Binding, queue: Queue) -> Amounts:
        return plus(self.use(queue), self._admission.promised((self._name, queue.name), binding))
