"""Victims by node, with our estimator and without."""

import pytest

from tests.pools import fleets
from tests.pools.objects import GPU, job, node, of_nodes, pool
from tests.sharing.objects import config, queue
from tests.support.world import Story, simulated


@pytest.mark.parametrize("estimators", [True, False])
def test_no_eviction_is_in_vain_and_ours_takes_the_fewest_victims(estimators):
    outcomes = [simulated(fleets.play)(seed, estimators=estimators) for seed in range(60, 100 if estimators else 160)]
    assert [each for each in outcomes if each.victims and not each.runs] == []
    assert sum(bool(each.victims) for each in outcomes) >= (20 if estimators else 2)
    if estimators:
        compared = [each for each in outcomes if each.fewest]
        assert all(each.runs for each in compared)
        assert sum(each.victims for each in compared) <= 1.1 * sum(each.fewest for each in compared)


def full_of_small_jobs(nodes, *pools, **options):
    """Neighbours in age are on different nodes."""
    world, shapes = Story(**{"config": config()} | options), [node(gpus=8, model="A100")] * nodes
    world.add(of_nodes("a", shapes, *pools), nodes=shapes)
    for number in range(8 * nodes):
        world.add(job(f"small-{number}", gpus=1, memory=8, targets={"a": 1}))
        world.copies(f"small-{number}")["a"].pods[0].node = number % nodes
    world.karmada.summarize()
    return world


def evicted(world):
    return sum({} in targets[1:] for targets in world.history.values())


@simulated
@pytest.mark.parametrize(
    ("nodes", "estimators", "victims"), [(2, True, 8), (12, True, 8), (2, False, 15), (12, False, 0)]
)
async def test_a_pod_that_needs_a_whole_node(nodes, estimators, victims):
    world = full_of_small_jobs(nodes, estimators=estimators)
    world.add(job("urgent", gpus=8, priority=9))
    await world.wait(60)
    assert (evicted(world), bool(world.ready("urgent"))) == (victims, bool(victims))


@simulated
@pytest.mark.parametrize(("memory", "victims"), [(8, 1), (130, 1), (140, 0)])
async def test_without_an_estimator_the_victims_node_must_be_sure_to_have_the_rest(memory, victims):
    declared = pool(most=2, node={"cpu": 32, "memory": "256Gi", GPU: 8}, minNodes=2)
    world = full_of_small_jobs(2, declared)
    world.add(job("urgent", gpus=1, memory=memory, priority=9))
    await world.wait(60)
    assert evicted(world) == victims


@simulated
async def test_a_guarantee_on_one_node_sends_the_search_to_another():
    queues = queue("red", 8), queue("blue", 1), queue("green")
    world, shapes = Story(config=config(*queues), estimators=True), [node(gpus=2)] * 2
    world.add(of_nodes("a", shapes), nodes=shapes)
    for number, team in enumerate(["blue", "blue", "green", "green"]):
        world.add(job(f"{team}-{number}", gpus=1, namespace=team, targets={"a": 1}))
    world.karmada.summarize()
    world.add(job("owed", gpus=2, namespace="red"))
    await world.wait(60)
    assert sorted(name for name in world.keys if world.ready(name)) == ["blue-0", "blue-1", "owed"]


@simulated
async def test_room_is_gathered_on_a_node():
    world = full_of_small_jobs(2, config=config(queue("default"), preemption=None), estimators=True)
    world.add(job("large", gpus=8))
    await world.wait(5)
    for number in range(15):
        world.add(job(f"later-{number}", gpus=1))
        world.delete(f"small-{number}")
        await world.wait(20)
    assert world.ready("large") == {"a": 1}
