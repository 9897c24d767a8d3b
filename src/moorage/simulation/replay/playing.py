"""Submits a trace's jobs in the simulated world, and notes when each runs."""

import asyncio
import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from moorage.admission import retries
from moorage.api import time_limits
from moorage.api.binding import Key
from moorage.api.cluster import Cluster
from moorage.api.merge import merge_patch
from moorage.api.pools import Shape
from moorage.api.resources import plus
from moorage.config.setup import Setup
from moorage.framework.sharing import Queue
from moorage.preview.plan.state import State
from moorage.schema import quantity
from moorage.simulation import virtual_time
from moorage.simulation.api import Object
from moorage.simulation.members import Copy, Timing
from moorage.simulation.replay.trace import Job
from moorage.simulation.world import World
from moorage.state import census

_ONE_CLUSTER = {
    "spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 1}],
    "replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"},
}
# With nothing running for so long, no delay or backoff is still to end.
_GIVE_UP_SECONDS, _LOOK_SECONDS = 2 * 3600.0, 60.0

Progress = Callable[[int, int], None]


class Delays(NamedTuple):
    """In seconds."""

    report: float
    start: float
    stop: float
    grain: float


@dataclasses.dataclass(eq=False)
class Story:
    """What became of one job. Times count from the first submission."""

    job: Job
    queue: Queue
    runs: list[tuple[float, float]] = dataclasses.field(default_factory=list)
    """When each began and ended. All but a finished job's last are lost."""
    running_since: float | None = None
    is_finished: bool = False
    why: str = ""
    """Why it never finished."""


def play(jobs: Sequence[Job], fleet: State, setup: Setup, delays: Delays, progress: Progress) -> list[Story]:
    async def run() -> list[Story]:
        return await _Replay(fleet, setup, delays, progress).run(jobs)

    return virtual_time.run(run())


class _Replay:
    def __init__(self, fleet: State, setup: Setup, delays: Delays, progress: Progress) -> None:
        self._progress, self._stories, self._open = progress, list[Story](), dict[Key, Story]()
        self._running, self._total, self._last_event = 0, 0, 0.0
        lag = delays.report / 10
        timing = Timing(
            lambda: lag, lambda: delays.start, lambda _: delays.stop, self._work, delays.report, delays.grain
        )
        self._world = world = World(setup, retries.Parking(), timing=timing)
        world.api.keeps_events, self._scheduler = False, setup.profiles[0].scheduler_name
        for name, cluster in fleet.clusters.items():
            world.add(_emptied(fleet.cluster_bodies[name]), nodes=_nodes(cluster))
            world.members[name].fits_best, world.members[name].on_change = True, self._changed
            if name in world.autoscalers:
                for pool, count in zip(cluster.pools, census.take(cluster, {}, {}).likely, strict=True):
                    world.autoscalers[name].nodes[pool.name] = count
        for reference, observed in fleet.workloads.objects.items():
            world.api.observe(reference, observed)
        for entry in fleet.entries.values():
            if entry.binding.is_workload and not entry.binding.is_job:
                world.add(entry.body)
        world.karmada.summarize()

    async def run(self, jobs: Sequence[Job]) -> list[Story]:
        world, self._total = self._world, len(jobs)
        await world.wait(0)
        for job in jobs:
            if (pause := job.submitted - world.clock.monotonic()) > 0:
                await world.wait(pause)
            self._submit(job)
        while self._open and (self._running or world.clock.monotonic() - self._last_event < self._patience):
            await world.wait(world.clock.pause(_LOOK_SECONDS, 10))
        for key, story in self._open.items():
            condition = world.api.bindings[key].scheduled
            story.why = condition.message if condition and condition.status != "True" else "its pods found no node"
        await world.scheduler.mirror.decider.close()
        return self._stories

    @property
    def _patience(self) -> float:
        return self._world.clock.pause(_GIVE_UP_SECONDS, 200)

    def _submit(self, job: Job) -> None:
        admission, name = self._world.scheduler.mirror.decider.admission, f"job-{len(self._stories)}"
        queue = admission.queue_of(self._scheduler, job.namespace) if admission else Queue("")
        self._stories.append(story := Story(job, queue))
        self._open[Key(job.namespace, name)], self._last_event = story, job.submitted
        self._world.add(_binding(job, name, self._scheduler))

    def _work(self, key: Key) -> float | None:
        story = self._open.get(key)
        return min(story.job.duration, story.job.time_limit or story.job.duration) if story else None

    def _changed(self, copy: Copy) -> None:
        if (story := self._open.get(key := copy.binding.key)) is None:
            return
        now = self._last_event = self._world.clock.monotonic()
        if copy.ready and story.running_since is None:
            story.running_since, self._running = now, self._running + 1
        elif not copy.pods and story.running_since is not None and not self._runs_elsewhere(key):
            story.runs.append((story.running_since, now))
            story.running_since, self._running = None, self._running - 1
        if copy.is_finished:
            story.is_finished = True
            del self._open[key]
            self._progress(len(self._stories) - len(self._open), self._total)
            asyncio.get_running_loop().call_later(2 * self._world.timing.lag(), self._forget, key)

    def _runs_elsewhere(self, key: Key) -> bool:
        return any(key in each.copies and each.copies[key].ready for each in self._world.members.values())

    def _forget(self, key: Key) -> None:
        """Once its end has been reported, so that a long trace does not get ever slower."""
        self._world.api.delete(self._world.api.bodies[key])
        for member in self._world.members.values():
            member.copies.pop(key, None)


def _emptied(cluster: Object) -> Object:
    summary = dict.fromkeys(("allocated", "allocating", "allocatableModelings"))
    emptied: Object = merge_patch(cluster, {"status": {"resourceSummary": summary}})
    return emptied


def _nodes(cluster: Cluster) -> list[Shape]:
    """What no pool explains is one large node."""
    rest, nodes = {name: cluster.summary.total(name) for name in cluster.summary.allocatable}, list[Shape]()
    counted = census.take(cluster, {}, {})
    for pool, count in zip(cluster.pools, counted.likely, strict=True):
        nodes += [Shape(pool.shape.whole(), pool.shape.labels, pool.shape.taints)] * count
        rest = plus(rest, pool.shape.node, -count)
    return [*nodes, Shape({name: max(0, n) for name, n in rest.items()})] if counted.rest or not nodes else nodes


def _binding(job: Job, name: str, scheduler: str) -> Object:
    limit = {time_limits.ANNOTATION: f"{job.time_limit:f}s"} if job.time_limit else {}
    return {
        "apiVersion": "work.karmada.io/v1alpha2",
        "kind": "ResourceBinding",
        "metadata": {
            "namespace": job.namespace,
            "name": name,
            "labels": {"propagationpolicy.karmada.io/permanent-id": "simulated"},
            "annotations": limit,
        },
        "spec": {
            "resource": {"apiVersion": "batch/v1", "kind": "Job", "namespace": job.namespace, "name": name},
            "replicas": job.pods,
            "replicaRequirements": {
                "resourceRequest": {it: quantity.canonical(it, n) for it, n in job.requests.items()}
            },
            "schedulerName": scheduler,
            "schedulePriority": {"priority": job.priority},
            "placement": _ONE_CLUSTER,
        },
    }
