"""Whatever the reserve admits is placed again after any one loss."""

import os
import random

import pytest

from tests.fleet.objects import cluster, service
from tests.support.world import Story, simulated

KINDS = [
    {},
    {},
    {"strategy": "Aggregated"},
    {"strategy": "Aggregated", "max_clusters": 1},
    {"strategy": "StaticWeight"},
    {"strategy": "Duplicated"},
    {"strategy": "Duplicated", "max_clusters": 1},
    {"max_clusters": 2},
]


@simulated
async def filled(chance, regions):
    """More is asked of the fleet than it has. Each service may use two regions or more."""
    clusters = [
        cluster(f"c{n}", chance.randint(10, 50), regions[n % len(regions)]) for n in range(chance.randint(4, 7))
    ]
    story, names = Story(*clusters, config={"survive": "region"}), [each["metadata"]["name"] for each in clusters]
    for number in range(40):
        at = chance.randrange(len(regions) - 1)
        only = chance.choice([None, [*names[at : at + 2], *chance.sample(names[at + 2 :], chance.randint(0, 1))]])
        cpu = chance.choice([0.5, 1, 1, 2, 3])
        story.add(service(f"w{number}", chance.randint(1, 8), only=only, cpu=cpu, **chance.choice(KINDS)))
        if chance.random() < 0.2:
            story.change(chance.choice(list(story.keys)), {"spec": {"replicas": chance.randint(1, 10)}})
        await story.wait(chance.choice([0.1, 10]))
    await story.wait(60)
    refused = [name for name in story.keys if "kept for a failover" in story.message(name)]
    return [story.stored(name) for name in (*names, *story.keys) if name in names or story.targets(name)], refused


def faults(plan, objects):
    """A scale-up that was waiting may go on waiting, or go where its policy says whatever the room."""
    grown = set()
    for stored in (each for each in objects if each["kind"] != "Cluster"):
        each = plan.bindings[stored["spec"]["resource"]["name"]]
        is_copied = stored["spec"]["placement"]["replicaScheduling"]["replicaSchedulingType"] == "Duplicated"
        count = max if is_copied else sum
        if count([0, *each["after"].values()]) < min(count(each["before"].values()), stored["spec"]["replicas"]):
            yield each
        if count([0, *each["after"].values()]) > count(each["before"].values()):
            grown |= each["after"].keys()
    for each in plan.clusters.values():
        if (cpu := each["usage"]["cpu"])["after"] > max(cpu["capacity"], cpu["before"]) and each["name"] not in grown:
            yield each


@pytest.mark.parametrize("seed", range(int(os.environ.get("RESERVE_SEEDS", "12"))))
def test_what_was_admitted_survives_the_loss_of_each_region(summary, seed):
    chance = random.Random(seed)
    regions = ["east", "west", "north"][: chance.randint(2, 3)]
    objects, refused = filled(chance, regions)
    assert refused

    for region in regions:
        plan = summary("--survive=region", f"--fail=region={region}", *objects)
        assert list(faults(plan, objects)) == []
