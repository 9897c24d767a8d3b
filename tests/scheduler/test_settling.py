import asyncio

import pytest

from tests.plugins.placements import binding, fleet
from tests.scheduler.parts import Plane, until
from tests.support.objects import weights

EVICTIONS = {
    "with a task": {"clusters": [{"name": "a", "replicas": 6}], "gracefulEvictionTasks": [{"fromCluster": "b"}]},
    "without one": {"clusters": [{"name": "a", "replicas": 6}]},
}


async def test_two_edits_make_one_decision():
    plane = Plane(*fleet(a=99, b=99), binding(12, "StaticWeight"))
    async with plane.scheduling(settle_window=0.3):
        await until(plane.reason)
        plane.writes.clear()
        plane.change("web", {"spec": {"replicas": 24}})
        for _ in range(50):
            await asyncio.sleep(0)
        plane.change("web", {"spec": {"placement": weights(a=3, b=1)}})
        await until(lambda: len(plane.writes) == 2)
    assert (plane.binding().targets, plane.writes) == ({"a": 18, "b": 6}, [("web", "spec"), ("web", "status")])


@pytest.mark.parametrize("eviction", EVICTIONS)
async def test_a_new_binding_and_an_eviction_do_not_wait(eviction):
    plane = Plane(*fleet(a=99, b=99), binding(12, "StaticWeight"))
    async with plane.scheduling(settle_window=1000):
        await until(plane.reason)
        plane.change("web", {"spec": {"replicas": 24}})
        plane.change("web", {"spec": EVICTIONS[eviction]})
        await until(lambda: sum(plane.binding().targets.values()) == 24)


async def test_edits_that_never_pause_are_decided_all_the_same():
    plane = Plane(*fleet(a=9999), binding(1, "StaticWeight"))
    async with plane.scheduling(settle_window=0.05), asyncio.timeout(20):
        await until(plane.reason)
        while plane.binding().targets == {"a": 1}:
            plane.change("web", {"spec": {"replicas": plane.binding().replicas + 1}})
            await asyncio.sleep(0.005)
