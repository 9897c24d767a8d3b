"""Resource-hours, and a day's record."""

import datetime
import random

import pytest

from moorage.accounting import days
from moorage.accounting.meter import Meter
from moorage.api import usage
from moorage.api.usage import OTHER, Day, Row
from tests.pools.objects import MODEL, job
from tests.sharing.objects import GPU, config, queue, service, workload
from tests.sharing.world import World
from tests.support.world import simulated


def meter_of(world):
    decider = world.scheduler.mirror.decider
    return Meter(decider.admission, decider.profiles)


def a_day(*rows, day=datetime.date(2026, 11, 30), counted=(), scheduler="default-scheduler"):
    return Day(api_version="moorage/v1alpha1", scheduler=scheduler, day=day, counted=tuple(counted), rows=rows)


@simulated
async def test_hours_are_counted_by_queue_namespace_cluster_and_flavor_however_short_the_job():
    flavors = [{"name": "h100", "resource": GPU, "nodeLabels": {MODEL: "H100"}}]
    world = World({"a": 8}, config(queue("lab", namespaces=[]), queue("red", parent="lab"), flavors=flavors), grain=60)
    world.submit(service("web", 2, on="a", requests={"cpu": "500m", "memory": "2Gi"}))
    world.submit(service("theirs", 2, on="a", scheduler_name="another"))
    meter = meter_of(world)
    world.submit(job("train", 4, gpus=1, namespace="red"), 9)
    await world.wait(60)
    world.delete("train")
    await world.wait(3540)
    [part] = meter.take()
    assert {(each.queue, each.namespace, each.cluster): each.hours for each in part.rows} == {
        ("default", "default", "a"): {"cpu": 1, "memory": 4},
        ("lab/red", "red", "a"): pytest.approx({"cpu": 0.01, GPU: 0.01, "h100": 0.01}, rel=0.02),
    }
    assert meter.take() == []


@simulated
async def test_hours_go_to_the_day_in_which_they_were_used():
    world = World({"a": 8}, config(queue("default")), grain=600)
    world.submit(workload("train", 2, on="a"))
    meter, began = meter_of(world), world.clock.date()
    await world.wait(48 * 3600)
    first = 24 - began.hour
    assert [((each.day - began.date()).days, each.rows[0].hours[GPU]) for each in meter.take()] == [
        (0, 2 * first),
        (1, 48),
        (2, 2 * (24 - first)),
    ]


@pytest.mark.parametrize("queues", [20, 6000])
def test_a_day_stays_within_its_size_and_its_totals_stay_exact(queues):
    dice = random.Random(1)
    names = [(f"{dice.getrandbits(64):x}", f"{dice.getrandbits(64):x}") for _ in range(queues)]
    rows = [Row(*dice.choice(names), f"c{n % 997}", {"cpu": dice.random(), GPU: dice.random()}) for n in range(15000)]
    largest = Row("q", "n", "c", {GPU: 1000})
    day = days.bounded(days.added(a_day(largest), a_day(*rows)))
    assert len(usage.packed(day)) <= days.LARGEST
    assert sum(each.hours.get("cpu", 0) for each in day.rows) == pytest.approx(sum(each.hours["cpu"] for each in rows))
    assert (largest in day.rows, any(each.queue == OTHER for each in day.rows)) == (True, queues > 20)


def test_a_part_that_was_added_is_recognised():
    first, second, later = (a_day(counted=[span]) for span in ((0, 60), (60, 120), (150, 160)))
    day = days.added(days.added(first, second), later)
    assert day.counted == ((0, 120), (150, 160))
    assert (days.has(day, second), days.has(day, a_day(counted=[(160, 170)]))) == (True, False)


def test_a_years_records_have_other_names_and_there_are_never_more():
    names = [a_day(day=datetime.date(2026, 1, 1) + datetime.timedelta(n), scheduler="My_Own").name for n in range(900)]
    assert (len(set(names[:397])), len(set(names)), names[0].islower() and "_" not in names[0]) == (397, 400, True)
