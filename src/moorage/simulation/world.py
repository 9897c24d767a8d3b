"""The whole simulation. Make it, and let time pass in it, inside `virtual_time.run`."""

import asyncio
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from prometheus_client import CollectorRegistry

from moorage.admission.retries import Policy
from moorage.api.binding import Key
from moorage.api.merge import merge_patch
from moorage.api.pools import Shape
from moorage.config.setup import Setup
from moorage.decision.mirror import Mirror
from moorage.descheduler import loop as descheduler_loop
from moorage.descheduler.metrics import Metrics
from moorage.scheduler.loop import Limits, Scheduler
from moorage.scheduler.metrics import SchedulerMetrics
from moorage.simulation.api import ApiServer, Object, is_binding
from moorage.simulation.autoscaler import Autoscaler
from moorage.simulation.controllers import Controllers
from moorage.simulation.estimators import NodeEstimators
from moorage.simulation.members import Timing
from moorage.simulation.programs import Lead, Program
from moorage.simulation.virtual_time import VirtualClock


class World:
    def __init__(
        self,
        setup: Setup,
        retries: Policy,
        *,
        descheduler: descheduler_loop.Settings | None = None,
        timing: Timing | None = None,
    ) -> None:
        self.clock, self.api, self.timing = VirtualClock(timing.grain if timing else 0), ApiServer(), timing or Timing()
        self.karmada = Controllers(self.api, self.timing, self.clock)
        self.members, self.estimators = self.karmada.members, NodeEstimators(self.karmada.members, self.clock)
        self.autoscalers: dict[str, Autoscaler] = {}
        """Of the clusters that declare pools."""
        self.latency: Callable[[], float] = lambda: 0.01
        """Of each write."""
        self.webhook: Callable[[Key, Object], None] = lambda _key, _patch: None
        """Refuses a patch by raising `ApiError`."""
        asks = any(each.asks_estimators and not each.needs for each in setup.registry)
        decider = functools.partial(setup.decider, estimators=self.estimators if asks else None, clock=self.clock)
        self.scheduler = Program(self.api, decider, functools.partial(_scheduler, retries), self._admit)
        self.descheduler = descheduler and Program(
            self.api, decider, functools.partial(self._descheduler, descheduler), self._admit
        )
        self._tasks: list[asyncio.Task[Any]] = []

    def add(self, obj: Mapping[str, Any], *, nodes: int | Sequence[Shape] = 1) -> None:
        """A Cluster has these `nodes`, or its allocatable divided among so many. A binding's targets run already."""
        if is_binding(obj):
            created = self.clock.date().strftime("%Y-%m-%dT%H:%M:%SZ")
            stamped = {"uid": obj["metadata"]["name"], "generation": 1, "creationTimestamp": created}
            obj = merge_patch({"metadata": stamped}, obj)
        self.api.apply(obj)
        if obj["kind"] == "Cluster":
            cluster = self.api.clusters[obj["metadata"]["name"]]
            member, summary = self.karmada.member(cluster.name), cluster.summary
            if isinstance(nodes, int):
                nodes = [Shape({name: summary.total(name) // nodes for name in summary.allocatable})] * nodes
            member.set_nodes(nodes)
            if cluster.pools and cluster.name not in self.autoscalers:
                self.autoscalers[cluster.name] = Autoscaler(member, cluster.pools, self.clock)
            member.set_up(cluster.ready)

    def set_up(self, name: str, is_up: bool) -> None:
        """An outage, or its end."""
        ready = self.api.bodies[name]["status"]["conditions"][0] | {"status": str(is_up)}
        self.api.change(name, {"status": {"conditions": [ready]}})
        self.members[name].set_up(is_up)

    async def wait(self, seconds: float) -> None:
        """The programs start at the first wait. Raises whatever has ended one of them."""
        if not self._tasks:
            parts = (self.karmada, self.scheduler, self.descheduler, *self.autoscalers.values())
            self._tasks = [asyncio.create_task(each.run()) for each in parts if each]
        ended, _ = await asyncio.wait(self._tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()

    async def _admit(self, key: Key, patch: Object) -> None:
        await asyncio.sleep(self.latency())
        self.webhook(key, patch)

    def _descheduler(self, settings: descheduler_loop.Settings, mirror: Mirror, registry: CollectorRegistry) -> Lead:
        metrics = Metrics(registry, [each.name for each in settings.file.strategies])
        descheduler = descheduler_loop.Descheduler(mirror, settings, metrics, self.estimators)
        return lambda connection: descheduler.run(connection, asyncio.Event())


def _scheduler(retries: Policy, mirror: Mirror, registry: CollectorRegistry) -> Lead:
    metrics = SchedulerMetrics(registry)
    return lambda connection: Scheduler(connection, mirror, Limits(-1, 0, retries), metrics).run(asyncio.Event())
