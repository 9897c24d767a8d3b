"""Scheduler and descheduler together, on seeded fleets that fail, recover, shrink and lose labels."""

import random

import pytest

from moorage import testing
from tests.descheduler.world import World, cluster, only

SEEDS = range(80)
PROD = {"env": "prod"}
IN_PROD = {"labelSelector": {"matchLabels": PROD}}
OUTAGE = "cluster.karmada.io/not-ready:NoSchedule"
QUIET_TICKS, MOST_TICKS = 3, 60
FURTHER_PLUGINS = [
    {},
    {},
    {"CapacityFit": {}, "TopologySpread": {}},
    {"ReplicaLimits": {"rules": [{"minReplicas": 2, "maxReplicas": 7}]}},
    {"ClusterProperty": {"free": "cpu", "order": "Descending"}, "PreferHighScore": {}, "CapacityFit": {}},
]


def random_binding(chance, name, names):
    first = {"affinityName": "first", "clusterNames": chance.sample(names, chance.randint(1, 2))}
    placement = chance.choice(
        [
            {},
            {"clusterAffinity": IN_PROD},
            {"clusterAffinities": [first, {"affinityName": "second", **IN_PROD}]},
            {"clusterAffinities": [first | {"overflowAffinities": [{"affinityName": "more", **IN_PROD}]}]},
        ]
    )
    return testing.binding(
        name,
        replicas=chance.randint(1, 12),
        requests={"cpu": 1},
        strategy=chance.choice(["Duplicated", "StaticWeight", "DynamicWeight", "DynamicWeight", "Aggregated"]),
        max_clusters=chance.choice([None, None, 1, 2]),
        placement=placement,
    )


async def disturbed_world(chance):
    """Workloads that were placed while some clusters were out, on a fleet that has changed since."""
    names = [f"c{number}" for number in range(chance.randint(2, 5))]
    sizes = {name: chance.randint(15, 80) for name in names}
    out = chance.sample(names, chance.randint(0, len(names) - 1))
    limits = {"maxMoving": chance.choice([1, 5]), "coolDown": "0"}
    config = only("UnschedulableReplicas", "ViolatedAffinity", "Rebalance", limits=limits)
    config["strategies"][2]["minGainPercent"] = chance.choice([0, 20])
    clusters = (cluster(name, sizes[name], labels=PROD, taints=[OUTAGE] if name in out else []) for name in names)
    flags = ["--enable-empty-workload-propagation"] if chance.random() < 0.2 else []
    world = World(*clusters, config=config, flags=flags, args=chance.choice(FURTHER_PLUGINS))
    for number in range(chance.randint(1, 6)):
        world.add(random_binding(chance, f"w{number}", names))
        await world.react()
    for name in names:
        world.change(name, {"spec": {"taints": None}})
        if chance.random() < 0.25:
            world.change(name, {"metadata": {"labels": None}})
        if chance.random() < 0.3:
            world.usable[name] = chance.randint(0, world.ready[name].total() + 2)
            while world.ready[name].total() > world.usable[name]:
                world.ready[name][world.ready[name].most_common(1)[0][0]] -= 1
    for _ in range(4):
        await world.react()
    return world


async def checked_tick(world):
    """A round and all that follows from it. Returns whether the descheduler wrote."""
    written, before = len(world.writes), {name: world.running(name) for name in world.bindings}
    world.wait(120)
    await world.round()
    moved = {name for name, _ in world.writes[written:]}
    for _ in range(3):
        await world.react()
        for name in moved:
            running, replicas = world.running(name), world.bindings[name]["spec"]["replicas"]
            floor = min(replicas, sum(before[name].values()))
            assert sum(running.values()) >= floor, (name, before[name], running, world.writes[written:])
            if before[name].keys() - running.keys():
                assert sum(running.values()) >= replicas, (name, before[name], running, world.writes[written:])
    return len(world.writes) > written


@pytest.mark.parametrize("seed", SEEDS)
async def test_they_come_to_rest_and_never_stop_a_ready_replica(seed):
    chance = random.Random(seed)
    world, quiet = await disturbed_world(chance), 0
    for _ in range(MOST_TICKS):
        quiet = 0 if await checked_tick(world) else quiet + 1
        if quiet == QUIET_TICKS:
            break
    assert quiet == QUIET_TICKS, world.writes[-8:]

    # A new descheduler does not know where each workload came from, so it may take one back there, once.
    world.restart()
    for _ in range(QUIET_TICKS):
        await world.tick(86400)
    at_rest = dict(world.bindings)
    world.restart()
    await world.tick(86400)
    assert world.bindings == at_rest
