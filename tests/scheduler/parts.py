"""The scheduler's real parts over an API in memory."""

import asyncio
import contextlib
import json
import time

from prometheus_client import CollectorRegistry

from moorage.decision.mirror import Mirror
from moorage.kube.errors import ApiError
from moorage.kube.metrics import Metrics
from moorage.scheduler.concurrency import PluginLimiter, WriteSlots
from moorage.scheduler.events import BindingEvents
from moorage.scheduler.loop import Limits, Scheduler
from moorage.scheduler.metrics import SchedulerMetrics
from moorage.scheduler.moves import Moves
from moorage.scheduler.placer import Placer
from moorage.scheduler.retries import RateLimited
from moorage.testing._objects import merged
from moorage.writes.guarded import BindingWriter
from moorage.writes.placement import PlacementWriter
from tests.support import workloads
from tests.support.objects import a_decider, decoded


class Recorder(list):
    def normal(self, about, reason, message):
        self.append((about.kind, reason, message))

    warning = normal


def a_placer(mirror, api, clock=time.time, recorder=None, registry=None, keeps_history=True):
    decider, metrics = mirror.decider, SchedulerMetrics(registry or CollectorRegistry())
    events = BindingEvents(dict.fromkeys(decider.profiles, Recorder() if recorder is None else recorder))
    return Placer(
        decider,
        PlacementWriter(BindingWriter(api, mirror, keeps_history=keeps_history), decider, clock),
        events,
        slots=WriteSlots(1),
        limiter=PluginLimiter(lambda _: None, lambda: 1),
        waiting={},
        doubts={},
        moves=Moves(decider, events, metrics, clock),
        metrics=metrics,
    )


class Plane:
    """Bindings in memory, in place of a `kube.Client`. Like a watch, it tells the mirror of each change."""

    def __init__(self, *objects, **options):
        self.writes, self.events = [], []
        self.before_write = self.after_write = lambda: None
        self._options, self._clusters, self._stored = options, {}, {}
        self._workloads = []
        self.restart()
        for each in objects:
            self.add(each)

    def restart(self):
        """A new process, which knows only what is stored."""
        self.decider = a_decider(**self._options)
        self.mirror, self.registry = Mirror(self.decider), CollectorRegistry()
        self.metrics = Metrics(self.registry)
        for each in self._workloads:
            workloads.publish(each, self.mirror)
        for name, cluster in self._clusters.items():
            self.mirror.clusters.changed(name, decoded(cluster))
        for name, binding in self._stored.items():
            self.mirror.resource_bindings.changed(name, decoded(binding))

    def add(self, obj):
        if workloads.is_workload(obj):
            self._workloads.append(obj)
            workloads.publish(obj, self.mirror)
            return
        if obj["kind"] == "Cluster":
            self._clusters[obj["metadata"]["name"]] = obj
            self.mirror.clusters.changed(obj["metadata"]["name"], decoded(obj))
            return
        name = obj["spec"]["resource"]["name"]
        self._stored[name] = merged(obj, {"metadata": {"uid": name, "generation": 1, "resourceVersion": "0"}})
        self.change(name, {})

    def change(self, name, patch, *, watched=True):
        old = self._stored[name]
        new = self._stored[name] = merged(old, patch)
        new["metadata"]["generation"] += new["spec"] != old["spec"]
        new["metadata"]["resourceVersion"] = str(int(old["metadata"]["resourceVersion"]) + 1)
        if watched:
            self.mirror.resource_bindings.changed(name, decoded(new))

    def delete(self, name):
        self.mirror.resource_bindings.deleted(str(self.binding(name).key))
        del self._stored[name]

    def binding(self, name="web"):
        return decoded(self._stored[name])

    def stored(self, name="web"):
        return self._stored[name]

    def reason(self, name="web"):
        return (condition := self.binding(name).scheduled) and condition.reason

    def metric(self, name, /, **labels):
        return self.registry.get_sample_value(name, labels)

    @contextlib.asynccontextmanager
    async def scheduling(self, settle_window=0):
        """The real loop. Its timers never retry, so only a change can wake a binding."""
        limits = Limits(-1, 0, RateLimited(base_delay=1000, max_delay=1000, qps=10, bucket_size=100), settle_window)
        stop = asyncio.Event()
        scheduler = Scheduler(self, self.decider, self.mirror, limits, SchedulerMetrics(self.registry))
        async with asyncio.TaskGroup() as group:
            group.create_task(scheduler.run(stop))
            yield
            stop.set()

    def with_budget(self, qps, burst):
        return self

    async def get(self, path):
        if self._name_at(path) not in self._stored:
            raise ApiError(404, "NotFound")
        return json.dumps(self._stored[self._name_at(path)]).encode()

    async def patch(self, path, body):
        if "/events" in path:
            return b"{}"
        (path, _, is_dry_run), patch = path.partition("?"), json.loads(body)
        name = self._name_at(path)
        await self.admit(name, patch)
        if name not in self._stored:
            raise ApiError(404, "NotFound")
        if is_dry_run:
            return await self.get(path)
        self.before_write()
        stored_version = self._stored[name]["metadata"]["resourceVersion"]
        # As on a real server, a patch without a resourceVersion is unconditional.
        if patch.get("metadata", {}).get("resourceVersion", stored_version) != stored_version:
            raise ApiError(409, "Conflict")
        self.writes.append((name, "status" if path.endswith("/status") else "spec"))
        self.change(name, patch)
        reply = await self.get(path)
        self.after_write()
        return reply

    async def admit(self, name, patch):
        """Where a subclass can delay or refuse a patch."""

    async def create(self, collection, body):
        self.events.append(json.loads(body))
        return body

    def _name_at(self, path):
        return path.removesuffix("/status").rpartition("/")[2].rpartition("-")[0]


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)


def once(action):
    """For `before_write` and `after_write`."""
    actions = [action]
    return lambda: actions and actions.pop()()
