"""Shadow mode over bindings in memory, with the test writing as another scheduler would."""

import asyncio
import contextlib
import json

import pytest

import moorage
from moorage.api import applied
from moorage.scheduler.shadow import comparing, statuses
from moorage.testing import binding, cluster
from tests.descheduler.karmada import placed
from tests.scheduler.parts import Plane, until
from tests.support.objects import AS_KARMADA, SCHEDULED, SETTLED

RESULTS = ("agreed", "differed", "timing", "missed")


@pytest.fixture(autouse=True)
def _short_moments(monkeypatch):
    monkeypatch.setattr(statuses, "LATER_SECONDS", 0.01)


def free(name, cpus):
    return cluster(name, allocatable={"cpu": 100}, allocated={"cpu": 100 - cpus})


def web(name="web", replicas=4, **options):
    return binding(name, replicas=replicas, requests={"cpu": 1}, **options)


@contextlib.asynccontextmanager
async def shadowing(*objects, **options):
    plane, stop = Plane(*objects, **options), asyncio.Event()
    running = asyncio.create_task(comparing.Shadow(plane.decider, plane.mirror, plane.registry).run(stop))
    await asyncio.sleep(0)
    yield plane
    stop.set()
    await running
    assert not plane.writes


def place(plane, name="web", **targets):
    placement = {applied.ANNOTATION: json.dumps(json.loads(plane.binding(name).verbatim.placement))}
    clusters = [{"name": cluster, "replicas": replicas} for cluster, replicas in targets.items()]
    plane.change(name, {"metadata": {"annotations": placement}, "spec": {"clusters": clusters}})
    plane.change(name, {"status": SETTLED | {"schedulerObservedGeneration": plane.binding(name).generation}})


async def results(plane, expected=1):
    def counts():
        return {each: plane.metric("moorage_shadow_comparisons_total", result=each) for each in RESULTS}

    await until(lambda: sum(counts().values()) >= expected)
    return {result: count for result, count in counts().items() if count}


@pytest.mark.parametrize(("targets", "result"), [({"a": 3, "b": 1}, "agreed"), ({"a": 2, "b": 2}, "differed")])
async def test_a_spec_write_and_its_status_are_one_decision(targets, result):
    async with shadowing(free("a", 30), free("b", 10), web()) as plane:
        place(plane, **targets)
        assert await results(plane) == {result: 1}


@pytest.mark.parametrize(("reason", "result"), [("Unschedulable", "agreed"), ("SchedulerError", "differed")])
async def test_a_failure_is_compared_by_its_reason_and_only_once(reason, result):
    async with shadowing(free("a", 3), web()) as plane:
        for message in ("3 fit", "2 fit"):
            failed = SCHEDULED | {"status": "False", "reason": reason, "message": message}
            plane.change("web", {"status": {"conditions": [failed]}})
        assert await results(plane) == {result: 1}


async def test_a_deschedulers_write_is_no_decision():
    async with shadowing(free("a", 30), free("b", 10), web(targets={"a": 3, "b": 1})) as plane:
        plane.change("web", {"spec": {"clusters": [{"name": "a", "replicas": 3}]}})
        place(plane, a=4)
        assert await results(plane) == {"agreed": 1}


async def test_a_decision_whose_input_was_not_seen_is_missed():
    async with shadowing(free("a", 30), web()) as plane:
        plane.change("web", {"spec": {"replicas": 9}}, watched=False)
        place(plane, a=9)
        assert await results(plane) == {"missed": 1}


@pytest.mark.parametrize("is_earlier", [True, False])
@pytest.mark.parametrize(("cpus", "result"), [(11, "timing"), (9, "differed")])
async def test_a_status_from_a_moment_earlier_or_later_may_explain_a_difference(is_earlier, cpus, result):
    """Only the middle one of three statuses gives the other scheduler's targets."""
    async with shadowing(free("a", 10), free("b", 8), web(replicas=1)) as plane:
        if not is_earlier:
            place(plane, b=1)
        plane.add(free("b", cpus))
        plane.add(free("b", 7))
        if is_earlier:
            place(plane, b=1)
        assert await results(plane) == {result: 1}
        assert plane.decider.clusters.current().capacity.left("cpu").tolist() == [10_000, 7_000]


