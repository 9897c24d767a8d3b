"""The real scheduler, on a clock that skips, among members whose pods take time to go and whose summaries lag."""

import asyncio
import collections
import contextlib
import datetime
import functools
import selectors
import time
from unittest import mock

from prometheus_client import CollectorRegistry

from moorage.api import wire
from moorage.scheduler.loop import Limits, Scheduler
from moorage.scheduler.metrics import SchedulerMetrics
from moorage.scheduler.retries import Parking
from tests.scheduler.parts import Plane
from tests.sharing.objects import GPU, cluster

TICK = 0.1
_EPOCH = 1_800_000_000
_COMPLETE = {"conditions": [{"type": "Complete", "status": "True"}]}


class _Skipping(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and for nothing"
        self.now += timeout
        return []


def skipping(test):
    """For an async test in which no time passes but for sleeps, and those end at once."""
    return functools.wraps(test)(lambda **arguments: play(lambda: test(**arguments)))


def play(story):
    clock = _Skipping()
    clocks = {"monotonic": lambda: clock.now, "time": lambda: _EPOCH + clock.now, "thread_time": lambda: 0.0}
    with (
        mock.patch.multiple(time, **clocks),
        asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(clock)) as run,
    ):
        return run.run(story())


class World(Plane):
    """A replica takes one GPU, or none. `sizes` are the clusters' GPUs."""

    def __init__(self, sizes, config, *, grace=3.0, heartbeat=1.0, latency=lambda: 0.01, **options):
        self.sizes, self.grace, self.heartbeat, self.latency = sizes, grace, heartbeat, latency
        self.seen, self.seconds, self.graces = {}, {}, {}
        self.pods = collections.defaultdict(dict)
        """By binding and cluster, the pods that exist and are not terminating."""
        self.terminating, self.started, self.finished, self.evictions = [], {}, {}, []
        self.refuses = lambda name, patch: None
        self.on_write = lambda old, new: None
        self._summaries, self._leader = {}, None
        super().__init__(*(cluster(name, gpus) for name, gpus in sizes.items()), config=config, **options)

    def submit(self, binding, seconds=None, grace=None):
        name = binding["spec"]["resource"]["name"]
        self.seconds[name], self.graces[name] = seconds, self.grace if grace is None else grace
        created = wire.timestamp(datetime.datetime.fromtimestamp(time.time(), datetime.UTC))
        self.add(binding | {"metadata": binding["metadata"] | {"creationTimestamp": created}})

    def change(self, name, patch, **options):
        super().change(name, patch, **options)
        old, new = self.seen.get(name), self.binding(name)
        self.seen[name] = new
        if old and "moorage/admission" in patch.get("metadata", {}).get("annotations", {}):
            if "preemptedBy" in patch["metadata"]["annotations"]["moorage/admission"]:
                self.evictions.append(name)
            self.on_write(old, new)
        self._follow(name, new.targets if GPU in new.requirements.amounts else {})

    def delete(self, name):
        super().delete(name)
        del self.seen[name]
        self._follow(name, {})

    def targets(self, name):
        return dict(self.seen[name].targets)

    def message(self, name):
        return self.seen[name].scheduled.message

    def used(self, member):
        leaving = sum(count for _, where, count in self.terminating if where == member)
        return leaving + sum(pods.get(member, 0) for pods in self.pods.values())

    def told(self, name, reason):
        about = (each for each in self.events if each["involvedObject"]["name"] == self.seen[name].name)
        return [each["message"] for each in about if each["reason"] == reason]

    async def admit(self, name, patch):
        await asyncio.sleep(self.latency())
        if refusal := self.refuses(name, patch):
            raise refusal

    @contextlib.asynccontextmanager
    async def running(self):
        self._summarize()
        members = asyncio.create_task(self._members())
        self._lead()
        try:
            yield self
        finally:
            await self._end(members)
            await self._end(self._leader)

    async def kill(self):
        """The leader ends wherever it is, and another takes over."""
        await self._end(self._leader)
        self.restart()
        self._lead()

    def _lead(self):
        self.registry = CollectorRegistry()
        limits, metrics = Limits(-1, 0, Parking()), SchedulerMetrics(self.registry)
        self._leader = asyncio.create_task(
            Scheduler(self, self.decider, self.mirror, limits, metrics).run(asyncio.Event())
        )

    async def _end(self, task):
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task

    def _follow(self, name, targets):
        if name in self.finished:
            return
        pods, now = self.pods[name], time.monotonic()
        for member, count in pods.items():
            if count > targets.get(member, 0):
                self.terminating.append((now + self.graces[name], member, count - targets.get(member, 0)))
        if not targets:
            self.started.pop(name, None)
        elif not pods:
            self.started[name] = now
        self.pods[name] = dict(targets)

    async def _members(self):
        summarized = time.monotonic()
        while True:
            await asyncio.sleep(TICK)
            now = time.monotonic()
            self.terminating = [each for each in self.terminating if each[0] > now]
            for name, started in list(self.started.items()):
                if self.seconds[name] is not None and now - started >= self.seconds[name]:
                    self.finished[name] = now
                    del self.started[name], self.pods[name]
            for name, binding in list(self.seen.items()):
                self._report(name, binding)
            if now - summarized >= self.heartbeat - TICK / 2:
                summarized = now
                self._summarize()

    def _report(self, name, binding):
        is_finished = name in self.finished
        reported = {each.cluster: (each.finished, each.active or each.replicas) for each in binding.members}
        if reported != {member: (is_finished, None if is_finished else n) for member, n in binding.targets.items()}:
            field = "active" if binding.resource.kind == "Job" else "replicas"
            reports = [
                {"clusterName": member, "health": "Healthy", "status": _COMPLETE if is_finished else {field: count}}
                for member, count in binding.targets.items()
            ]
            self.change(name, {"status": {"aggregatedStatus": reports}})
        elif binding.evicting:
            self._end_tasks(name, binding)

    def _end_tasks(self, name, binding):
        """As Karmada's eviction controller does, which first stamps each task."""
        tasks, now = self.stored(name)["spec"]["gracefulEvictionTasks"], time.time()
        is_replaced = binding.observed_generation == binding.generation
        left = [
            {"stamp": now} | task
            for task in tasks
            if "stamp" not in task or not (is_replaced or now - task["stamp"] >= task.get("gracePeriodSeconds", 600))
        ]
        if left != tasks:
            self.change(name, {"spec": {"gracefulEvictionTasks": left or None}})

    def _summarize(self):
        for member, gpus in self.sizes.items():
            if self._summaries.get(member) != (gpus, used := self.used(member)):
                self._summaries[member] = gpus, used
                self.add(cluster(member, gpus, used))
