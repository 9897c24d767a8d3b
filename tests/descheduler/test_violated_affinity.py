"""Leaving a cluster that the policy no longer selects, and how the old copy is handed over."""

import pytest

from tests.descheduler.karmada import placed
from tests.descheduler.world import World, cluster, only

PROD = {"env": "prod"}
IN_PROD = {"labelSelector": {"matchLabels": PROD}}


def relabelled_world(*more, west=None, flags=(), **options):
    """East has lost its label."""
    options = {"targets": {"east": 2, "west": 2}, "placement": {"clusterAffinity": IN_PROD}} | options
    clusters = (cluster("east"), west or cluster("west", labels=PROD))
    return World(*clusters, placed(**options), *more, config=only("ViolatedAffinity"), flags=flags)


def reasons(world):
    return [reason for kind, reason, _ in world.events if kind == "Deployment"]


@pytest.mark.parametrize("strategy", ["StaticWeight", "DynamicWeight", "Aggregated"])
async def test_the_cluster_becomes_an_eviction_task_in_one_write(strategy):
    world = relabelled_world(strategy=strategy)
    await world.round()
    task = {
        "fromCluster": "east",
        "replicas": 2,
        "purgeMode": "Gracefully",
        "suppressDeletion": True,
        "producer": "moorage-descheduler",
        "reason": "ViolatedAffinity",
        "message": "east has no label env; needs env=prod",
    }
    assert world.writes == [("web", {"clusters": [{"name": "west", "replicas": 2}], "gracefulEvictionTasks": [task]})]


async def test_the_old_copy_outlasts_a_health_report_from_before_the_move():
    world = relabelled_world()
    await world.round()
    running = []
    for _ in range(4):
        await world.react()
        running.append(world.running())
    assert running == [{"east": 2, "west": 2}, {"east": 2, "west": 4}, {"west": 4}, {"west": 4}]
    assert (world.tasks(), reasons(world)) == ({}, ["DescheduleBindingSucceed", "DescheduleMoveFinished"])


async def test_the_old_copy_outlasts_karmadas_timeout_when_its_replacements_do_not_start():
    world = relabelled_world()
    world.usable["west"] = 2
    for _ in range(12):
        await world.tick()
    assert world.running() == {"east": 2, "west": 2}
    assert reasons(world) == ["DescheduleBindingSucceed", "DescheduleMoveStalled"]
    assert world.metric("stalled_bindings") == 1

    world.restart()
    await world.round()
    assert world.metric("moving_bindings") == 1
    del world.usable["west"]
    await world.tick()
    assert world.running() == {"west": 4}


async def test_the_old_copy_stays_while_the_new_cluster_is_down_whatever_it_last_reported():
    world = relabelled_world()
    await world.round()
    for _ in range(2):
        await world.react()
    world.add(cluster("west", labels=PROD, ready=False))
    await world.tick()
    assert list(world.tasks()) == ["east"]


async def test_a_move_that_the_scheduler_cannot_make_is_undone():
    world = relabelled_world()
    await world.round()
    world.add(cluster("west", 0, labels=PROD))
    foreign = {"fromCluster": "north", "producer": "TaintManager", "suppressDeletion": True, "new": 1}
    world.change("web", {"spec": {"gracefulEvictionTasks": [*world.tasks().values(), foreign]}})
    await world.schedule()
    await world.tend()
    assert (world.targets(), world.tasks()) == ({"east": 2, "west": 2}, {"north": foreign})
    assert reasons(world)[-1] == "DescheduleMoveUndone"


async def test_a_move_that_no_scheduler_takes_up_is_undone():
    world = relabelled_world()
    await world.round()
    await world.tend()
    world.wait(599)
    await world.tend()
    assert list(world.tasks()) == ["east"]
    world.wait(1)
    await world.tend()
    assert (world.targets(), world.tasks()) == ({"east": 2, "west": 2}, {})


async def test_a_move_is_not_undone_when_the_scheduler_would_then_delete_the_last_copy():
    world = relabelled_world()
    await world.round()
    world.change("west", {"metadata": {"labels": None}})
    for _ in range(8):
        await world.tick()
    assert (world.targets(), world.running()) == ({}, {"east": 2})


