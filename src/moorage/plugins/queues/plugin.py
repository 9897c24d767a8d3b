"""Queues of namespaces, with guarantees and limits."""

from collections.abc import Mapping

import numpy as np

from moorage import (
    SKIP,
    Binding,
    Bounds,
    Candidates,
    Cycle,
    Handle,
    Hold,
    Kinds,
    Namespaces,
    Plugin,
    Queue,
    Refusal,
    SchedulingError,
    Skip,
    Trials,
    Unschedulable,
    placing,
)
from moorage.plugins.queues import flavor_limits, tree
from moorage.plugins.queues.arguments import TenantQueuesArgs
from moorage.plugins.queues.gathering import Gathering

_AWAITED = "cluster(s) were awaited by an earlier binding of its Strict queue"
_UNCOUNTED = "cluster(s) would get pods that its queue's limit cannot count"


class TenantQueues(Plugin):
    """Shares capacity among queues by guarantee, limit and weight, and gathers room for large workloads."""

    last_resort = True

    def __init__(self, args: TenantQueuesArgs, handle: Handle) -> None:
        self._args, self._handle, self._exempt = args, handle, Kinds(*args.admit_uncounted)
        flavors = {each.name: each.as_flavor() for each in args.flavors}
        unlisted = Queue(
            tree.DEFAULT,
            flavors=tuple(flavors.values()),
            is_fair=args.reclaim == "FairShare",
            half_life=args.usage_half_life or 0,
        )
        self._queues = queues = tree.build(args.queues, unlisted, flavors)
        leaves = queues | {name: queues[tree.own(name)] for name in queues if tree.own(name) in queues}
        self._named = {namespace: leaves[each.name] for each in args.queues for namespace in each.namespaces}
        self._matched = [(Namespaces([name]), queue) for name, queue in self._named.items() if {"*", "?"} & set(name)]
        self._default = leaves.get(tree.DEFAULT, unlisted)
        self._lends_all = not any(each.lending_limit for each in queues.values())

    def queue_of(self, namespace: str) -> Queue:
        matching = (queue for namespaces, queue in self._matched if namespace in namespaces)
        return self._named.get(namespace) or next(matching, self._default)

    def list_queues(self) -> list[Queue]:
        return list(self._queues.values())

    def pre_filter(self, cycle: Cycle) -> None:
        queues, binding = self._handle.queues(), cycle.binding
        queue = queues.of(binding.namespace)
        for each in queue.path if cycle.tracing and queue.name else ():
            cycle.note(_described(each, queues.use(each)))
        if binding.is_job and (by_cluster := cycle.placement.spread_by("cluster")) and by_cluster.max_groups == 1:
            cycle.pack_tightly()  # Small Jobs fill the gaps, which leaves whole room for large ones.
        if binding.evicted_replicas and not binding.is_job and queues.excess(binding):
            cycle.allow_partial()  # Growth that is over the limit must not keep lost replicas from being replaced.
        if queue.is_strict and (queues.awaited(binding) is None or self._shares_a_limit(queue, binding)):
            raise Unschedulable("The queue's order is Strict, and an earlier binding waits.")
        if _limits_devices(queue) and queues.need(binding) and (why := queues.uncounted(binding)):
            raise SchedulingError(f"Its queue limits devices, and it may take some that are not counted: {why}.")
        if not binding.targets and (why := self._uncounted(queue, binding)):
            raise SchedulingError(f"Its queue has a limit, and its pods cannot be counted: {why}.")

    def filter_fleet(self, cycle: Cycle) -> list[Bounds | Refusal]:
        queues = self._handle.queues()
        found: list[Bounds | Refusal | None] = [flavor_limits.of(cycle, queues) if self._args.flavors else None]
        if cycle.binding.targets and self._uncounted(queues.of(cycle.binding.namespace), cycle.binding):
            found.append(Refusal(~cycle.current, _UNCOUNTED))
        awaited = queues.awaited(cycle.binding) if queues.of(cycle.binding.namespace).is_strict else None
        if awaited is not None and awaited.any():
            found.append(Refusal(awaited & ~cycle.current, _AWAITED, for_lack_of_room=True))
            if placing.is_divided(cycle):
                found.append(Bounds(_AWAITED, most=np.where(awaited, cycle.held, cycle.most)))
        return [each for each in found if each is not None]

    def pre_score(self, cycle: Cycle) -> None:
        """After the filters, so that a preemption knows where the binding could go."""
        queues, binding = self._handle.queues(), cycle.binding
        self._require_quota(binding, None)
        for each in queues.of(binding.namespace).path:
            if each.limit and (first := queues.ahead_of(binding, each)) and self._holds_the_limit(each, first, binding):
                raise Unschedulable(
                    f"What is left of {self._limit(each, binding)} is kept for an earlier, larger binding."
                )

    def assign(self, cycle: Cycle, selected: Candidates, targets: Mapping[str, int] | None) -> Skip:
        """Only now is the number of a Duplicated workload's copies known."""
        if self._handle.queues().of(cycle.binding.namespace).is_limited or not self._lends_all:
            self._require_quota(cycle.binding, placing.divide(cycle, selected) if targets is None else targets)
        return SKIP

    def post_filter(self, cycle: Cycle, trials: Trials) -> Hold | Skip:
        queues = self._handle.queues()
        if not self._args.gather_in or queues.excess(cycle.binding):
            return SKIP
        targets = Gathering(cycle, trials, queues.need(cycle.binding)).targets(self._args.gather_in)
        if targets is None:
            return SKIP
        return Hold(targets, f"room that is being gathered in {placing.some(sorted(targets))}")

    def _uncounted(self, queue: Queue, binding: Binding) -> str:
        if not queue.is_limited or binding.resource in self._exempt:
            return ""
        limited = {queue.resource_of(name) for each in queue.path for name in each.limit}
        why = self._handle.queues().uncounted_pods(binding, limited)
        return f"{why}. Or list {binding.resource.kind} in TenantQueues' admitUncounted" if why else ""

    def _require_quota(self, binding: Binding, targets: Mapping[str, int] | None) -> None:
        queues = self._handle.queues()
        for queue, excess in queues.excesses(binding, targets):
            if queue is None:
                raise Unschedulable(f"It lacks {placing.amounts(excess)} beside what other queues do not lend.")
            name = "" if queue.name == queues.of(binding.namespace).name else f" {queue.name}"
            limit = placing.amounts({name: queue.limit[name] for name in excess})
            raise Unschedulable(f"It would take the queue{name} {placing.amounts(excess)} over its limit of {limit}.")

    def _limit(self, queue: Queue, binding: Binding) -> str:
        is_own = queue.name == self._handle.queues().of(binding.namespace).name
        return "the queue's limit" if is_own else f"the limit of {queue.name}"

    def _holds_the_limit(self, queue: Queue, first: Binding, other: Binding) -> bool:
        queues = self._handle.queues()
        if first.priority <= other.priority and queues.waited(first) < self._args.hold_limit_after:
            return False
        over = (each.amounts for each in queues.excesses(first) if each.queue and each.queue.name == queue.name)
        return any(not each.keys().isdisjoint(queues.charge(other)) for each in over)

    def _shares_a_limit(self, queue: Queue, binding: Binding) -> bool:
        """Whether it would take what an earlier binding, which waits for other clusters, needs of a limit."""
        queues = self._handle.queues()
        if not (queue.is_limited and (first := queues.ahead_of(binding))):
            return False
        own, theirs = queues.charge(binding), queues.charge(first)
        return any(
            queues.use(each).get(name, 0) + own[name] + theirs[name] > each.limit[name]
            for each in queue.path
            for name in each.limit.keys() & own.keys() & theirs.keys()
        )


def _limits_devices(queue: Queue) -> bool:
    return any("/" in queue.resource_of(name) for each in queue.path for name in each.limit)


def _described(queue: Queue, use: Mapping[str, int]) -> str:
    named = {name: use.get(name, 0) for name in (*queue.guaranteed, *queue.limit)}
    figures = {"uses": named or use, "is guaranteed": queue.guaranteed, "is limited to": queue.limit}
    figures["lends at most"] = queue.lending_limit
    parts = [f"{verb} {placing.amounts(amounts)}" for verb, amounts in figures.items() if amounts]
    return f"the queue {queue.name} {'; it '.join(parts) or 'uses nothing'}"
