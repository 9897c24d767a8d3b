"""A failover that cannot meet `minGroups`."""

import pytest

from moorage import testing
from tests.descheduler.karmada import placed
from tests.descheduler.world import cluster
from tests.moves.simulation import Simulation
from tests.plugins.placements import scaled
from tests.scheduler.parts import Plane, until
from tests.support.objects import spread, terms
from tests.support.world import simulated

UNMET = "moorage/spread-unmet"
THREE = spread(region=(3, 3), cluster=(3, 3))
ALL = {"a": 4, "b": 4, "c": 4}


def regions(**changed):
    return [cluster(name, **{"region": name} | changed.get(name, {})) for name in "abc"]


def evicted(placement=THREE, **options):
    task = {"spec": {"gracefulEvictionTasks": [{"fromCluster": "c", "replicas": 4}]}}
    return placed(targets={"a": 4, "b": 4}, **{"replicas": 12, "placement": placement, "patch": task} | options)


@pytest.mark.parametrize("strategy", ["StaticWeight", "DynamicWeight"])
@simulated
async def test_the_lost_replicas_are_replaced_and_the_spread_is_put_right_without_a_dip(strategy):
    world = Simulation(*regions(), placed(targets=ALL, placement=THREE, strategy=strategy))
    world.add(cluster("c", region="c", ready=False, taints=["down:NoExecute"]))
    await world.run(120, until=lambda: world.ready() == {"a": 6, "b": 6})
    assert world.targets() == {"a": 6, "b": 6}
    (condition,) = world.stored()["status"]["conditions"]
    assert condition["status"] == "True"
    assert "the spread by region needs 3 group(s), and it runs in 2" in condition["message"]
    assert len(world.told("SpreadUnmet")) == 1

    world.lowest.clear()
    world.add(cluster("c", region="c"))
    await world.run(200)
    assert (world.targets().keys(), sum(world.targets().values()), world.lowest["web"]) == (ALL.keys(), 12, 12)
    assert UNMET not in world.stored()["metadata"]["annotations"]
    assert world.stored()["status"]["conditions"][0]["message"] == "Binding has been scheduled successfully."


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_group_that_returns_wakes_it(restarts):
    plane = Plane(*regions(c={"taints": ["down:NoExecute"]}), evicted())
    async with plane.scheduling():
        await until(
            lambda: plane.binding().targets == {"a": 6, "b": 6} and "spread" in plane.binding().scheduled.message
        )
        plane.change("web", {"spec": {"gracefulEvictionTasks": None}})
        await until(lambda: plane.binding().observed_generation == plane.binding().generation)
        if not restarts:
            plane.add(cluster("c", region="c"))
            await until(lambda: "c" in plane.binding().targets)
    if restarts:
        plane.add(cluster("c", region="c"))
        plane.restart()
        async with plane.scheduling():
            await until(lambda: "c" in plane.binding().targets)
    assert UNMET not in plane.binding().annotations


def test_it_still_scales_meanwhile():
    fleet = regions(c={"taints": ["down:NoExecute"]})
    short = testing.decide(evicted(), fleet).binding
    del short["spec"]["gracefulEvictionTasks"]
    for replicas in (20, 4):
        outcome = testing.decide(scaled(short, replicas), fleet)
        assert outcome.targets == dict.fromkeys("ab", replicas // 2)
        assert UNMET in outcome.binding["metadata"]["annotations"]


@pytest.mark.parametrize("by", ["zone", "provider"])
def test_a_group_without_room_counts_as_lost(by):
    def member(name, cpus=100):
        return cluster(name, cpus, zones=[name], provider=name)

    outcome = testing.decide(evicted(spread(**{by: (3, 3)})), [*map(member, "abc"), member("d", 0)])
    assert (outcome.targets, outcome.warnings[0][0]) == ({"a": 6, "b": 6}, "SpreadUnmet")


def test_a_duplicated_workload_gets_another_copy_in_a_group_that_is_left():
    outcome = testing.decide(evicted(strategy="Duplicated", replicas=4), [*regions(), cluster("d", region="a")])
    assert outcome.targets == dict.fromkeys("abd", 4)


def test_a_later_term_that_meets_the_spread_comes_first():
    web = evicted(THREE | terms(first=list("abc"), second=list("abd")), term="first")
    outcome = testing.decide(web, [*regions(), cluster("d", region="d")])
    assert (outcome.targets.keys(), outcome.warnings) == (set("abd"), [])


def test_without_room_in_the_groups_that_are_left_it_says_that():
    outcome = testing.decide(evicted(), [cluster(name, 5, region=name, allocated={"cpu": 4}) for name in "abc"])
    assert (outcome.reason, outcome.targets) == ("Unschedulable", {"a": 4, "b": 4})
    assert "cpu" in outcome.message


@pytest.mark.parametrize(
    ("binding", "flags"),
    [
        (testing.binding(replicas=12, placement=THREE), []),
        (placed(targets={"a": 6, "b": 6}, patch={"spec": {"placement": THREE}}), []),
        (evicted(), ["--preset=karmada"]),
    ],
    ids=["new", "edited", "preset"],
)
def test_nothing_else_is_bent(binding, flags):
    outcome = testing.decide(binding, regions()[:2], flags=flags)
    assert (outcome.reason, outcome.warnings) == ("SchedulerError", [])


def test_a_cluster_that_only_lost_a_label_is_not_left():
    web = evicted(THREE | {"clusterAffinity": {"labelSelector": {"matchLabels": {"env": "prod"}}}})
    outcome = testing.decide(web, regions(a={"labels": {"env": "prod"}}))
    assert (outcome.reason, outcome.targets) == ("SchedulerError", {"a": 4, "b": 4})
