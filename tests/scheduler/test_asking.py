"""How a backlog asks the members' estimators."""

import asyncio

from moorage.api.resources import Counts
from moorage.testing import binding, cluster
from tests.scheduler.parts import Plane, until
from tests.support.world import simulated

NAMES = [f"app{at}" for at in range(60)]


class Estimators:
    """They find more room than any summary shows."""

    def __init__(self, seconds):
        self.seconds, self.asked = seconds, 0

    def put_cluster(self, *_):
        pass

    async def replicas(self, clusters, *_):
        self.asked += len(clusters)
        await asyncio.sleep(self.seconds)
        return Counts(dict.fromkeys(clusters, 1000))


async def seconds_to_place_a_backlog(estimators):
    clusters = (cluster(f"c{at}", allocatable={"cpu": 50 + at}) for at in range(40))
    bindings = (binding(name, replicas=1, requests={"cpu": 1}, strategy="DynamicWeight") for name in NAMES)
    plane, loop = Plane(*clusters, *bindings, estimators=estimators), asyncio.get_running_loop()
    began = loop.time()
    async with plane.scheduling():
        await until(lambda: all(plane.reason(name) == "Success" for name in NAMES))
        return loop.time() - began


@simulated
async def test_each_decision_asks_only_the_cluster_that_it_then_takes():
    await seconds_to_place_a_backlog(estimators := Estimators(0.005))
    assert estimators.asked == len(NAMES)


@simulated
async def test_slow_estimators_are_asked_by_many_decisions_at_once():
    assert await seconds_to_place_a_backlog(Estimators(1.0)) < len(NAMES) / 5
