"""Past use, time limits, and when a job will start."""

import random
import statistics

import pytest

from moorage.api import facts, sharing, time_limits
from moorage.api.metadata import Kind
from moorage.decision import forecast
from tests.sharing.objects import AT_ONCE, config, queue, service, workload
from tests.sharing.world import World
from tests.support.world import simulated


def limited(name, gpus, seconds, priority=0, **options):
    return workload(name, gpus, priority, annotations={time_limits.ANNOTATION: f"{seconds}s"}, **options)


def expected(world):
    return {
        key.name.removesuffix("-job"): each for key, each in forecast.starts(world.scheduler.mirror.decider, 20).items()
    }


@pytest.mark.parametrize(
    ("kind", "body", "limit"),
    [
        (("batch/v1", "Job"), '{"spec": {"activeDeadlineSeconds": 60}}', 60),
        (("kubeflow.org/v1", "PyTorchJob"), '{"spec": {"runPolicy": {"activeDeadlineSeconds": 60}}}', 60),
        (("batch/v1", "Job"), '{"spec": {"activeDeadlineSeconds": "soon"}}', None),
        (("apps/v1", "Deployment"), '{"metadata": {"annotations": {"moorage/time-limit": "1h30m"}}}', 5400),
        (
            ("batch/v1", "Job"),
            '{"metadata": {"annotations": {"moorage/time-limit": "2h"}}, "spec": {"activeDeadlineSeconds": 60}}',
            60,
        ),
    ],
)
def test_a_time_limit_is_read_from_the_workload(kind, body, limit):
    found = facts.decode(Kind(*kind), body.encode()).facts
    assert time_limits.of(found.deadline_seconds, found.time_limit) == (limit, "")


@simulated
async def test_a_limit_that_cannot_be_read_is_told():
    world = World({"a": 8}, config(queue("default")))
    world.submit(workload("train", 1, annotations={time_limits.ANNOTATION: "2 days"}))
    await world.wait(5)
    assert "moorage/time-limit cannot be read" in world.told("InvalidTimeLimit")[0]


@simulated
@pytest.mark.parametrize(("half_life", "first"), [(None, "red"), ("1h", "blue")])
async def test_those_who_have_lately_used_least_borrow_first_across_the_tree(half_life, first):
    queues = queue("lab", namespaces=[]), queue("red", parent="lab"), queue("green", parent="lab"), queue("blue")
    world = World({"a": 4}, config(*queues, queue("other"), preemption=None, usageHalfLife=half_life))
    world.submit(workload("earlier", 4, team="green"), 600)
    await world.wait(620)
    world.submit(workload("between", 4, team="other"), 60)
    for team in ("red", "blue"):
        await world.wait(10)
        world.submit(workload(team, 4, team=team))
    await world.wait(60)
    assert [name for name in ("red", "blue") if world.targets(name)] == [first]


@simulated
async def test_past_use_halves_in_a_half_life():
    world = World({"a": 8}, config(queue("default"), usageHalfLife="100s"))
    world.submit(workload("train", 8), 100)
    await world.wait(200)
    admission = world.scheduler.mirror.decider.admission
    key, own = next(iter(admission.known_queues().items()))
    assert admission.past.average(key, own, world.clock.now())["nvidia.com/gpu"] == pytest.approx(2, abs=0.02)


@simulated
@pytest.mark.parametrize(("seconds", "passes"), [(200, True), (400, False), (None, False)])
async def test_short_work_uses_gathered_room_if_it_is_gone_in_time(seconds, passes):
    world = World({"a": 8}, config(queue("default"), preemption=None))
    for name in ("first", "second"):
        world.submit(limited(name, 2, 300), 300)
    await world.wait(5)
    world.submit(workload("large", 8), 100)
    await world.wait(5)
    assert sharing.claim(world.binding("large")).replicas == {"a": 8}
    world.submit(limited("short", 4, seconds) if seconds else workload("short", 4), seconds or 10)
    await world.wait(5)
    assert bool(world.targets("short")) == passes
    await world.wait(290)
    assert world.targets("large") == {"a": 8}


