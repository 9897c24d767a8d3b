"""Rebalance and ViolatedAffinity beside a scheduler that makes moves, and has no SafeMoves."""

import pytest

from tests.descheduler.karmada import placed, report
from tests.descheduler.world import cluster
from tests.moves.simulation import DOWN, Simulation
from tests.moves.test_safe_moves import STRATEGIES, ends_in
from tests.support.objects import models, terms
from tests.support.world import simulated

RETURNING = {"placement": terms(first=["a"], second=["b"]), "term": "second"}


def in_b(*more, limits=None, **options):
    options = {"targets": {"b": 4}, "strategy": "StaticWeight"} | options
    return Simulation(*map(cluster, "ab"), placed(**options), *more, strategies=["Rebalance"], limits=limits)


@simulated
async def test_a_partial_shift_loses_nothing_and_needs_no_eviction_task():
    world = in_b(targets={"b": 8})
    await ends_in(world, {"a": 4, "b": 4}, 8)
    assert (world.requests, world.spec_writes, world.move()) == (["web"], [], None)


@pytest.mark.parametrize("strategy", STRATEGIES)
@simulated
async def test_a_workload_returns_to_its_first_choice(strategy):
    world = in_b(strategy=strategy, **RETURNING)
    await ends_in(world, {"a": 4}, 4)
    assert world.binding().observed_term == "first"


@simulated
async def test_a_cluster_that_lost_its_label_is_left():
    placement = {"clusterAffinity": {"labelSelector": {"matchLabels": {"use": "yes"}}}}
    binding = placed(targets={"a": 2, "b": 2}, placement=placement)
    world = Simulation(cluster("a"), cluster("b", labels={"use": "yes"}), binding, strategies=["ViolatedAffinity"])
    await ends_in(world, {"b": 4}, 4)


@pytest.mark.parametrize(("limits", "first"), [({"maxShiftPercent": 50}, 4), ({"maxSurge": 3}, 3), ({}, 2)])
@simulated
async def test_the_surge_is_max_surge_or_else_max_shift_percent(limits, first):
    world = in_b(targets={"b": 8}, limits=limits, **RETURNING)
    await world.run(20)
    assert world.history["web"][1] == {"a": first, "b": 8}


@pytest.mark.parametrize("scale_first", [True, False])
@simulated
async def test_a_move_whose_destination_fails_leaves_the_source_and_its_term(scale_first):
    world = in_b(**RETURNING)
    world.start_seconds = (15, 15)
    await world.run(20, until=lambda: "a" in world.targets())
    if scale_first:
        world.scale(6)
        await world.run(1)
    world.taint("a", DOWN)
    await world.run(2)
    world.scale(6)
    await ends_in(world, {"b": 6}, 4)
    assert world.binding().observed_term == "second"


@simulated
async def test_a_move_that_is_given_up_is_tried_ever_more_rarely():
    world = in_b(limits={"moveDeadline": "20s", "coolDown": "60s"}, **RETURNING)
    world.set_broken("a")
    await world.run(1000)
    assert (len(world.requests), world.targets(), world.reason()) == (4, {"b": 4}, "Success")
    assert (world.move().state, world.lowest["web"]) == ("GivenUp", 4)


@simulated
async def test_replicas_do_not_return_to_where_application_failover_has_evicted_them():
    world = in_b(targets={"a": 2, "b": 2})
    world.karmada.evict(world.keys["web"], "a", "ApplicationFailure")
    await world.run(3500)
    assert world.history["web"][-1:] == [{"b": 4}]
    await ends_in(world, {"a": 2, "b": 2}, world.lowest["web"])


@simulated
async def test_no_move_is_asked_for_on_a_report_from_before_an_outage():
    world = in_b(reports=[report("a", 4), report("b", 4)], **RETURNING)
    await world.react()
    assert (world.held(), world.requests) == ({"NowhereToGo": 1}, [])


@simulated
async def test_a_toleration_with_seconds_admits_no_destination():
    brief = {
        "clusterTolerations": [{"key": "down", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 9}]
    }
    world = in_b(cluster("a", taints=["down:NoExecute"]), placement=brief)
    await world.react()
    assert (world.held(), world.requests) == ({}, [])


@simulated
async def test_what_must_not_run_twice_is_left_alone():
    world = in_b(patch={"spec": {"failover": {"application": {"purgeMode": "Directly"}}}})
    await world.react()
    assert (world.held(), world.requests) == ({"CannotOverlap": 1}, [])


@simulated
async def test_a_step_in_the_resource_model_alone_moves_nothing():
    sizes = {"a": (2, 4, "8Gi"), "b": (2, 1, "8Gi")}
    clusters = [cluster(name, 16, allocated={"cpu": 8}, patch=models(grade)) for name, grade in sizes.items()]
    world = in_b(*clusters, targets={"a": 2, "b": 2}, strategy="DynamicWeight")
    await world.react()
    assert (world.held(), world.requests) == ({"SmallGain": 1}, [])


@simulated
async def test_only_so_many_move_at_once_even_across_a_restart():
    others = [placed(name, targets={"b": 4}, strategy="StaticWeight") for name in ("api", "shop")]
    world = in_b(*others, limits={"maxMoving": 2})
    world.set_broken("a")
    await world.run(15)
    world.descheduler.kill()
    await world.run(15)
    assert world.requests == ["api", "shop"]
