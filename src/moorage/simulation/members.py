"""A member cluster: nodes, pods that take time to start and to stop, and reports that come late or not at all."""

import asyncio
import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from moorage.api import resources, wire
from moorage.api.binding import Binding, Key
from moorage.api.node_claims import ANY_NODE
from moorage.api.pools import Shape
from moorage.api.resources import demand
from moorage.clock import Clock
from moorage.estimator.member.autoscalers import Outlook, Sign

Amounts = Mapping[str, int]
Report = dict[str, Any]
"""An entry of a binding's `aggregatedStatus`."""

_COMPLETE = {"conditions": [{"type": "Complete", "status": "True"}]}


@dataclasses.dataclass
class Timing:
    """In seconds. Each function is called anew for every use, so it may be random."""

    lag: Callable[[], float] = lambda: 1.0
    """Until a member gets an order, and until Karmada gets a report."""
    start: Callable[[], float] = lambda: 3.0
    """From getting a node to being ready."""
    stop: Callable[[Key], float] = lambda _key: 0.0
    work: Callable[[Key], float | None] = lambda _key: None
    """How long a Job runs. None is for ever."""
    summary: float = 5.0
    grain: float = 0.0
    """See `Clock.grain`."""


@dataclasses.dataclass(eq=False)
class Pod:
    sort: resources.Pod
    uid: str
    created: float
    node: int | None = None
    is_ready: bool = False

    @functools.cached_property
    def amounts(self) -> Amounts:
        return dict(self.sort.needs)


@dataclasses.dataclass(eq=False)
class Copy:
    """One workload in one member. A count of None means that there is no object."""

    binding: Binding
    ordered: int | None = None
    count: int | None = None
    pods: list[Pod] = dataclasses.field(default_factory=list)
    is_finished: bool = False
    times: dict[str, str] = dataclasses.field(default_factory=dict)
    """Those of a Job's status."""
    ends: asyncio.TimerHandle | None = None
    reported: Report | None = None
    """The last that was sent."""
    orders: collections.deque[Callable[[], None]] = dataclasses.field(default_factory=collections.deque)
    reports: collections.deque[Callable[[], None]] = dataclasses.field(default_factory=collections.deque)
    """Those on their way. They arrive in order."""

    @property
    def ready(self) -> int:
        return sum(pod.is_ready for pod in self.pods)


