"""Pools that grow, or fail to, in the simulated world."""

import pytest

from moorage.api import move
from moorage.moves.draining import TAINT
from tests.pools.objects import cluster, job, node, of_nodes, pool, workload
from tests.sharing.objects import AT_ONCE, config
from tests.support.objects import terms
from tests.support.world import Story, simulated

STUCK = {"strategies": [{"name": "UnschedulableReplicas"}]}
FIRST_THEN_SECOND = terms(first=["a"], second=["b"])
SMALL = [node(cpu=2)] * 2


def two_clouds(**options):
    world = Story(strategies=STUCK, estimators=True, **options)
    for name in "ab":
        world.add(of_nodes(name, SMALL, pool()), nodes=SMALL)
    return world


@simulated
@pytest.mark.parametrize("estimators", [False, True])
async def test_a_burst_gets_its_nodes_and_nothing_beyond_the_ceiling(estimators):
    world = Story(estimators=estimators)
    world.add(of_nodes("a", SMALL[:1], pool(most=3, cpu=9)), nodes=SMALL[:1])
    for number in range(12):
        world.add(workload(f"w{number}", cpu=3))
        await world.wait(13)
    await world.wait(600)
    assert (
        sum(bool(world.targets(name)) for name in world.keys)
        == sum(bool(world.ready(name)) for name in world.keys)
        == 9
    )


@simulated
@pytest.mark.parametrize("are_karmadas", [False, True])
async def test_a_pod_whose_node_is_on_its_way_is_not_stuck(are_karmadas):
    world = two_clouds(flags=["--unschedulable-threshold=5s"])
    world.estimators.are_karmadas, world.autoscalers["a"].boot_seconds = are_karmadas, 600
    world.add(workload(replicas=2, cpu=3, placement=FIRST_THEN_SECOND))
    await world.wait(700)
    assert (world.history["web"], world.ready()) == ([{}, {"a": 2}], {"a": 2})


@simulated
async def test_replicas_leave_a_pool_that_is_out_of_stock_and_it_rests():
    world = two_clouds(flags=["--descheduling-interval=1h"])
    world.autoscalers["a"].is_in_stock = False
    world.add(workload(replicas=2, cpu=3, placement=FIRST_THEN_SECOND))
    await world.wait(10 + 60)  # The autoscaler looks every ten seconds.
    assert world.targets() == {"b": 2}

    world.autoscalers["a"].is_in_stock = True
    world.add(workload("early", cpu=3, placement=terms(only=["a"])))
    await world.wait(300)
    assert "the pool general rests: it is out of stock" in world.message("early")
    await world.wait(400)
    assert world.ready("early") == {"a": 1}


@simulated
@pytest.mark.parametrize("are_karmadas", [False, True])
async def test_replicas_leave_when_no_node_comes_in_time(are_karmadas):
    world = two_clouds()
    world.estimators.are_karmadas, world.autoscalers["a"].boot_seconds = are_karmadas, 10**6
    world.add(workload(replicas=2, cpu=3, placement=FIRST_THEN_SECOND))
    await world.wait(890)
    assert world.targets() == {"a": 2}
    await world.wait(70)
    assert world.targets() == {"b": 2}


@simulated
async def test_a_silent_estimator_stops_growth_until_it_answers_again():
    world = two_clouds()
    await world.wait(10)
    world.members["a"].set_up(False)
    await world.wait(70)
    world.add(workload(cpu=3, placement=terms(only=["a"])))
    await world.wait(10)
    assert "rests: its estimator does not answer" in world.message()
    world.members["a"].set_up(True)
    await world.wait(10)
    assert world.targets() == {"a": 1}


