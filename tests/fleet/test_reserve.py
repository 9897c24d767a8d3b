"""The running scheduler with `survive`."""

import pytest

from tests.fleet.objects import cluster, cores, optimizing, service
from tests.sharing.objects import AT_ONCE
from tests.support.world import Story, simulated, with_plugins

BY_REGION = {"survive": "region"}
OUTAGE = {"key": "cluster.karmada.io/not-ready", "effect": "NoSchedule"}
WAITS = "It would use room that is kept for a failover after the loss of "


def two_regions(*bindings, config=BY_REGION, **options):
    return Story(cluster("a", region="east"), cluster("b", region="west"), *bindings, config=config, **options)


def lose(story, name):
    """As Karmada's taint manager evicts."""
    story.set_up(name, False)
    story.change(name, {"spec": {"taints": [OUTAGE]}})
    for each in story.keys:
        if name in story.targets(each):
            story.karmada.evict(story.keys[each], name, "TaintUntolerated")


@simulated
async def test_growth_that_would_eat_the_reserve_waits_and_goes_on_when_there_is_room():
    story = two_regions(service("web", 16))
    await story.wait(20)
    story.add(service("batch", 10))
    await story.wait(20)

    assert (story.targets("batch"), story.reason("batch")) == ({}, "Unschedulable")
    assert story.message("batch") == WAITS + "region=east, region=west."
    assert story.metric("moorage_reserve_margin_ratio", loss="region=east") > 0

    story.change("web", {"spec": {"replicas": 8}})
    await story.wait(120)
    assert sum(story.targets("batch").values()) == 10


@simulated
async def test_a_refused_scale_up_keeps_what_runs():
    story = two_regions(service("web", 16))
    await story.wait(20)
    story.change("web", {"spec": {"replicas": 30}})
    await story.wait(20)

    assert story.ready() == story.targets() == {"a": 8, "b": 8}
    assert story.message().startswith(WAITS)


@pytest.mark.parametrize("wanted", [19, 22, 50])
@simulated
async def test_a_scale_up_that_waits_neither_holds_up_a_failover_nor_comes_with_it(wanted):
    story = two_regions(service("web", 12), service("z", 6))
    await story.wait(20)
    story.change("web", {"spec": {"replicas": wanted}})
    await story.wait(20)
    lose(story, "a")
    await story.wait(900)

    assert story.ready("z") == {"b": 6}
    assert story.ready() == {"b": 12}


@simulated
async def test_a_burst_is_counted_before_any_summary_shows_it():
    story = two_regions(*(service(f"w{n}", 2) for n in range(20)))
    await story.wait(120)

    assert sum(cores(story).values()) == 20


@simulated
async def test_growth_keeps_out_of_the_only_cluster_to_which_another_can_fail_over():
    clusters = [cluster("a", region="east"), cluster("b", region="west"), cluster("c", 12, region="north")]
    story = Story(*clusters, service("db", 18, on="a", only="ab"), config=BY_REGION | {"protectPriority": 0})
    await story.wait(20)
    story.add(service("batch", 10, -1))
    await story.wait(20)

    assert sum(story.targets("batch").values()) == 10
    assert story.targets("batch").get("b", 0) <= 2


@simulated
async def test_a_failover_is_not_refused_although_it_leaves_no_reserve():
    story = two_regions(service("web", 20))
    await story.wait(20)
    lose(story, "a")
    await story.wait(60)

    assert story.ready() == {"b": 20}


@pytest.mark.parametrize("order", [("anywhere", "picky"), ("picky", "anywhere")])
@simulated
async def test_a_failover_leaves_room_to_one_that_has_nowhere_else(order):
    clusters = [cluster("a", region="east"), cluster("b", 10, region="west"), cluster("c", 10, region="north")]
    made = {"anywhere": service("anywhere", 9, on="a"), "picky": service("picky", 9, on="a", only="ab")}
    story = Story(*clusters, *(made[each] for each in order), config=BY_REGION)
    await story.wait(20)
    lose(story, "a")
    await story.wait(60)

    assert story.ready("picky") == {"b": 9}
    assert sum(story.ready("anywhere").values()) == 9


@simulated
async def test_work_that_may_be_preempted_fills_the_reserve_and_makes_way():
    story = two_regions(service("web", 16, 10), config=BY_REGION | {"protectPriority": 10} | preempting())
    await story.wait(20)
    for n in range(6):
        story.add(service(f"low-{n}", 4))
    await story.wait(60)
    assert cores(story) == {"a": 20, "b": 20}

    lose(story, "a")
    await story.wait(30)
    assert story.ready() == {"b": 16}


@simulated
async def test_without_preemption_nothing_fills_the_reserve():
    story = two_regions(service("web", 16, 10), config=BY_REGION | {"protectPriority": 10})
    await story.wait(20)
    for n in range(6):
        story.add(service(f"low-{n}", 4))
    await story.wait(60)

    assert max(cores(story).values()) <= 12


@simulated
async def test_a_fleet_that_is_short_gets_no_worse_and_still_takes_what_does_no_harm():
    clusters = [cluster("a", region="east"), cluster("b", 10, region="west"), cluster("c", 60, region="north")]
    story = Story(*clusters, cluster("d", 60, region="south"), service("db", 16, on="a", only="ab"), config=BY_REGION)
    await story.wait(40)
    before = story.metric("moorage_reserve_margin_ratio", loss="region=east")
    story.add(service("worse", 2, only="b"))
    story.add(service("harmless", 6, only="cd"))
    await story.wait(60)

    assert story.message("worse") == WAITS + "region=east."
    assert sum(story.targets("harmless").values()) == 6
    assert story.metric("moorage_reserve_margin_ratio", loss="region=east") == before < 0


@simulated
async def test_room_that_a_cluster_can_obtain_counts():
    pools = '[{"name": "spare", "node": {"cpu": "10", "memory": "40Gi", "pods": "100"}, "maxNodes": 4}]'
    cloud = cluster("b", 4, region="west", annotations={"moorage/node-pools": pools})
    story = Story(cluster("a", 40, region="east"), cloud, service("web", 30), config=BY_REGION)
    await story.wait(20)

    assert sum(story.targets().values()) == 30


@simulated
async def test_optimize_moves_what_can_run_anywhere_out_of_the_way():
    clusters = [cluster("a", region="east"), cluster("b", region="west")]
    clusters += [cluster("c", 60, region="north"), cluster("d", 60, region="south")]
    services = [service("db", 16, on="a", only="ab", annotations={"moorage/stay": "true"}), service("web", 12, on="b")]
    story = Story(*clusters, *services, config=BY_REGION, strategies=optimizing(goals=["survive"]))
    await story.wait(1)
    await story.wait(600)

    assert story.targets("db") == {"a": 16}
    assert story.targets()["b"] == 4
    assert sum(story.ready().values()) == 12
    assert story.metric("moorage_reserve_margin_ratio", loss="region=east") >= 0


def preempting():
    return with_plugins({"Preemption": AT_ONCE})
