"""A limit holds when a pod template asks for more."""

import pytest

from moorage.api import sharing
from tests.sharing.objects import GPU, config, queue, service, workload
from tests.sharing.world import World
from tests.support.workloads import CLAIM, budget
from tests.support.world import simulated


def asks_for(gpus):
    return {"spec": {"replicaRequirements": {"resourceRequest": {GPU: str(gpus)}}}}


async def running(binding, limit=4, **options):
    world = World({"a": 16, "b": 16}, config(queue("red", limit=limit), preemption=None), **options)
    world.submit(binding)
    await world.wait(10)
    return world


@simulated
@pytest.mark.parametrize("on", [None, "a"], ids=["placed by us", "placed before there were queues"])
async def test_a_service_keeps_the_replicas_that_fit_and_gets_the_rest_back_when_it_shrinks(on):
    world = await running(service("web", 4, team="red", on=on))
    world.change("web", asks_for(2))
    await world.wait(10)
    assert (sum(world.targets().values()), "over its limit of 4" in world.message()) == (2, True)
    world.change("web", asks_for(1))
    await world.wait(10)
    assert (sum(world.targets().values()), world.reason()) == (4, "Success")


@simulated
async def test_an_edit_while_no_scheduler_runs_is_noticed():
    world = await running(service("web", 4, team="red"))
    world.scheduler.takeover_seconds = 20
    world.api.change(world.keys["web"], asks_for(4), is_watched=False)
    world.scheduler.kill()
    await world.wait(40)
    assert sum(world.targets().values()) == 1


@simulated
async def test_growth_within_the_limit_is_admitted_and_noted():
    world = await running(service("web", 2, team="red"))
    before = world.targets()
    world.change("web", asks_for(2))
    await world.wait(10)
    assert (world.targets(), world.reason(), sharing.admission(world.binding()).size[GPU]) == (before, "Success", 2)


@simulated
async def test_over_a_lowered_limit_an_edit_loses_only_what_it_has_added():
    world = await running(service("web", 6, team="red", on="a"), limit=2)
    world.change("web", {"spec": {"replicaRequirements": {"resourceRequest": {"cpu": "1"}}}})
    await world.wait(10)
    assert world.targets() == {"a": 6}
    world.change("web", asks_for(2))
    await world.wait(10)
    assert world.targets() == {"a": 3}


@simulated
async def test_a_failover_does_not_admit_larger_pods():
    world = await running(service("web", 4, team="red", strategy="Aggregated"))
    [first] = world.targets()
    world.change(first, {"spec": {"taints": [{"key": "down", "effect": "NoSchedule"}]}})
    world.karmada.evict(world.keys["web"], first, "TaintUntolerated")
    world.change("web", asks_for(2))
    await world.wait(10)
    assert (sum(world.targets().values()), first in world.targets()) == (2, False)


@simulated
async def test_a_duplicated_workload_keeps_the_copies_that_fit():
    world = await running(service("web", 2, team="red", strategy="Duplicated"))
    world.change("web", asks_for(2))
    await world.wait(10)
    assert sum(world.targets().values()) in (0, 2)


@simulated
@pytest.mark.parametrize("may_lose", ["", "running-work"])
async def test_a_running_job_is_not_ended_unless_its_owner_accepts_that(may_lose):
    world = await running(workload("web", 4, team="red"))
    world.describe(may_lose=may_lose)
    world.change("web", asks_for(2))
    await world.wait(10)
    assert (bool(world.targets()), world.reason()) == (not may_lose, "Unschedulable")


@simulated
@pytest.mark.parametrize(
    ("pod", "budgets", "kept"), [(CLAIM, [], 4), (None, [budget("web", "red", minAvailable=3)], 3)]
)
async def test_no_volume_is_lost_and_no_budget_is_broken(pod, budgets, kept):
    world = await running(service("web", 4, team="red", strategy="Aggregated"))
    for each in budgets:
        world.add(each)
    world.describe(pod=pod).change("web", asks_for(2))
    await world.wait(30)
    assert (sum(world.targets().values()), "limit" in world.message()) == (kept, True)