@simulated
async def test_room_that_is_held_for_a_preemption_is_not_lent():
    world = World({"a": 8}, config(queue("default"), preemption=AT_ONCE | {"delay": "60s"}))
    world.submit(limited("low", 4, 3000), 3000)
    await world.wait(5)
    world.submit(workload("urgent", 8, 9))
    await world.wait(5)
    world.submit(limited("short", 4, 600), 600)
    await world.wait(10)
    assert world.targets("short") == {}


@simulated
async def test_without_limits_a_start_rests_on_the_queues_past_jobs_or_is_unknown():
    world = World({"a": 4}, config(queue("default"), preemption=None))
    world.submit(workload("first", 4), 1000)
    await world.wait(100)
    for name, gpus in (("second", 4), ("third", 4), ("too-large", 5)):
        world.submit(workload(name, gpus), 1000)
        await world.wait(2)
    assert (expected(world)["second"].basis, "no time limit" in expected(world)["second"].why) == (None, True)
    await world.wait(1000)
    world.delete("first")
    third, too_large = expected(world)["third"], expected(world)["too-large"]
    assert (third.basis, third.at.timestamp() - world.clock.now()) == ("history", pytest.approx(894, abs=5))
    assert (too_large.at, too_large.why) == (None, "no amount of free room would let it start")


@simulated
async def test_what_runs_has_no_expected_start_although_it_will_be_preempted():
    world = World({"a": 4}, config(queue("default"), preemption=AT_ONCE))
    world.submit(limited("peer", 2, 300, 9), 300)
    world.submit(limited("low", 2, 5000), 5000)
    await world.wait(5)
    world.submit(limited("urgent", 4, 100, 9), 100)
    world.submit(limited("last", 4, 100), 100)
    await world.wait(5)
    assert expected(world).keys() == {"urgent", "last"}


@simulated
async def test_a_service_never_ends_and_a_forecast_changes_nothing():
    world = World({"a": 4}, config(queue("default"), preemption=None))
    world.submit(service("web", 2))
    world.submit(limited("first", 2, 500), 500)
    await world.wait(5)
    world.submit(workload("second", 2))
    world.submit(workload("third", 4))
    await world.wait(5)
    writes, found = len(world.writes), expected(world)
    await world.wait(5)
    assert (found["second"].basis, found["third"].basis, len(world.writes)) == ("limits", None, writes)


@simulated
async def errors_of_expected_starts(seed):
    """Of each job that waits, as a part of its real wait."""
    dice, started = random.Random(seed), {}
    queues = [
        queue(team, 8, dice.choice((None, 16)), order=dice.choice(("Strict", *["BestEffort"] * 3))) for team in "xyz"
    ]
    preemption = dice.choice((None, AT_ONCE))
    world = World(dict.fromkeys("abc", 8), config(*queues, preemption=preemption), heartbeat=1, grain=1)
    for number in range(40):
        seconds = dice.randint(200, 2000)
        world.submit(
            limited(f"w{number}", dice.choice((1, 1, 2, 4, 8)), seconds, dice.randrange(2), team=dice.choice("xyz")),
            seconds,
        )
        await world.wait(dice.randint(1, 4))
    await world.wait(20)
    now, found, note = world.clock.now(), expected(world), world.on_write

    def on_write(program, old, new, patch):
        note(program, old, new, patch)
        if new.targets and not old.targets:
            started.setdefault(new.resource.name, world.clock.now())

    world.on_write = on_write
    while found.keys() - started.keys():
        await world.wait(500)
    return [
        abs((each.at.timestamp() if each.at else now) - started[name]) / (started[name] - now)
        for name, each in found.items()
    ]


def test_where_every_job_has_a_true_limit_starts_come_when_they_are_expected():
    errors = [each for seed in range(3) for each in errors_of_expected_starts(seed)]
    assert len(errors) > 80
    assert statistics.median(errors) < 0.1
    assert statistics.mean(errors) < 0.25, "a race between two that could start in one instant shifts all behind them"
