"""Moves that want the same room."""

import random

import pytest

from tests.descheduler.karmada import placed
from tests.descheduler.world import cluster
from tests.moves.simulation import DOWN, Simulation
from tests.support.world import simulated

NAMES = [f"w{at}" for at in range(4)]


def four_of_eight_replicas(*others, strategy="Aggregated", **options):
    options_of_each = {"targets": {"a": 8}, "placement": {"clusterAffinity": {"clusterNames": ["a"]}}}
    bindings = [placed(name, strategy=strategy, **options_of_each) for name in NAMES]
    return Simulation(cluster("a"), *others, *bindings, **options)


def send_all(world, *clusters):
    for name in NAMES:
        world.send(*clusters, name=name)


def places(world):
    return sorted(sorted(world.ready(name).items()) for name in NAMES)


@pytest.mark.parametrize("estimators", [False, True])
@pytest.mark.parametrize("strategy", ["Aggregated", "DynamicWeight"])
@simulated
async def test_those_that_fit_arrive_and_the_others_stay_until_there_is_room(strategy, estimators):
    world = four_of_eight_replicas(cluster("b", 17), strategy=strategy, estimators=estimators)
    send_all(world, "b")
    await world.run(2)
    waiting = [name for name in NAMES if world.reason(name) == "Unschedulable"]
    assert len(waiting) == 2
    assert "the rest is promised to workloads that are moving there" in world.message(waiting[0])
    await world.run(200)
    assert places(world) == [[("a", 8)]] * 2 + [[("b", 8)]] * 2
    assert [world.history[name] for name in waiting] == [[{"a": 8}]] * 2

    world.add(cluster("b", 40))
    await world.run(400, until=lambda: places(world) == [[("b", 8)]] * 4)
    assert ([world.lowest[name] for name in NAMES], world.told("MoveGivenUp")) == ([8] * 4, [])


@simulated
async def test_they_choose_clusters_that_others_have_not_been_promised():
    world = four_of_eight_replicas(cluster("b", 24), cluster("c", 9))
    send_all(world, "b", "c")
    await world.run(120)
    assert places(world) == [[("b", 8)]] * 3 + [[("c", 8)]]


@simulated
async def test_a_promise_outlasts_the_leader_and_ends_with_its_move():
    world = four_of_eight_replicas(cluster("b", 9))
    world.start_seconds = (10_000, 10_000)
    world.send("b", name="w0")
    await world.run(2)
    world.kill_chance = 1
    world.scale(7, name="w3")
    await world.react()
    world.kill_chance = 0
    await world.run(90)
    world.start_seconds = (3, 3)
    world.send("b", name="w1")
    await world.run(5)
    assert (world.reason("w1"), world.targets("w1")) == ("Unschedulable", {"a": 8})
    await world.run(1200, until=lambda: world.ready("w1") == {"b": 8})
    assert world.move("w0").state == "GivenUp"


@simulated
async def test_a_failover_takes_promised_room():
    either = {"clusterAffinity": {"clusterNames": ["b", "c"]}}
    world = four_of_eight_replicas(cluster("b", 9), cluster("c", 6))
    world.add(placed("urgent", targets={"c": 6}, placement=either, strategy="Aggregated"))
    world.start_seconds = (100, 100)
    world.send("b", name="w0")
    await world.run(2)
    world.taint("c", DOWN)
    await world.run(20, until=lambda: world.targets("urgent") == {"b": 6})


@pytest.mark.parametrize("seed", range(8))
@simulated
async def test_every_move_that_begins_arrives(seed):
    chance = random.Random(seed)
    others = [cluster(name, chance.randint(8, 18)) for name in "bcd"]
    world = four_of_eight_replicas(*others, strategy=chance.choice(["Aggregated", "DynamicWeight"]), seed=seed)
    world.start_seconds, world.lag = (1, 9), (0.2, 3)
    for name in NAMES:
        world.send(*chance.sample("bcd", chance.randint(1, 3)), name=name)
        await world.wait(chance.choice((0, 0.5, 4)))
    await world.run(400)
    assert len(world.told("MoveStarted")) == len(world.told("MoveFinished")) > 0
