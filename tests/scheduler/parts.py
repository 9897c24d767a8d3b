"""The scheduler's real parts over an API in memory."""

import asyncio
import contextlib

from prometheus_client import CollectorRegistry

from moorage.admission.retries import RateLimited
from moorage.admission.waiting import Waiting
from moorage.decision.mirror import Mirror
from moorage.kube.metrics import Metrics
from moorage.scheduler.concurrency import PluginLimiter, WriteSlots
from moorage.scheduler.events import BindingEvents
from moorage.scheduler.loop import Limits, Scheduler
from moorage.scheduler.metrics import SchedulerMetrics
from moorage.scheduler.moves import Moves
from moorage.scheduler.outlook import Outlook
from moorage.scheduler.placer import Placer
from moorage.scheduler.queue import Queue
from moorage.simulation.api import ApiServer, Connection, is_binding, key_of
from moorage.testing._objects import merged
from moorage.writes.guarded import BindingWriter
from moorage.writes.placement import PlacementWriter
from tests.support.objects import a_decider

NEVER = RateLimited(base_delay=1000, max_delay=1000, qps=10, bucket_size=100)


class Recorder(list):
    def normal(self, about, reason, message):
        self.append((about.kind, reason, message))

    warning = normal


def a_waiting_set(decider, queue, policy=NEVER):
    return Waiting(decider.state, None, ready=queue, policy=policy, outlook=Outlook(decider), work=decider.work)


def a_placer(mirror, api, recorder=None, registry=None, keeps_history=True):
    decider, metrics = mirror.decider, SchedulerMetrics(registry or CollectorRegistry())
    events = BindingEvents(dict.fromkeys(decider.profiles, Recorder() if recorder is None else recorder))
    return Placer(
        decider,
        PlacementWriter(BindingWriter(api, mirror, keeps_history=keeps_history), decider),
        events,
        slots=WriteSlots(1),
        limiter=PluginLimiter(lambda _: None, lambda: 1),
        waiting=a_waiting_set(decider, Queue(lambda _: (), metrics.queue)),
        doubts={},
        moves=Moves(decider, events, metrics, lambda _: None),
        is_busy=lambda: False,
        metrics=metrics,
    )


class Plane(Connection):
    """The simulation's API server and one scheduler, in real time, without members. Bindings go by their workload."""

    def __init__(self, *objects, **options):
        self.api, self._options, self._keys, self.writes = ApiServer(), options, {}, []
        super().__init__(self.api, self._before_write)
        self.events, self.on_write = self.api.events, self._after_write
        self.before_write = self.after_write = lambda: None
        self.restart()
        for each in objects:
            self.add(each)

    def restart(self):
        """A new process, which knows only what is stored."""
        self.decider = a_decider(**self._options)
        self.mirror, self.registry = Mirror(self.decider), CollectorRegistry()
        self.metrics = Metrics(self.registry)
        self.api.mirrors.clear()
        self.api.watch(self.mirror)

    def add(self, obj):
        if is_binding(obj):
            self._keys[name := obj["spec"]["resource"]["name"]] = key_of(obj)
            obj = merged(obj, {"metadata": {"uid": name, "generation": 1}})
        self.api.apply(obj)

    def change(self, name, patch, *, watched=True):
        self.api.change(self._keys[name], patch, is_watched=watched)

    def delete(self, name):
        self.api.delete(self.stored(name))

    def binding(self, name="web"):
        return self.api.bindings[self._keys[name]]

    def stored(self, name="web"):
        return self.api.bodies[self._keys[name]]

    def reason(self, name="web"):
        return (condition := self.binding(name).scheduled) and condition.reason

    def metric(self, name, /, **labels):
        return self.registry.get_sample_value(name, labels)

    @contextlib.asynccontextmanager
    async def scheduling(self, settle_window=0):
        """The real loop. Its timers never retry, so only a change can wake a binding."""
        stop = asyncio.Event()
        scheduler = Scheduler(self, self.mirror, Limits(-1, 0, NEVER, settle_window), SchedulerMetrics(self.registry))
        async with asyncio.TaskGroup() as group:
            group.create_task(scheduler.run(stop))
            yield
            stop.set()

    async def _before_write(self, _key, _patch):
        self.before_write()

    def _after_write(self, _old, new, patch):
        self.writes.append((new.resource.name, "status" if "status" in patch else "spec"))
        self.after_write()


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)


def once(action):
    """For `before_write` and `after_write`."""
    actions = [action]
    return lambda: actions and actions.pop()()
