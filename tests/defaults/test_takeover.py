"""What Karmada chose stays at a start, and changes safely once something calls for a decision."""

import asyncio
import json
import random

import pytest

from moorage import testing
from tests.descheduler.karmada import placed
from tests.descheduler.world import cluster
from tests.framework.test_metadata import DEPLOYMENTS, FLEET, PciOnly
from tests.plugins.placements import binding
from tests.scheduler.parts import Plane, until
from tests.support.objects import AS_KARMADA, spread

ZONED = [cluster("a", zones=["x"]), cluster("b", zones=["x"]), cluster("c", 50, zones=["y"])]
TWO_ZONES = spread(zone=(2, 2), cluster=(2, 2))


def in_one_zone(strategy, **options):
    replicas = 2 if strategy == "Duplicated" else 4
    return placed(targets={"a": 2, "b": 2}, replicas=replicas, strategy=strategy, placement=TWO_ZONES, **options)


async def at_rest(plane):
    """Once a binding that comes last has been handled, and nothing is queued or under way."""
    plane.add(testing.binding("last", patch={"spec": {"resource": {"uid": "last"}}}))
    await until(lambda: plane.reason("last") and not plane.metric("workqueue_depth", name="scheduler-queue"))
    await asyncio.sleep(0.02)
    plane.delete("last")
    return [each for each in plane.writes if each[0] != "last"]


@pytest.mark.parametrize("seed", range(6))
async def test_a_start_writes_nothing_to_what_the_preset_karmada_has_placed(seed):
    chance = random.Random(seed)
    fleet = [
        cluster(f"c{at}", chance.choice((20, 20, 60)), region=f"r{at % 3}", zones=[f"z{at % 2}"], provider="p")
        for at in range(7)
    ]
    strategies = ["Duplicated", "Duplicated", "StaticWeight", "DynamicWeight", "Aggregated"]
    spreads = [{}, {"zone": (2, 2)}, {"region": (2, 2)}, {"provider": (2, 2)}, {"stage": (1, 2)}]
    plane = Plane(*fleet, config=AS_KARMADA)
    for at in range(60):
        by = {"cluster": chance.choice([(1, 1), (2, 2), (2, 4)]), **chance.choice(spreads)}
        plane.add(binding(chance.randint(1, 12), chance.choice(strategies), name=f"w{at}", spread=by))
    async with plane.scheduling():
        await until(lambda: all(plane.reason(f"w{at}") for at in range(60)))
    settled = [plane.stored(f"w{at}") for at in range(60) if plane.reason(f"w{at}") == "Success"]
    for each in settled:
        each["status"]["schedulerObservedGeneration"] = 1

    taken_over = Plane(*fleet, *settled)
    async with taken_over.scheduling():
        assert await at_rest(taken_over) == []
    otherwise = [each for each in settled if testing.decide(each, fleet).binding["spec"] != each["spec"]]
    assert len(settled) > 30 and otherwise, "the default's rules would have changed some"


@pytest.mark.parametrize("strategy", ["Duplicated", "DynamicWeight"])
async def test_it_stays_until_it_is_scaled_and_then_keeps_its_ready_replicas(strategy):
    plane = Plane(*ZONED, in_one_zone(strategy))
    async with plane.scheduling():
        plane.add(cluster("a", zones=["x"], labels={"owner": "shop"}))
        plane.add(cluster("d", 9, zones=["y"]))
        assert await at_rest(plane) == []
        plane.change("web", {"spec": {"replicas": plane.binding().replicas + 1}})
        await until(lambda: "c" in plane.binding().targets)
    assert plane.binding().targets["a"] >= 2 <= plane.binding().targets["b"]
    assert len(json.loads(plane.binding().annotations["moorage/move"])["goal"]) == 2


async def test_a_duplicated_workload_follows_a_cluster_that_changes_its_zone():
    web = placed(targets={"a": 2, "c": 2}, replicas=2, strategy="Duplicated", placement=TWO_ZONES)
    plane = Plane(*ZONED, cluster("d", zones=["z"]), web)
    async with plane.scheduling():
        assert await at_rest(plane) == []
        plane.add(cluster("c", 50, zones=["x"]))
        await until(lambda: "d" in plane.binding().targets)


@pytest.mark.parametrize(("labels", "moves"), [({"pci": "true"}, True), ({}, False)])
async def test_a_change_of_labels_while_no_scheduler_ran_is_noticed(labels, moves):
    web = placed(targets={"open": 1})
    plane = Plane(*FLEET, web, plugins=[PciOnly], config=DEPLOYMENTS)
    plane.add(testing.workload(web, labels=labels))
    async with plane.scheduling():
        await at_rest(plane)
    assert ("pci" in plane.binding().targets) == moves


async def test_that_look_at_the_labels_applies_none_of_the_new_rules():
    outgrown = placed(targets={"a": 200}, placement=spread(cluster=(1, 2), zone=(1, 2)))
    plane = Plane(cluster("a"), cluster("b", 900, zones=["x"]), outgrown, plugins=[PciOnly], config=DEPLOYMENTS)
    plane.add(testing.workload(outgrown))
    async with plane.scheduling():
        assert await at_rest(plane) == []
