"""Taking stuck replicas back: how many, from which bindings, and when not."""

import pytest

from moorage.api import history
from tests.descheduler.karmada import placed, report
from tests.descheduler.world import World, cluster
from tests.support.objects import decoded

NO_COOL_DOWN = "--cool-down=0"


def stuck_world(*flags, stuck=3, **options):
    """By default three of the four replicas in east are stuck."""
    options = {"targets": {"east": 4, "west": 5}, "ready": {"east": 1}} | options
    world = World(cluster("east"), cluster("west"), placed(**options), flags=flags)
    world.stuck = {"east": stuck}
    return world


async def place_the_rest_in_west(world):
    world.usable["east"] = 0
    await world.schedule()
    assert sum(world.targets().values()) == world.bindings["web"]["spec"]["replicas"]


@pytest.mark.parametrize(
    ("given", "ready", "stuck", "left"),
    [(10, 6, 4, 6), (10, 8, 4, 8), (10, 2, 3, 7), (3, 0, 3, 0), (3, 0, 4, 3), (3, 1, 0, 3), (3, 3, 2, 3)],
)
async def test_a_cluster_loses_its_stuck_replicas_but_never_ready_ones(given, ready, stuck, left):
    world = stuck_world(targets={"east": given, "west": 5}, ready={"east": ready}, stuck=stuck)
    await world.round()
    assert world.targets() == {"east": left, "west": 5}
    assert world.metric("replicas_total", result="success") == given - left


async def test_the_history_names_the_strategy_and_then_the_scheduler():
    world = stuck_world()
    await world.round()
    await place_the_rest_in_west(world)
    assert [
        (each.by, each.need, history.route(each), each.cause) for each in history.of(decoded(world.bindings["web"]))
    ] == [
        (
            "descheduler",
            "UnschedulableReplicas",
            "east=4, west=5 -> east=1, west=5",
            "replicas could not be scheduled in east=3",
        ),
        ("scheduler", "ReplicasChanged", "east=1, west=5 -> east=1, west=8", "spec.replicas is 9, and it had 6"),
    ]


async def test_only_counts_change_and_an_emptied_entry_stays_with_its_unknown_fields():
    entries = [{"name": "west", "replicas": 5, "new": 1}, {"name": "east", "replicas": 4, "new": 2}]
    world = stuck_world(ready={"east": 0}, stuck=4, patch={"spec": {"clusters": entries}})
    await world.round()
    assert world.writes == [("web", {"clusters": [entries[0], {"name": "east", "new": 2}]})]


async def test_the_binding_and_its_workload_get_the_event_that_karmada_gives():
    world = stuck_world(ready={"east": 1, "west": 4})
    world.stuck["west"] = 1
    await world.round()
    message = (
        "Binding has been descheduled, 3 replica(s) in cluster(east), 1 replica(s) in cluster(west), "
        "4 total descheduled replica(s)"
    )
    assert world.events == [(kind, "DescheduleBindingSucceed", message) for kind in ("ResourceBinding", "Deployment")]


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "Aggregated"},
        {"scheduler_name": "someone-elses"},
        {"patch": {"metadata": {"labels": None}}},
        {"patch": {"spec": {"gracefulEvictionTasks": [{"fromCluster": "north"}]}}},
        {"reports": []},
        {"reports": [report("east", 4, 1) | {"status": {"readyReplicas": "one"}}]},
        {"reports": [report("east", 4, 1, replicas=5, updatedReplicas=3)]},
    ],
    ids=["aggregated", "any scheduler", "unclaimed", "failing over", "no status", "odd status", "surging rollout"],
)
async def test_it_acts_where_karmada_would(options):
    world = stuck_world(**options)
    world.stuck["west"] = 0
    await world.round()
    assert world.targets() == {"east": 1, "west": 5}


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "StaticWeight"},
        {"strategy": "Duplicated", "replicas": 4, "targets": {"east": 4}},
        {"kind": "StatefulSet"},
        {"patch": {"spec": {"resource": {"apiVersion": "example.com/v1"}}}},
        {"namespace": ""},
        {"annotations": {"policy.karmada.io/applied-placement": "{"}},
        {"ready": {}},
    ],
    ids=["static", "duplicated", "unlisted kind", "other group", "cluster-scoped", "bad annotation", "all ready"],
)
async def test_other_bindings_cost_no_question(options):
    world = stuck_world(**options)
    assert (await world.round(), world.asked, world.writes) == ({}, [], [])


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ({"metadata": {"deletionTimestamp": "2025-01-01T00:00:00Z"}}, "Deleting"),
        ({"spec": {"suspension": {"scheduling": True}}}, "Suspended"),
        ({"spec": {"suspension": {"dispatching": True}}}, "Suspended"),
        ({"spec": {"suspension": {"dispatchingOnClusters": {"clusterNames": ["west"]}}}}, "Suspended"),
        ({"spec": {"replicas": 12}}, "Unsettled"),
        ({"spec": {"rescheduleTriggeredAt": "2026-01-01T00:00:00Z"}}, "Unsettled"),
        ({"spec": {"placement": {"clusterAffinity": {"exclude": ["west"]}}}}, "Unsettled"),
        ({"spec": {"schedulePriority": "high"}}, "Unsettled"),
        ({"status": {"schedulerObservedGeneration": 0}}, "Unsettled"),
        ({"status": {"conditions": [{"type": "Scheduled", "status": "False"}]}}, "Unsettled"),
        ({"status": {"aggregatedStatus": [report("east", 7, 1)]}}, "ReductionPending"),
        ({"status": {"aggregatedStatus": [report("east", 4, 1, replicas=7, updatedReplicas=0)]}}, "ReductionPending"),
        ({"status": {"aggregatedStatus": [{"clusterName": "east", "applied": False}]}}, "ReductionPending"),
    ],
)
async def test_a_binding_that_is_not_at_rest_is_left_alone(patch, reason):
    world = stuck_world(patch=patch)
    assert (await world.round(), world.writes) == ({reason: 1}, [])