class Member:
    def __init__(self, name: str, timing: Timing, clock: Clock, report: Callable[[Key, Report | None], None]) -> None:
        self.name, self._timing, self._report = name, timing, report
        self._clock, self._uids = clock, itertools.count()
        self.shapes: Sequence[Shape] = ()
        """Of each node."""
        self.fits_best = False
        """Its scheduler picks the node with the least left over, and otherwise the first."""
        self.signs: dict[str, Sign] = {}
        """Its autoscaler's Events."""
        self.grown_at, self.version = 0.0, 0
        self.copies: dict[Key, Copy] = {}
        self.stopping: list[Pod] = []
        self.is_up, self.is_broken = True, False
        """No order or report gets through to one that is down. In a broken one no new pod becomes ready."""
        self.on_change: Callable[[Copy], None] = lambda _copy: None
        """Told when a copy's pods change."""
        self.on_pods: Callable[[], None] = lambda: None
        """Told when its summary may have changed."""
        self._held_up: list[Callable[[], None]] = []
        self._later = asyncio.get_running_loop().call_later

    def adopt(self, binding: Binding, count: int, *, is_finished: bool) -> None:
        """A copy that was there before the simulation began."""
        pods = [self._new_pod(binding) for _ in range(0 if is_finished else count)]
        self.copies[binding.key] = copy = Copy(binding, count, count, pods, is_finished)
        for pod in pods:
            pod.node, pod.is_ready = self._node_for(pod) or 0, True
        self._changed(copy)

    def order(self, binding: Binding, count: int | None) -> None:
        if count is None and binding.key not in self.copies:
            return
        copy = self.copies.setdefault(binding.key, Copy(binding))
        copy.binding = binding
        if count != copy.ordered:
            copy.ordered = count
            self._send(copy.orders, functools.partial(self._scale, copy, count))

    def set_nodes(self, nodes: Sequence[Amounts | Shape]) -> None:
        """Pods stay on the nodes of the same numbers, even if those are now too small."""
        self.shapes = [each if isinstance(each, Shape) else Shape(dict(each)) for each in nodes]
        self._schedule()

    def tell(self, pod: Pod, outlook: Outlook, why: str = "") -> None:
        self.signs[pod.uid], self.version = Sign(self._clock.now(), outlook, why, pod.uid), self.version + 1

    def waiting(self) -> list[Pod]:
        return [each for each in self._pods() if each.node is None]

    def set_up(self, is_up: bool) -> None:
        self.is_up = is_up
        self.on_pods()
        while is_up and self._held_up:
            self._held_up.pop(0)()

    def set_broken(self, is_broken: bool) -> None:
        self.is_broken = is_broken
        for copy in self.copies.values():
            for pod in copy.pods:
                if pod.node is not None and not (pod.is_ready or is_broken):
                    self._later(self._timing.start(), self._start, copy, pod)

    def used(self, *, pending: bool) -> collections.Counter[str]:
        """By the pods that wait for a node, or by those that have one."""
        total = collections.Counter[str]()
        for pod in self._pods():
            total.update(pod.amounts if (pod.node is None) == pending else {})
        return total

    def free(self) -> list[collections.Counter[str]]:
        """For each node."""
        free = [collections.Counter(each.node) for each in self.shapes]
        for pod in self._pods():
            if pod.node is not None and pod.node < len(free):
                free[pod.node].subtract(pod.amounts)
        return free

    def _pods(self) -> list[Pod]:
        return [*self.stopping, *(pod for copy in self.copies.values() for pod in copy.pods)]

    def _send(self, link: collections.deque[Callable[[], None]], arrive: Callable[[], None]) -> None:
        def deliver() -> None:
            if self.is_up:
                link.popleft()()
            else:
                self._held_up.append(deliver)

        link.append(arrive)
        self._later(self._timing.lag(), deliver)

    def _scale(self, copy: Copy, count: int | None) -> None:
        copy.count, copy.is_finished = count, copy.is_finished and count is not None
        copy.times = {"startTime": wire.timestamp(self._clock.date())} | copy.times if count else {}
        wanted = 0 if copy.is_finished else count or 0
        # As a ReplicaSet does, it ends the pods that do not serve first.
        copy.pods.sort(key=lambda pod: (not pod.is_ready, pod.node is None))
        copy.pods, surplus = copy.pods[:wanted], [pod for pod in copy.pods[wanted:] if pod.node is not None]
        copy.pods += [self._new_pod(copy.binding) for _ in range(wanted - len(copy.pods))]
        if surplus:
            self.stopping += surplus
            self._later(self._timing.stop(copy.binding.key), self._stopped, surplus)
        self._schedule()
        self._changed(copy)

    def _stopped(self, pods: Sequence[Pod]) -> None:
        self.stopping = [each for each in self.stopping if each not in pods]
        self._schedule()

    def _new_pod(self, binding: Binding) -> Pod:
        """A set of components runs as one pod."""
        pods = binding.pods(1)
        sort = resources.Pod(tuple(sorted(demand(pods).items())), pods[0].pod.claim if pods else ANY_NODE)
        return Pod(sort, f"pod-{next(self._uids)}", self._clock.now())

    def _schedule(self) -> None:
        self.version += 1
        self.on_pods()
        for copy in self.copies.values():
            for pod in copy.pods:
                if pod.node is None and (node := self._node_for(pod)) is not None:
                    pod.node = node
                    self._later(self._timing.start(), self._start, copy, pod)

    def _node_for(self, pod: Pod) -> int | None:
        free = self.free()
        fitting = (
            at
            for at, shape in enumerate(self.shapes)
            if all(free[at][name] >= amount for name, amount in pod.sort.needs) and shape.allows(pod.sort.claim)
        )

        def left_over(at: int) -> tuple[int, ...]:
            return sum(amount for name, amount in free[at].items() if resources.is_device(name)), free[at]["cpu"]

        return min(fitting, key=left_over, default=None) if self.fits_best else next(fitting, None)

    def _start(self, copy: Copy, pod: Pod) -> None:
        if pod in copy.pods and not self.is_broken:
            pod.is_ready = True
            self._changed(copy)

    def _finish(self, copy: Copy) -> None:
        copy.is_finished, copy.pods = True, []
        copy.times = copy.times | {"completionTime": wire.timestamp(self._clock.date())}
        self._schedule()
        self._changed(copy)

    def _changed(self, copy: Copy) -> None:
        self.version += 1
        self.on_pods()
        if copy.ends and not copy.pods:
            copy.ends.cancel()
            copy.ends = None
        elif copy.ready and not copy.ends and (seconds := self._timing.work(copy.binding.key)) is not None:
            copy.ends = self._later(seconds, self._finish, copy)
        self.on_change(copy)
        if reports(copy.binding) and (report := _report_of(copy, self.name)) != copy.reported:
            copy.reported = report
            self._send(copy.reports, functools.partial(self._report, copy.binding.key, report))


def reports(binding: Binding) -> bool:
    """Whether the simulation knows the status of its kind. Any other keeps the reports that it was given."""
    return binding.resource.kind in ("Deployment", "StatefulSet", "Job")


def _report_of(copy: Copy, cluster: str) -> Report | None:
    if copy.count is None:
        return None
    counts = {"replicas": copy.count, "updatedReplicas": copy.count, "readyReplicas": copy.ready}
    if copy.binding.is_job:
        counts = {"active": len(copy.pods)}
    # Karmada leaves out every count that is 0, and calls a Job healthy before it has a pod.
    status: Report = _COMPLETE if copy.is_finished else {name: count for name, count in counts.items() if count}
    is_healthy = copy.binding.is_job or copy.ready >= copy.count
    return {
        "clusterName": cluster,
        "applied": True,
        "health": "Healthy" if is_healthy else "Unhealthy",
        "status": status | copy.times if copy.binding.is_job else status,
    }
