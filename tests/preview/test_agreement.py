"""The running scheduler, `moorage plan` and `moorage.testing` end in the same targets.

Nothing here frees room but a preemption. Otherwise the result would depend on when a member reports, which a plan
cannot know.
"""

import json
import os
import random
from pathlib import Path

import pytest

from moorage import testing
from moorage.simulation.members import Timing
from tests.descheduler.world import only
from tests.moves.simulation import DRAIN
from tests.sharing import objects as gpus
from tests.sharing.world import World as GpuWorld
from tests.support.objects import SETTLED
from tests.support.workloads import workload_of
from tests.support.world import HEADER, Story, simulated

SEEDS = range(int(os.environ.get("AGREEMENT_SEEDS", "25")))
STRATEGIES = ("Duplicated", "StaticWeight", "DynamicWeight", "Aggregated")
PLUGINS = ([], [], ["--preset=karmada"], ["--plugins=*,CapacityFit"], ["--plugins=*,StayPut"])


def a_fleet(chance):
    return [
        testing.cluster(
            f"c{n}",
            allocatable={"cpu": chance.choice([8, 16, 16, 40])},
            region=f"r{n % 3}",
            labels={"tier": chance.choice("ab")},
            ready=chance.random() > 0.1,
        )
        for n in range(chance.randint(2, 6))
    ]


def a_binding(chance, name):
    placement = chance.choice(
        [
            {},
            {"clusterAffinity": {"labelSelector": {"matchLabels": {"tier": "a"}}}},
            {"clusterAffinities": [{"affinityName": f"t{n}", "clusterNames": [f"c{n}"]} for n in range(2)]},
            {
                "spreadConstraints": [
                    {"spreadByField": by, "minGroups": 2, "maxGroups": 2} for by in ("region", "cluster")
                ]
            },
        ]
    )
    size = {"replicas": chance.randint(0, 9), "requests": {"cpu": chance.choice([1, 2])}}
    return testing.binding(name, strategy=chance.choice(STRATEGIES), placement=placement, **size)


@simulated
async def by_the_loop(fleet, bindings, flags):
    # The members take so long that no summary changes before the last decision.
    world = Story(*fleet, flags=flags, timing=Timing(lambda: 600, lambda: 600))
    for each in bindings:
        world.add(each)
        await world.wait(0.5)
    return {name: world.targets(name) for name in world.keys}


@pytest.mark.parametrize("seed", SEEDS)
def test_new_workloads_end_in_the_same_clusters(placed, seed):
    chance = random.Random(seed)
    fleet, flags = a_fleet(chance), chance.choice(PLUGINS)
    bindings = {f"w{n}": a_binding(chance, f"w{n}") for n in range(8)}

    with testing.Scheduler(fleet, flags=flags) as scheduler:
        tested = {name: scheduler.place(each).targets for name, each in bindings.items()}

    assert any(tested.values()) or not any(each["status"]["conditions"][0]["status"] == "True" for each in fleet)
    assert by_the_loop(fleet, bindings.values(), flags) == tested
    assert placed(*flags, *fleet, *bindings.values()) == tested


@simulated
async def moved_by_the_loop(fleet, before, edit):
    world = Story(*fleet, before, workload_of(before))
    await world.wait(20)
    world.change("web", edit)
    await world.wait(300)
    return world.targets("web")


@pytest.mark.parametrize("seed", SEEDS)
def test_an_edit_ends_in_the_same_clusters(placed, seed):
    chance = random.Random(seed)
    fleet = [testing.cluster(name, allocatable={"cpu": chance.choice([32, 64])}) for name in "abcd"]
    shape = {"strategy": chance.choice(STRATEGIES[:2]), "replicas": chance.randint(1, 8), "requests": {"cpu": 1}}
    within = [{"clusterAffinity": {"clusterNames": chance.sample("abcd", chance.randint(1, 3))}} for _ in range(2)]
    targets = testing.decide(testing.binding("web", placement=within[0], **shape), fleet).targets
    before = testing.binding("web", placement=within[0], targets=targets, patch={"status": SETTLED}, **shape)
    edit = {"spec": {"placement": within[1], "replicas": chance.randint(1, 8)}}
    after = testing._objects.merged(before, edit | {"metadata": {"generation": 2}})

    decided = testing.decide(after, [*fleet, workload_of(after)]).targets

    assert moved_by_the_loop(fleet, before, edit) == decided
    assert placed(*fleet, after) == {"web": decided}


@simulated
async def preempted_by_the_loop(sizes, running, urgent):
    world = GpuWorld(sizes, gpus.config())
    for each in running:
        world.submit(each)
    await world.wait(30)
    world.submit(urgent)
    await world.wait(60)
    return {name: world.targets(name) for name in world.keys}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_preemption_has_the_same_victims(placed, seed):
    chance = random.Random(seed)
    sizes, priorities, running = {"a": 8, "b": 8}, iter(chance.sample(range(50), 16)), []
    for name in sizes:
        for count in chance.choice([(8,), (4, 4), (2, 2, 4), (2, 2, 2, 2)]):
            pinned = {"clusterAffinity": {"clusterNames": [name]}}
            running.append(gpus.workload(f"w{len(running)}", count, next(priorities), on=name, placement=pinned))
    urgent = gpus.workload("urgent", chance.choice([2, 4, 8]), 99)
    fleet = [gpus.cluster(name, 8, used=8) for name in sizes]
    workloads = [workload_of(each) for each in (*running, urgent)]
    Path("config.yaml").write_text(json.dumps(HEADER | {"kind": "SchedulerConfiguration"} | gpus.config()))

    with testing.Scheduler([*fleet, *running, *workloads], config=gpus.config()) as scheduler:
        outcome = scheduler.place(urgent)
    live = preempted_by_the_loop(sizes, running, urgent)

    assert live["urgent"] == outcome.claim != {}
    assert {f"default/{name}-job" for name, targets in live.items() if not targets} == outcome.victims.keys()
    assert placed("--config=config.yaml", *fleet, *running, urgent) == live


@simulated
async def drained_by_the_descheduler(objects):
    world = Story(*objects, strategies=only("Drain"))
    world.change("a", {"spec": {"taints": [DRAIN]}})
    await world.wait(300)
    return {name: world.targets(name) for name in world.keys}


def test_a_drain_moves_and_leaves_the_same_workloads(placed):
    def running(name, cpu=1, pod=None, **options):
        binding = testing.binding(name, requests={"cpu": cpu}, targets={"a": 1}, patch={"status": SETTLED}, **options)
        return [binding, workload_of(binding, pod=pod)]

    volume = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    objects = [
        testing.cluster("a", allocated={"cpu": 23}),
        testing.cluster("b", allocatable={"cpu": 10}),
        *running("web"),
        *running("large", cpu=20),
        *running("job", kind="Job"),
        *running("db", pod=volume),
    ]
    expected = {"web": {"b": 1}, "large": {"a": 1}, "job": {"a": 1}, "db": {"a": 1}}
    assert drained_by_the_descheduler(objects) == expected
    # A plan takes a manifest for an edit, so it gets only the one that has something to lose.
    stored = [each for each in objects if each["kind"] in ("Cluster", "ResourceBinding")]
    assert placed("--drain=a", *stored, objects[-1]) == expected