@pytest.mark.parametrize("listed", ["StatefulSet", "StatefulSet.apps", "Job,StatefulSet"])
async def test_a_flag_lists_further_kinds(listed):
    world = stuck_world(f"--additional-kinds={listed}", kind="StatefulSet").describe()
    await world.round()
    assert world.targets() == {"east": 1, "west": 5}


async def test_a_silent_estimator_costs_only_its_own_cluster():
    world = stuck_world(ready={"east": 1, "west": 0})
    await world.round()
    assert world.targets() == {"east": 1, "west": 5}

    world = stuck_world()
    world.stuck = {}
    assert await world.round() == {"NoEstimate": 1}


@pytest.mark.parametrize(
    "stale",
    [
        report("east", 8, 1),
        report("east", 8, 1, replicas=10, updatedReplicas=3),
        report("east", 8, 1) | {"status": {"active": 8}},
    ],
    ids=["plain", "in a rollout", "of a kind without counts"],
)
async def test_the_same_stuck_replicas_are_not_taken_twice(stale):
    world = stuck_world(NO_COOL_DOWN, targets={"east": 8, "west": 1}, reports=[stale, report("west", 1)])
    await world.round()
    await place_the_rest_in_west(world)
    world.stuck["west"] = 0
    assert await world.round() == {"ReductionPending": 1}
    assert world.targets()["east"] == 5

    world.report(report("east", 5, 1), report("west", 4))
    world.stuck["east"] = 2
    await world.round()
    assert world.targets()["east"] == 3


async def test_a_stateful_set_also_loses_the_replicas_that_wait_behind_a_stuck_one():
    in_order = [report("east", 4, 1, replicas=2, updatedReplicas=2), report("west", 5)]
    world = stuck_world("--additional-kinds=StatefulSet", kind="StatefulSet", reports=in_order, stuck=1).describe()
    await world.round()
    assert world.targets() == {"east": 1, "west": 5}


async def test_a_stateful_set_with_pods_to_spare_is_behind_even_in_a_rollout():
    rolling = [report("east", 4, 1, replicas=5, updatedReplicas=3), report("west", 5)]
    world = stuck_world("--additional-kinds=StatefulSet", kind="StatefulSet", reports=rolling).describe()
    assert await world.round() == {"ReductionPending": 1}


def picky_world(placement, *flags, **options):
    binding = placed(targets={"east": 4, "west": 5}, ready={"east": 1}, placement=placement, **options)
    world = World(cluster("east"), cluster("west"), cluster("north"), binding, flags=flags)
    world.usable = {"east": 1, "west": 5}
    return world


FALLING_BACK = {
    "clusterAffinities": [
        {"affinityName": "first", "clusterNames": ["east", "west"]},
        {"affinityName": "second", "clusterNames": ["north"]},
    ]
}


@pytest.mark.parametrize(
    ("placement", "term", "evicted", "outcome"),
    [
        ({"clusterAffinity": {"exclude": ["west"]}}, None, ["west"], {"east": 1, "north": 8}),
        (FALLING_BACK, "first", ["east", "west"], {"north": 9}),
    ],
    ids=["a cluster no longer matches", "the next term"],
)
async def test_ready_replicas_that_the_scheduler_will_then_move_are_kept_running(placement, term, evicted, outcome):
    world = picky_world(placement, term=term)
    await world.round()
    assert list(world.tasks()) == evicted
    for _ in range(4):
        await world.react()
        assert sum(world.running().values()) >= 6
    assert world.running() == outcome


@pytest.mark.parametrize(
    ("placement", "flags"),
    [
        ({"clusterAffinity": {"labelSelector": {"matchLabels": {"lost": "yes"}}}}, []),
        ({"clusterAffinity": {"exclude": ["west"]}}, ["--feature-gates=GracefulEviction=false"]),
    ],
    ids=["no cluster matches", "no graceful eviction"],
)
async def test_nothing_is_taken_when_the_scheduler_would_then_delete_ready_replicas(placement, flags):
    world = picky_world(placement, *flags)
    assert (await world.round(), world.writes) == ({"ReadyReplicasAtRisk": 1}, [])


async def test_reductions_stop_when_the_member_ends_ready_pods_in_place_of_stuck_ones():
    world = stuck_world(
        "--additional-kinds=StatefulSet", NO_COOL_DOWN, kind="StatefulSet", ready={"east": 3}, stuck=1
    ).describe()
    await world.round()
    await place_the_rest_in_west(world)
    world.report(report("east", 3, 2), report("west", 6))
    for _ in range(2):
        assert await world.round() == {"ReadyReplicasAtRisk": 1}
    assert world.targets() == {"east": 3, "west": 6}
