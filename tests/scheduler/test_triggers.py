import asyncio

import prometheus_client
import pytest

import moorage
from moorage.admission.waiting import Wait
from moorage.decision.mirror import Mirror
from moorage.scheduler.metrics import SchedulerMetrics
from moorage.scheduler.queue import Queue
from moorage.scheduler.triggers import Triggers
from tests.scheduler.parts import a_waiting_set
from tests.support.objects import SETTLED, a_binding, a_cluster, a_decider

PROD, DEV = {"env": "prod"}, {"env": "dev"}
CURRENT = {
    "metadata": {"generation": 1, "resourceVersion": "1"},
    "status": SETTLED | {"schedulerObservedGeneration": 1},
}


def on(labels, name, patch=CURRENT, **options):
    placement = {"clusterAffinity": {"labelSelector": {"matchLabels": labels}}}
    return a_binding(name, placement=placement, patch=patch, **{"targets": {"a": 1}} | options)


BINDINGS = [
    on(PROD, "divided"),
    on(PROD, "duplicated", strategy="Duplicated"),
    on(PROD, "job", strategy="Duplicated", kind="Job"),
    on(DEV, "elsewhere", strategy="Duplicated", targets={"dev": 1}),
    on(PROD, "full", targets=None),
    on(PROD, "homeless", targets=None),
    on(PROD, "foreign", strategy="Duplicated", scheduler_name="another"),
]
ONLY_JOBS = {"status": {"apiEnablements": [{"groupVersion": "batch/v1", "resources": [{"kind": "Job"}]}]}}
ALL_OF_PROD = {"duplicated", "job", "full", "homeless"}


class World:
    def __init__(self, *plugins):
        clusters = [a_cluster("a", labels=PROD, allocated={"cpu": 50}), a_cluster("new", labels=PROD, patch=ONLY_JOBS)]
        decider, metrics = (
            a_decider(*clusters, plugins=plugins),
            SchedulerMetrics(prometheus_client.CollectorRegistry()),
        )
        self.mirror, self.queue = Mirror(decider), Queue(lambda _: (), metrics.queue)
        self.waiting = a_waiting_set(decider, self.queue)
        self.triggers = Triggers(decider, self.queue, self.waiting, metrics)
        for binding in BINDINGS:
            decider.bindings.put(binding)

    async def start(self):
        await self.triggers.queue_everything()
        self.mirror.cluster_listeners.append(self.triggers.cluster_changed)
        self.mirror.binding_listeners.append(self.triggers.binding_changed)
        for binding, wait in ((BINDINGS[4], Wait(1, "Unschedulable")), (BINDINGS[5], Wait(1, "NoClusterFit", False))):
            self.waiting.pass_begun(binding)
            self.waiting.decided(binding.key, wait)
        return await self.woken()

    async def woken(self):
        tasks = [asyncio.create_task(each) for each in (self.triggers.follow_clusters(), *self.waiting.begin())]
        for _ in range(2 * len(BINDINGS)):  # On a busy machine, it may give way after each binding.
            await asyncio.sleep(0)
        for task in tasks:
            task.cancel()
        keys = [await self.queue.get() for _ in range(len(self.queue))]
        for key in keys:
            self.queue.done(key)
        return [key.name.partition("-")[0] for key in keys]


async def test_at_the_start_the_unplaced_go_first_and_the_settled_are_left_alone():
    assert await World().start() == ["full", "homeless", "duplicated", "job", "elsewhere"]


@pytest.mark.parametrize(
    ("cluster", "woken"),
    [
        (a_cluster("b", labels=PROD), ALL_OF_PROD),
        (a_cluster("b"), set()),
        (a_cluster("a", labels=PROD, allocated={"cpu": 60}), set()),
        (a_cluster("a", labels=PROD, allocated={"cpu": 40}), {"full"}),
        (a_cluster("a", labels=PROD | {"unrelated": "yes"}, allocated={"cpu": 50}), set()),
        (a_cluster("a", labels=DEV, allocated={"cpu": 50}), ALL_OF_PROD | {"elsewhere"}),
        (a_cluster("a", labels=PROD, allocated={"cpu": 50}, taints=["k"]), ALL_OF_PROD),
        (a_cluster("new", labels=PROD), {"duplicated", "full", "homeless"}),
        (a_cluster("a", patch={"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}), ALL_OF_PROD | {"divided"}),
    ],
    ids=[
        "joins",
        "joins unmatched",
        "fills",
        "frees",
        "unrelated label",
        "relabelled",
        "tainted",
        "gains an API",
        "leaves",
    ],
)
async def test_a_cluster_change_wakes_only_what_it_can_affect(cluster, woken):
    world = World()
    await world.start()
    world.mirror.clusters.changed(cluster.name, cluster)
    assert set(await world.woken()) == woken


async def test_with_other_plugins_any_label_may_matter():
    class ReadsLabels(moorage.Plugin):
        def filter(self, cycle, cluster):
            return cluster.labels.get("unrelated")

    world = World(ReadsLabels)
    await world.start()
    world.mirror.clusters.changed("a", a_cluster("a", labels=PROD | {"unrelated": "yes"}, allocated={"cpu": 50}))
    assert set(await world.woken()) == ALL_OF_PROD


@pytest.mark.parametrize(
    ("name", "metadata", "woken"),
    [("divided", {"generation": 2}, True), ("divided", {"generation": 1}, False), ("foreign", {"generation": 1}, True)],
    ids=["spec", "status", "becomes ours"],
)
async def test_a_binding_is_woken_by_its_spec_but_not_by_its_status(name, metadata, woken):
    world = World()
    await world.start()
    changed = on(PROD, name, patch={"metadata": metadata | {"resourceVersion": "2"}})
    world.mirror.resource_bindings.changed(str(changed.key), changed)
    assert await world.woken() == [name] * woken
