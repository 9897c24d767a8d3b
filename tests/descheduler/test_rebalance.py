"""Going back to what a fresh decision would give, in steps that stop few replicas at once."""

import pytest

from moorage import Plugin
from tests.descheduler.karmada import placed
from tests.descheduler.world import World, cluster, only

TERMS = {
    "clusterAffinities": [
        {"affinityName": "first", "clusterNames": ["east"]},
        {"affinityName": "second", "clusterNames": ["west"]},
    ]
}


def recovered_world(*more, east=None, limits=None, rebalance=None, flags=(), plugins=(), args=None, **options):
    """East is back, and the workload is still in west."""
    options = {"targets": {"west": 4}, "strategy": "StaticWeight"} | options
    config = {"strategies": [{"name": "Rebalance", **(rebalance or {})}], "limits": limits or {}}
    clusters = (east or cluster("east"), cluster("west"))
    return World(*clusters, placed(**options), *more, config=config, flags=flags, plugins=plugins, args=args)


async def path_taken(world, ticks=8):
    path = [world.targets()]
    for _ in range(ticks):
        await world.tick(300)
        if world.targets() != path[-1]:
            path.append(world.targets())
    return path[1:]


@pytest.mark.parametrize("strategy", ["StaticWeight", "DynamicWeight"])
async def test_a_scheduler_that_makes_no_moves_is_not_asked_to_take_some_of_a_clusters_replicas(strategy):
    world = recovered_world(targets={"west": 10}, strategy=strategy)
    assert (await world.round(), world.writes) == ({"OtherScheduler": 1}, [])
    assert await path_taken(world) == []


@pytest.mark.parametrize("ahead", [-200, 0, 3600])
async def test_one_request_is_one_fresh_decision_whatever_the_schedulers_clock_says(ahead):
    world = recovered_world(targets={"west": 2}, placement=TERMS, term="second", flags=["--karmada-version=1.19"])
    world.scheduler_clock_ahead = ahead
    await world.tick()
    spec, status = world.bindings["web"]["spec"], world.bindings["web"]["status"]
    assert world.targets() == {"east": 2}
    assert spec["rescheduleTriggeredAt"] <= status["lastScheduledTime"]


async def test_a_decision_of_this_very_second_is_not_asked_for_again():
    world = World(
        cluster("west"), placed(targets={"west": 1}, replicas=2), config=only("Rebalance"), flags=["--cool-down=0"]
    )
    for _ in range(2):
        await world.react()
    world.add(cluster("east"))
    assert await world.round() == {"CoolingDown": 1}


@pytest.mark.parametrize(("percent", "writes"), [(None, 0), (11, 0), (10, 1)])
async def test_the_gain_has_to_pass_the_threshold(percent, writes):
    world = recovered_world(targets={"east": 4, "west": 6}, rebalance={"minGainPercent": percent})
    await world.round()
    assert (len(world.requests), world.metric("held_total", reason="SmallGain")) == (writes, 1 - writes)


@pytest.mark.parametrize("strategy", ["Duplicated", "StaticWeight", "DynamicWeight", "Aggregated"])
async def test_a_workload_returns_to_its_first_choice_without_a_gap(strategy):
    world = recovered_world(placement=TERMS, term="second", strategy=strategy)
    await world.round()
    assert (world.targets(), list(world.tasks())) == ({}, ["west"])
    running = []
    for _ in range(3):
        await world.react()
        running.append(world.running())
    assert running == [{"west": 4}, {"east": 4, "west": 4}, {"east": 4}]
    assert await path_taken(world) == []


@pytest.mark.parametrize("strategy", ["Duplicated", "StaticWeight"])
async def test_a_first_choice_without_room_is_not_returned_to(strategy):
    world = recovered_world(east=cluster("east", 3), placement=TERMS, term="second", strategy=strategy)
    assert (await world.round(), world.writes) == ({"NowhereToGo": 1}, [])


async def test_the_estimators_are_asked_when_the_scheduler_asks_them():
    config = only("Rebalance", predictWithEstimators=True)
    world = World(cluster("east"), cluster("west"), placed(targets={"west": 4}, strategy="StaticWeight"), config=config)
    world.usable["east"] = 0
    assert (await world.round(), world.writes) == ({"NowhereToGo": 1}, [])


async def test_a_duplicated_workload_stays_when_its_first_choice_fails_again_at_once():
    world = recovered_world(placement=TERMS, term="second", strategy="Duplicated")
    await world.round()
    world.add(cluster("east", taints=["cluster.karmada.io/not-ready:NoSchedule"]))
    await world.tick()
    assert (world.targets(), world.tasks(), world.running()) == ({"west": 4}, {}, {"west": 4})


async def test_the_scheduler_must_be_known_to_keep_off_an_evicted_cluster():
    flags = ["--disable-plugins=ClusterEviction", "--enable-empty-workload-propagation"]
    weights = {"staticWeightList": [{"targetCluster": {"clusterNames": ["east"]}, "weight": 1}]}
    world = recovered_world(placement={"replicaScheduling": {"weightPreference": weights}}, flags=flags)
    assert (await world.round(), world.writes) == ({"NowhereToGo": 1}, [])


async def test_an_aggregated_workload_does_not_chase_the_roomiest_cluster():
    world = recovered_world(east=cluster("east", 500), strategy="Aggregated")
    assert (await world.round(), world.writes) == ({"SmallGain": 1}, [])


async def test_an_aggregated_workload_is_gathered_onto_fewer_clusters():
    world = recovered_world(east=cluster("east", 500), targets={"east": 2, "west": 2}, strategy="Aggregated")
    assert await path_taken(world) == [{"east": 4}]


async def test_an_aggregated_workload_comes_back_from_its_overflow():
    term = TERMS["clusterAffinities"][0] | {"overflowAffinities": TERMS["clusterAffinities"][1:]}
    world = recovered_world(placement={"clusterAffinities": [term]}, term="first", strategy="Aggregated")
    assert await path_taken(world) == [{"east": 4}]


async def test_the_schedulers_plugins_take_part_in_the_prediction():
    class NotEast(Plugin):
        def filter(self, cycle, cluster):
            return "is east" if cluster.name == "east" else None

    world = recovered_world(plugins=[NotEast])
    assert (await world.round(), world.writes) == ({}, [])


async def test_an_aggregated_workload_returns_to_the_cheapest_cluster():
    args = {"ClusterProperty": {"label": "cost"}, "PreferHighScore": {}}
    world = recovered_world(east=cluster("east", 10, labels={"cost": "1"}), strategy="Aggregated", args=args)
    world.change("west", {"metadata": {"labels": {"cost": "2"}}})
    assert await path_taken(world) == [{"east": 4}]