async def test_a_status_from_long_ago_explains_nothing(monkeypatch):
    monkeypatch.setattr(statuses, "EARLIER_SECONDS", 0.0)
    async with shadowing(free("a", 10), free("b", 11), web(replicas=1)) as plane:
        plane.add(free("b", 7))
        await asyncio.sleep(0.01)
        place(plane, b=1)
        assert await results(plane) == {"differed": 1}


async def test_an_assumption_that_ended_between_a_decision_and_its_write_explains_a_difference():
    bindings = (web(name, strategy="Aggregated") for name in ("one", "two"))
    async with shadowing(free("a", 10), free("b", 9), *bindings, on=["SchedulingOvercommitProtection"]) as plane:
        place(plane, "one", a=4)
        plane.change("one", {"status": {"aggregatedStatus": [{"clusterName": "a", "health": "Healthy"}]}})
        place(plane, "two", b=4)
        assert await results(plane, 2) == {"agreed": 1, "timing": 1}
        assert not plane.decider.ledger.assumed("a")


class Waits(moorage.Plugin):
    async def estimate(self, cycle, cluster):
        await asyncio.sleep(0)


@pytest.mark.parametrize("plugins", [[], [Waits]])
async def test_each_decision_of_a_burst_sees_the_capacity_that_those_before_it_took(plugins):
    names, options = ("one", "two", "three"), {"on": ["SchedulingOvercommitProtection"], "plugins": plugins}
    async with shadowing(
        free("a", 10), free("b", 9), *(web(each, 4, strategy="Aggregated") for each in names), **options
    ) as plane:
        for name, target in zip(names, "aba", strict=True):
            place(plane, name, **{target: 4})
        assert await results(plane, 3) == {"agreed": 3}


@pytest.mark.parametrize(
    ("karmada", "targets", "agreed"),
    [
        ("1.15", [{"a": 3, "b": 1}, {"a": 3, "c": 1}], 2),
        ("1.15", [{"a": 2, "b": 1, "c": 1}, {"a": 3, "d": 1}], 0),
        ("1.16", [{"a": 2, "b": 1, "c": 1}, {"a": 3, "c": 1}], 1),
    ],
)
async def test_only_what_karmada_1_15_leaves_to_chance_is_no_difference(karmada, targets, agreed):
    fleet = free("a", 20), free("b", 8), free("c", 8), free("d", 1)
    async with shadowing(*fleet, web("w0"), web("w1"), karmada=karmada) as plane:
        for at, each in enumerate(targets):
            place(plane, f"w{at}", **each)
        assert (await results(plane, 2)).get("agreed", 0) == agreed


def rules(plane):
    samples = (each for family in plane.registry.collect() for each in family.samples)
    counted = (each for each in samples if each.name == "moorage_shadow_default_differs_total")
    return {each.labels["rule"]: each.value for each in counted if each.value}


ONLY_B = {"spec": {"placement": {"clusterAffinity": {"clusterNames": ["b"]}}}}


@pytest.mark.parametrize(
    ("objects", "theirs", "rule"),
    [
        (
            [free("a", 30), cluster("b", allocatable={"cpu": 30}, ready=False), web()],
            {"a": 2, "b": 2},
            "HoldUnavailable",
        ),
        ([free("a", 30), free("b", 30), placed(targets={"a": 4}, patch=ONLY_B)], {"b": 4}, "SafeMoves"),
        ([free("a", 30), free("b", 30), web(kind="Job", targets={"a": 4}, patch=ONLY_B)], {"b": 4}, "WouldLose"),
    ],
)
async def test_it_agrees_as_karmada_and_counts_the_rule_by_which_the_default_would_not(objects, theirs, rule):
    async with shadowing(*objects) as plane:
        place(plane, **theirs)
        assert await results(plane) == {"agreed": 1}
        await until(lambda: rules(plane))
        assert rules(plane) == {rule: 1}


@pytest.mark.parametrize(("config", "expected"), [(None, {"SchedulingOvercommitProtection": 1}), (AS_KARMADA, {})])
async def test_only_the_default_counts_the_room_that_earlier_placements_took(config, expected):
    async with shadowing(free("a", 5), web("one"), web("two"), config=config) as plane:
        place(plane, "one", a=4)
        place(plane, "two", a=4)
        assert await results(plane, 2) == {"agreed": 2}
        await asyncio.sleep(0.01)
        assert rules(plane) == expected
