"""A CronJob moves between two runs, and is never in its old and its new cluster at once."""

import datetime

import pytest

from moorage.api import facts
from moorage.api.metadata import Kind
from moorage.api.schedules import Schedule
from moorage.simulation.virtual_time import EPOCH
from tests.descheduler.karmada import placed, timestamp
from tests.descheduler.world import cluster
from tests.moves.simulation import DRAIN, Simulation
from tests.support.workloads import serving
from tests.support.world import simulated

# The simulation begins at 08:00:00 UTC.
RUN = 600


def a_cron_job(*more, schedule="10 8 * * *", allowed=("a",), spec=None, **options):
    placement = {"clusterAffinity": {"clusterNames": list(allowed)}}
    reports = [{"clusterName": "a", "applied": True}]
    binding = placed(
        "web", kind="CronJob", targets={"a": 0}, requests=None, placement=placement, reports=reports, max_clusters=1
    )
    clusters = [serving(cluster(name), "batch/v1", "CronJob") for name in "ab"]
    return Simulation(*clusters, binding, *more, **options).describe(schedule=schedule, **(spec or {}))


def report(world, due, *, is_running):
    status = {"lastScheduleTime": timestamp(EPOCH + due)} | ({"active": [{"name": "web-1"}]} if is_running else {})
    world.change("web", {"status": {"aggregatedStatus": [{"clusterName": "a", "applied": True, "status": status}]}})


@pytest.mark.parametrize("how", ["edit", "edit without SafeMoves", "drain"])
@pytest.mark.parametrize("early", [12, -3, -100])
@simulated
async def test_a_run_that_is_reported_late_is_not_lost(early, how):
    options = {"strategies": ["Drain"], "allowed": "ab"} if how == "drain" else {}
    world = a_cron_job(flags=["--plugins=*,-SafeMoves"] if "without" in how else [], **options)
    await world.wait(RUN - early)
    world.taint("a", DRAIN) if how == "drain" else world.send("b")
    await world.run(60)
    assert (world.targets(), world.move().why) == ({"a": 0}, "a run is due in a")
    report(world, RUN, is_running=True)
    await world.run(400)
    assert world.targets() == {"a": 0}
    report(world, RUN, is_running=False)
    await world.run(400, until=lambda: world.targets() == {"b": 0})
    assert world.history["web"] == [{"a": 0}, {"b": 0}]


@pytest.mark.parametrize(("after", "spec"), [(RUN - 20, {}), (RUN + 310, {}), (RUN, {"suspend": True})])
@simulated
async def test_it_moves_at_once_when_no_run_is_due(after, spec):
    world = a_cron_job(spec=spec)
    await world.wait(after)
    world.send("b")
    await world.react()
    assert (world.targets(), world.move()) == ({"b": 0}, None)


@simulated
async def test_a_copy_that_never_reports_a_run_is_not_waited_for_for_ever():
    world = a_cron_job(schedule="* * * * *")
    await world.wait(100)
    world.send("b")
    await world.run(290)
    assert world.targets() == {"a": 0}
    await world.run(30, until=lambda: world.targets() == {"b": 0})


@simulated
async def test_it_does_not_stay_behind_with_the_workloads_of_its_policy():
    world = a_cron_job(placed("api", targets={"a": 4}, placement={"clusterAffinity": {"clusterNames": ["a"]}}))
    world.send("b")
    world.send("b", name="api")
    await world.run(100)
    assert world.history["web"] == [{"a": 0}, {"b": 0}]


@pytest.mark.parametrize(
    ("schedule", "zone", "at", "is_due"),
    [
        ("30 2 * * *", None, "01-05T02:30", True),
        ("30 2 * * *", None, "01-05T03:30", False),
        ("30 2 * * *", "Asia/Kolkata", "01-04T21:00", True),
        ("30 2 * * *", "Asia/Kolkata", "01-05T02:30", False),
        ("CRON_TZ=Asia/Kolkata 30 2 * * *", None, "01-04T21:00", True),
        ("@daily", None, "01-05T00:00", True),
        ("@weekly", None, "01-05T00:00", False),
        ("0 0 ? jan Mon", None, "01-05T00:00", True),
        ("0 0 ? jan Tue", None, "01-05T00:00", False),
        ("0 0 */2 * 1", None, "01-07T00:00", True),
        ("0 0 */2 * 1", None, "01-06T00:00", False),
        ("@every 1h30m", None, "01-01T04:30", True),
        ("@every 1h30m", None, "01-01T04:00", False),
        ("soon", None, "01-05T00:07", True),
        ("0 0 * * *", "Mars/Olympus", "01-05T00:07", True),
    ],
)
def test_a_schedule_is_read_as_kubernetes_reads_it(schedule, zone, at, is_due):
    moment, last = (datetime.datetime.fromisoformat(f"2026-{each}Z").timestamp() for each in (at, "01-01T00:00"))
    assert Schedule(schedule, zone).has_run_between(moment - 60, moment + 15, last_run=last) is is_due


def test_a_cron_workflow_may_have_several_schedules():
    spec = b'{"spec": {"schedules": ["0 1 * * *", "0 9 * * *"], "timezone": "Europe/Oslo"}}'
    schedule = facts.decode(Kind("argoproj.io/v1alpha1", "CronWorkflow"), spec).facts.schedule
    due = [
        hour for hour in range(24) if schedule.has_run_between(EPOCH + 3600 * hour - 9, EPOCH + 3600 * hour, last_run=0)
    ]
    assert due == [0, 16]