@simulated
@pytest.mark.parametrize("estimators", [False, True])
@pytest.mark.parametrize("how", ["drain", "failover"])
async def test_a_drain_and_a_failover_go_to_a_cluster_that_has_to_grow(estimators, how):
    world = Story(strategies={"strategies": [{"name": "Drain"}]}, estimators=estimators)
    world.add(of_nodes("own", [node()]), nodes=[node()])
    world.add(of_nodes("cloud", SMALL, pool()), nodes=SMALL)
    world.add(workload(replicas=6, cpu=4, targets={"own": 6}))
    await world.wait(30)
    taint = {"key": TAINT.key, "effect": TAINT.effect} if how == "drain" else {"key": "down", "effect": "NoExecute"}
    world.change("own", {"spec": {"taints": [taint]}})
    for _ in range(120):
        await world.wait(5)
        assert how == "failover" or sum(world.ready().values()) >= 6
    assert (world.ready(), move.under_way(world.binding())) == ({"cloud": 6}, None)


@simulated
@pytest.mark.parametrize("estimators", [False, True])
@pytest.mark.parametrize(("before_growth", "nodes"), [(False, 1), (True, 0)])
async def test_a_cluster_grows_rather_than_preempts_unless_it_is_told_otherwise(estimators, before_growth, nodes):
    world, shapes = (
        Story(config=config(preemption=AT_ONCE | {"beforeGrowth": before_growth}), estimators=estimators),
        [node(4)],
    )
    world.add(of_nodes("a", shapes, pool()), nodes=shapes)
    world.add(job("low", cpu=4, targets={"a": 1}, claim={"nodeSelector": {}}))
    await world.wait(20)
    world.add(job("urgent", cpu=4, priority=9))
    await world.wait(40)
    assert (bool(world.told("Preempted", "low")), world.ready("urgent") == {}) == (before_growth, bool(nodes))
    await world.wait(120)
    assert (world.ready("urgent"), world.ready("low")) == ({"a": 1}, {"a": 1})


@simulated
async def test_a_queue_that_waits_is_offered_a_raised_ceiling():
    world = Story(config=config())
    world.add(of_nodes("a", SMALL, pool(most=0)), nodes=SMALL)
    world.add(job(cpu=6))
    await world.wait(30)
    assert world.targets("train") == {}
    world.change("a", {"metadata": cluster("a", pool(most=1))["metadata"]})
    await world.wait(2)
    assert world.targets("train") == {"a": 1}


@simulated
async def test_a_faulty_annotation_gets_one_event():
    world = Story(cluster("a", pool(most="many"), cpu=8))
    await world.wait(30)
    world.change("a", {"metadata": {"labels": {"env": "prod"}}})
    await world.wait(30)
    [event] = [each for each in world.api.events if each["involvedObject"]["kind"] == "Cluster"]
    assert (event["reason"], event["type"], event["count"]) == ("InvalidNodePools", "Warning", 1)
    assert "[0].maxNodes" in event["message"]


@simulated
@pytest.mark.parametrize("estimators", [False, True])
async def test_a_burst_comes_back_when_it_shrinks_and_when_there_is_room_at_home(estimators):
    world = Story(strategies={"strategies": [{"name": "Rebalance"}]}, estimators=estimators)
    world.add(of_nodes("own", [node(cpu=20)]), nodes=[node(cpu=20)])
    world.add(of_nodes("cloud", SMALL[:1], pool()), nodes=SMALL[:1])
    world.add(workload("other", cpu=12, targets={"own": 1}))
    await world.wait(30)
    term = {"affinityName": "own", "clusterNames": ["own"]}
    term["overflowAffinities"] = [{"affinityName": "cloud", "clusterNames": ["cloud"]}]
    world.add(workload(replicas=20, cpu=2, placement={"clusterAffinities": [term]}))
    await world.wait(200)
    assert world.ready() == {"own": 4, "cloud": 16}
    world.change("web", {"spec": {"replicas": 9}})
    await world.wait(30)
    assert world.ready() == {"own": 4, "cloud": 5}
    world.delete("other")
    for _ in range(200):
        await world.wait(5)
        assert sum(world.ready().values()) >= 9
    assert world.ready() == {"own": 9}