@pytest.mark.parametrize("strategy", ["StaticWeight", "DynamicWeight"])
@pytest.mark.parametrize(
    "west",
    [
        cluster("west"),
        cluster("west", 3, labels=PROD, allocated={"cpu": 2}),
        cluster("west", labels=PROD, ready=False),
        cluster("west", labels=PROD, taints=["maintenance:NoSchedule"]),
    ],
    ids=["no match", "no room", "not ready", "tainted"],
)
async def test_replicas_with_nowhere_to_go_stay(west, strategy):
    world = relabelled_world(west=west, strategy=strategy)
    assert (await world.round(), world.writes) == ({"NowhereToGo": 1}, [])


@pytest.mark.parametrize(
    ("options", "held"),
    [
        ({"ready": {"west": 1}}, {"Unhealthy": 1}),
        ({"reports": []}, {"Unhealthy": 1}),
        ({"patch": {"spec": {"gracefulEvictionTasks": [{"fromCluster": "north"}]}}}, {"Unsettled": 1}),
        ({"patch": {"spec": {"suspension": {"scheduling": True}}}}, {"Suspended": 1}),
        ({"scheduler_name": "someone-elses"}, {}),
        ({"patch": {"metadata": {"labels": None}}}, {}),
        ({"kind": "StatefulSet"}, {}),
        ({"strategy": "Duplicated", "replicas": 2}, {}),
        ({"targets": {"east": 0, "west": 2}}, {}),
        ({"targets": {"gone": 2, "west": 2}}, {}),
        ({"flags": ["--disable-plugins=ClusterAffinity"]}, {}),
    ],
)
async def test_only_healthy_settled_workloads_of_this_scheduler_move(options, held):
    world = relabelled_world(**options)
    assert (await world.round(), world.writes) == (held, [])


async def test_a_cluster_whose_labels_cannot_be_read_is_not_left():
    world = relabelled_world(cluster("east", patch={"metadata": {"labels": {"env": 7}}}))
    assert (await world.round(), world.writes) == ({}, [])


async def test_an_overflow_affinity_is_no_violation():
    term = {"affinityName": "main", **IN_PROD, "overflowAffinities": [{"affinityName": "any"}]}
    world = relabelled_world(placement={"clusterAffinities": [term]}, term="main")
    assert (await world.round(), world.writes) == ({}, [])


async def test_a_fall_back_to_the_next_term_evicts_the_clusters_that_still_match_too():
    terms = [{"affinityName": "main", **IN_PROD}, {"affinityName": "spare", "clusterNames": ["north"]}]
    full = cluster("west", 2, labels=PROD, allocated={"cpu": 2})
    world = relabelled_world(cluster("north"), west=full, placement={"clusterAffinities": terms}, term="main")
    await world.round()
    assert (world.targets(), list(world.tasks())) == ({}, ["east", "west"])
    await world.tick()
    assert world.running() == {"north": 4}


@pytest.mark.parametrize("strategy", ["StaticWeight", "DynamicWeight"])
async def test_room_that_an_earlier_move_takes_is_not_promised_twice(strategy):
    second = placed("api", targets={"east": 2, "west": 2}, placement={"clusterAffinity": IN_PROD}, strategy=strategy)
    world = relabelled_world(second, west=cluster("west", 7, labels=PROD, allocated={"cpu": 4}), strategy=strategy)
    assert await world.round() == {"NowhereToGo": 1}
    await world.schedule()
    assert await world.round() == {"NowhereToGo": 1}
    assert [name for name, _ in world.writes] == ["api"]


async def test_a_move_waits_when_a_scheduler_unaware_of_earlier_moves_would_overfill_a_cluster():
    options = {"targets": {"east": 4}, "placement": {"clusterAffinity": IN_PROD}, "strategy": "Aggregated"}
    more = (cluster("north", 5, labels=PROD), placed("api", **options))
    world = relabelled_world(*more, west=cluster("west", 6, labels=PROD), **options)
    assert await world.tick() == {"Contended": 1}
    await world.tick()
    assert (world.running("api"), world.running("web")) == ({"west": 4}, {"north": 4})
