"""What keeps a handover safe beside a scheduler that makes no moves."""

import pytest

from tests.descheduler.karmada import report, timestamp
from tests.descheduler.test_rebalance import TERMS, recovered_world
from tests.descheduler.world import cluster

DOWN = cluster("east", taints=["down:NoExecute"])


def returning_world(**options):
    return recovered_world(placement=TERMS, term="second", **options)


async def begun(**options):
    world = returning_world(**options)
    await world.round()
    await world.schedule()
    assert (world.targets(), list(world.tasks())) == ({"east": 4}, ["west"])
    return world


def evict_east(world):
    world.add(DOWN)
    world.change("web", {"spec": {"clusters": None}})


async def test_it_is_made_only_once_the_scheduler_has_passed_a_request_over():
    world = returning_world()
    await world._rounds.run_one()
    for _ in range(3):
        world.wait(3600)
        await world._rounds.follow_requests()
        await world._rounds.run_one()
    assert (world.requests, world.writes, world.targets()) == (["web"], [], {"west": 4})
    await world.schedule()
    await world._rounds.follow_requests()
    assert list(world.tasks()) == ["west"]
    assert "moorage/move-request" not in world.bindings["web"]["metadata"]["annotations"]


async def test_a_task_of_the_first_release_is_brought_to_an_end():
    task = {
        "fromCluster": "west",
        "replicas": 4,
        "purgeMode": "Gracefully",
        "suppressDeletion": True,
        "producer": "moorage-descheduler",
        "reason": "Rebalance",
        "message": "the affinity term first can take it again",
    }
    patch = {"spec": {"gracefulEvictionTasks": [task]}}
    reports = [report("east", 4), report("west", 4)]
    world = recovered_world(targets={"east": 4}, placement=TERMS, term="first", reports=reports, patch=patch)
    await world.tend()
    assert world.tasks() == {"west": task | {"suppressDeletion": False}}


async def test_a_report_from_before_the_cluster_was_a_target_releases_nothing():
    world = returning_world()
    await world.round()
    world.report(report("east", 4), report("west", 4))
    await world.tend()
    await world.schedule()
    await world.tend()
    assert world.tasks()["west"]["suppressDeletion"] is True
    for ready in (0, 4):
        world.report(report("east", 4, ready), report("west", 4))
        await world.tend()
    assert world.tasks()["west"]["suppressDeletion"] is False


async def test_a_scheduler_that_starts_at_the_term_in_use_is_led_to_the_earlier_one():
    world = returning_world()
    await world.round()
    failed = {"type": "Scheduled", "status": "False", "reason": "NoClusterFit", "message": "west is being evicted"}
    world.change("web", {"status": {"conditions": [failed]}})
    generation = world.bindings["web"]["metadata"]["generation"]
    await world.tend()
    stored = world.bindings["web"]
    assert (stored["status"]["schedulerObservingAffinityName"], list(world.tasks())) == ("first", ["west"])
    assert stored["metadata"]["generation"] > generation

    world.wait(5)
    await world.tend()
    assert (world.targets(), world.bindings["web"]["status"]["schedulerObservingAffinityName"]) == (
        {"west": 4},
        "second",
    )


@pytest.mark.parametrize(("version", "held"), [("1.18", {"OtherScheduler": 1}), ("1.19", {})])
async def test_it_does_not_begin_if_such_a_scheduler_would_find_room_in_the_term_in_use(version, held):
    terms = {"clusterAffinities": [TERMS["clusterAffinities"][0], {"affinityName": "second"}]}
    world = recovered_world(cluster("north"), placement=terms, term="second", flags=[f"--karmada-version={version}"])
    assert await world.round() == held


async def test_an_undo_puts_the_affinity_term_back():
    world = await begun()
    evict_east(world)
    await world.schedule()
    await world.tend()
    assert world.bindings["web"]["status"]["conditions"][0]["status"] == "True"
    world.add(cluster("east"))
    world.change("web", {"spec": {"replicas": 5}})
    await world.schedule()
    assert (world.targets(), world.tasks()) == ({"west": 5}, {})


@pytest.mark.parametrize("replicas", [2, 6])
async def test_a_workload_that_was_scaled_meanwhile_is_put_back_too(replicas):
    world = await begun()
    world.change("web", {"spec": {"replicas": replicas}})
    evict_east(world)
    await world.schedule()
    await world.tend()
    await world.schedule()
    assert (world.targets(), world.tasks()) == ({"west": replicas}, {})


async def test_an_undo_keeps_a_rebalancers_request():
    world = await begun()
    evict_east(world)
    asked = timestamp(world.now + 30)
    world.change("web", {"spec": {"rescheduleTriggeredAt": asked}})
    await world.schedule()
    await world.tend()
    assert (world.targets(), world.bindings["web"]["spec"]["rescheduleTriggeredAt"]) == ({"west": 4}, asked)


async def test_without_quota_for_both_copies_it_does_not_begin():
    world = returning_world()
    world.quota = 7
    assert (await world.round(), world.writes) == ({"NowhereToGo": 1}, [])


async def test_one_that_quota_lets_neither_end_nor_be_undone_counts_as_stalled():
    world = returning_world()
    await world.round()
    world.quota = 0
    for _ in range(12):
        await world.schedule()
        await world.tend()
        world.wait(60)
    assert (list(world.tasks()), world.metric("stalled_bindings")) == (["west"], 1)


async def test_a_copy_that_would_lose_its_dependencies_is_not_evicted():
    world = returning_world(patch={"spec": {"propagateDeps": True}}).describe()
    assert (await world.round(), world.writes) == ({"ReadyReplicasAtRisk": 1}, [])


async def test_a_kind_that_is_only_called_healthy_does_not_move():
    healthy = [{"clusterName": "west", "applied": True, "health": "Healthy"}]
    world = returning_world(kind="Pod", reports=healthy, rebalance={"additionalKinds": ["Pod"]})
    assert (await world.round(), world.writes) == ({"CannotOverlap": 1}, [])


async def test_a_workload_is_not_moved_back_while_the_fleet_stays_as_it_is():
    world = recovered_world(targets={"west": 1}, strategy="DynamicWeight")
    for busy, expected in (("west", "east"), ("east", "east")):
        for name in ("east", "west"):
            world.change(name, {"status": {"resourceSummary": {"allocated": {"cpu": "60" if name == busy else "1"}}}})
        await world.tick(3600)
        assert world.targets() == {expected: 1}
