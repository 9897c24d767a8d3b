"""Queues of namespaces, with guarantees and limits."""

from collections.abc import Mapping

from moorage import (
    SKIP,
    Binding,
    Bounds,
    Candidates,
    Cycle,
    Handle,
    Hold,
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
from moorage.plugins.queues import flavor_limits
from moorage.plugins.queues.arguments import DEFAULT, TenantQueuesArgs
from moorage.plugins.queues.gathering import Gathering


class TenantQueues(Plugin):
    """Shares capacity among queues by guarantee, limit and weight, and gathers room for large workloads."""

    last_resort = True

    def __init__(self, args: TenantQueuesArgs, handle: Handle) -> None:
        self._args, self._handle = args, handle
        flavors = {each.name: each.as_flavor() for each in args.flavors}
        queues = [(each, each.as_queue(flavors)) for each in args.queues]
        self._queues = [queue for _, queue in queues]
        self._named = {namespace: queue for each, queue in queues for namespace in each.namespaces}
        self._matched = [(Namespaces([name]), queue) for name, queue in self._named.items() if {"*", "?"} & set(name)]
        unlisted = Queue(DEFAULT, flavors=tuple(flavors.values()))
        self._default = next((queue for _, queue in queues if queue.name == DEFAULT), unlisted)

    def queue_of(self, namespace: str) -> Queue:
        matching = (queue for namespaces, queue in self._matched if namespace in namespaces)
        return self._named.get(namespace) or next(matching, self._default)

    def list_queues(self) -> list[Queue]:
        return self._queues

    def pre_filter(self, cycle: Cycle) -> None:
        queues, binding = self._handle.queues(), cycle.binding
        queue = queues.of(binding.namespace)
        if cycle.tracing and queue.name:
            cycle.note(_described(queue, queues.use(queue)))
        if queue.limit and binding.evicted_replicas and not binding.is_job and queues.excess(binding):
            cycle.allow_partial()  # Growth that is over the limit must not keep lost replicas from being replaced.
        if queue.is_strict and queues.ahead_of(binding):
            raise Unschedulable("The queue's order is Strict, and an earlier binding waits.")
        if _limits_devices(queue) and queues.need(binding) and (why := queues.uncounted(binding)):
            raise SchedulingError(f"Its queue limits devices, and it may take some that are not counted: {why}.")

    def filter_fleet(self, cycle: Cycle) -> Bounds | Refusal | None:
        return flavor_limits.of(cycle, self._handle.queues()) if self._args.flavors else None

    def pre_score(self, cycle: Cycle) -> None:
        """After the filters, so that a preemption knows where the binding could go."""
        queues, binding = self._handle.queues(), cycle.binding
        self._require_quota(binding, None)
        if (
            queues.of(binding.namespace).limit
            and (first := queues.ahead_of(binding))
            and self._holds_the_limit(first, binding)
        ):
            raise Unschedulable("What is left of the queue's limit is kept for an earlier, larger binding.")

    def assign(self, cycle: Cycle, selected: Candidates, targets: Mapping[str, int] | None) -> Skip:
        """Only now is the number of a Duplicated workload's copies known."""
        if self._handle.queues().of(cycle.binding.namespace).limit:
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

    def _require_quota(self, binding: Binding, targets: Mapping[str, int] | None) -> None:
        queues = self._handle.queues()
        if excess := queues.excess(binding, targets):
            limit = {name: queues.of(binding.namespace).limit[name] for name in excess}
            raise Unschedulable(
                f"It would take the queue {placing.amounts(excess)} over its limit of {placing.amounts(limit)}."
            )

    def _holds_the_limit(self, first: Binding, other: Binding) -> bool:
        queues = self._handle.queues()
        is_due = first.priority > other.priority or queues.waited(first) >= self._args.hold_limit_after
        return is_due and not queues.excess(first).keys().isdisjoint(queues.charge(other))


def _limits_devices(queue: Queue) -> bool:
    resources = {each.name: each.resource for each in queue.flavors}
    return any("/" in resources.get(name, name) for name in queue.limit)


def _described(queue: Queue, use: Mapping[str, int]) -> str:
    named = {name: use.get(name, 0) for name in (*queue.guaranteed, *queue.limit)}
    figures = {"uses": named or use, "is guaranteed": queue.guaranteed, "is limited to": queue.limit}
    parts = [f"{verb} {placing.amounts(amounts)}" for verb, amounts in figures.items() if amounts]
    return f"the queue {queue.name} {'; it '.join(parts) or 'uses nothing'}"
