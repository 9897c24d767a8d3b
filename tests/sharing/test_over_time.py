"""The running scheduler, with victims that take time to go and leaders that end."""

import json
from asyncio import sleep
from unittest import mock

import pytest

from moorage.api import history
from moorage.api.binding import Condition
from moorage.api.resources import Counts
from moorage.cli.commands.scheduler import RateLimiter
from moorage.decision import decide
from moorage.framework.failures import Failure
from moorage.kube.errors import ApiError
from moorage.simulation.estimators import NodeEstimators
from tests.sharing.objects import AT_ONCE, GPU, cluster, config, queue, service, workload
from tests.sharing.world import World
from tests.support.world import simulated


def running(world, prefix):
    return sum(sum(each.targets.values()) for name, each in world.unfinished().items() if name.startswith(prefix))


@simulated
async def test_a_preemption_from_start_to_end():
    world = World({"a": 8}, config(), grace=20)
    for n in range(2):
        world.submit(workload(f"low-{n}", 4, n))
    await world.wait(5)
    world.submit(workload("high", 4, 9))
    world.submit(workload("late", 1))
    await world.wait(19)
    victim = world.binding("low-0")
    assert (victim.targets, victim.is_scheduled, world.targets("high")) == ({}, False, {})
    assert victim.observed_generation < victim.generation
    assert world.message("low-0").startswith("Preempted by default/high-job.")
    assert world.metric("moorage_claims", waits_for="victims") == 1
    await world.wait(3)
    assert (world.targets("high"), world.evictions, world.used("a")) == ({"a": 4}, ["low-0"], 8)
    assert "moorage/claim" not in world.binding("high").annotations
    assert world.told("Preempted", "low-0") == [
        "Preempted by default/high-job, which has priority 9. Replicas lost: 4 in a"
    ]
    assert world.told("Preempting", "high") == ["Preempting default/low-0-job (4 in a)"]
    assert world.metric("moorage_preemption_victims_total", cause="priority") == 1
    assert "it preempted default/low-0-job" in history.of(world.binding("high"))[-1].cause


@simulated
async def test_a_victim_is_never_told_that_it_may_not_use_the_cluster_where_it_ran():
    world, messages = World({"a": 4}, config(), grace=20), set()
    world.add(cluster("without-gpus", 0))
    world.submit(workload("low", 4))
    await world.wait(5)
    world.submit(workload("high", 4, 9))
    for _ in range(40):
        await world.wait(1)
        messages.add(world.message("low"))
    assert any(GPU in each for each in messages) and not any("may not use" in each for each in messages), messages


@simulated
async def test_a_victim_is_dropped_with_a_task_that_stops_it_and_goes_elsewhere_if_it_can():
    world = World({"a": 8, "b": 8}, config())
    pinned, tasks = {"clusterAffinity": {"clusterNames": ["a"]}}, []
    world.submit(workload("low", 8, on="a"))
    await world.wait(2)
    world.webhook = lambda _key, patch: tasks.extend(patch.get("spec", {}).get("gracefulEvictionTasks") or ())
    world.submit(workload("high", 8, 9, placement=pinned))
    await world.wait(6)
    assert (world.targets("high"), world.targets("low")) == ({"a": 8}, {"b": 8})
    assert (tasks[0]["purgeMode"], tasks[0]["gracePeriodSeconds"]) == ("Directly", 10)


@pytest.mark.parametrize("after", [0.015, 0.025, 0.035, 0.045, 0.055, 5, 31.5])
@simulated
async def test_the_room_is_held_and_no_more_is_evicted_across_a_change_of_leader(after):
    world = World({"a": 8}, config(), grace=30)
    for n in range(4):
        world.submit(workload(f"low-{n}", 2, n), grace=10 + 20 * n)
    await world.wait(20)
    world.submit(workload("high", 4, 9))
    await world.wait(after)
    world.scheduler.kill()
    world.submit(workload("late", 1, 0))
    for _ in range(60):
        await world.wait(1)
        assert world.used("a") <= 8
    assert (sorted(world.evictions), world.targets("high"), world.targets("late")) == (
        ["low-0", "low-1"],
        {"a": 4},
        {},
    )


@simulated
async def test_two_preemptors_never_count_on_the_same_victim_and_share_what_one_frees():
    world = World({"a": 8}, config(), grace=10)
    world.submit(workload("low", 4, 0))
    world.submit(workload("mid", 4, 1))
    await world.wait(3)
    for n in range(2):
        world.submit(workload(f"high-{n}", 2, 9))
    await world.wait(15)
    assert (running(world, "high"), world.evictions) == (4, ["low"])
    world.submit(workload("high-2", 2, 9))
    await world.wait(15)
    assert (running(world, "high"), world.evictions) == (6, ["low", "mid"])


@simulated
async def test_a_higher_priority_takes_over_a_claim_and_the_first_preemptor_finds_other_victims():
    world = World({"a": 8}, config(), grace=10)
    for n in range(2):
        world.submit(workload(f"low-{n}", 4, n))
    await world.wait(3)
    world.submit(workload("high", 4, 5))
    await world.wait(5)
    world.submit(workload("highest", 4, 9))
    await world.wait(7)
    assert (world.targets("highest"), world.targets("high")) == ({"a": 4}, {})
    await world.wait(10)
    assert (world.targets("high"), world.evictions) == ({"a": 4}, ["low-0", "low-1"])


@simulated
async def test_nobody_is_evicted_for_room_that_a_finished_job_is_about_to_show():
    world = World({"a": 8}, config(), heartbeat=10)
    world.submit(workload("low", 4))
    world.submit(workload("short", 4), 21)
    await world.wait(22)
    world.submit(workload("high", 4, 9))
    await world.wait(10)
    assert (world.targets("high"), world.evictions) == ({"a": 4}, [])


@simulated
async def test_it_preempts_by_itself_once_the_delay_is_over():
    world = World({"a": 8}, config(preemption={"delay": "40s", "minRuntime": "0s"}))
    world.submit(workload("low", 8))
    await world.wait(2)
    world.submit(workload("high", 8, 9))
    await world.wait(39.9)
    assert world.evictions == []
    await world.wait(2)
    assert world.evictions == ["low"]


@simulated
async def test_nobody_is_evicted_for_a_binding_that_a_federated_quota_would_refuse():
    world = World({"a": 8}, config())
    world.submit(workload("low", 8))
    await world.wait(2)
    tries = []

    def refuse(key, patch):
        if key.name == "high-job" and patch.get("spec"):
            tries.append(key)
            raise ApiError(403, "QuotaExceeded", "over quota")

    world.webhook = refuse
    world.submit(workload("high", 8, 9))
    await world.wait(60)
    assert (world.reason("high"), world.evictions) == ("QuotaExceeded", [])
    assert len(tries) < 15, "it is tried with backoff"
    world.webhook = lambda _key, _patch: None
    await world.wait(20)
    assert world.targets("high") == {"a": 8}


@simulated
async def test_a_victim_that_finishes_before_it_is_evicted_is_left_alone():
    world = World({"a": 8}, config(), latency=lambda: 1)
    world.submit(workload("low", 8), 10)
    await world.wait(9)
    world.submit(workload("high", 8, 9))
    await world.wait(20)
    assert (world.targets("low"), world.targets("high"), world.evictions) == ({"a": 8}, {"a": 8}, [])


@simulated
async def test_victims_that_never_go_are_not_followed_by_more_from_their_cluster():
    world = World({"a": 8}, config(preemption=AT_ONCE | {"drainTimeout": "1m"}), grace=10**6)
    for n in range(2):
        world.submit(workload(f"low-{n}", 4, n))
    await world.wait(2)
    world.submit(workload("high", 4, 9))
    await world.wait(900)
    assert (world.evictions, world.metric("moorage_claims", waits_for="victims")) == (["low-0"], 0)


@simulated
async def test_a_shrunk_service_grows_back_when_the_preemptor_has_finished():
    world = World({"a": 8}, config())
    world.submit(service("web", 8))
    await world.wait(2)
    world.submit(workload("high", 3, 9), 10)
    await world.wait(8)
    assert (world.targets("web"), world.reason("web")) == ({"a": 5}, "Unschedulable")
    await world.wait(10)
    assert (world.targets("web"), world.reason("web")) == ({"a": 8}, "Success")


@pytest.mark.parametrize(
    ("settings", "priority"),
    [
        (config(queue("default"), preemption=None), 0),
        (config(preemption={"minRuntime": "1h"}), 100_000),
    ],
)
@simulated
async def test_a_stream_of_small_jobs_does_not_starve_a_large_one(settings, priority):
    world = World({"a": 8}, settings)
    for n in range(60):
        world.submit(workload(f"small-{n}", 1), 10)
        if n == 20:
            world.submit(workload("large", 8, priority))
        await world.wait(1)
    assert (world.targets("large"), world.evictions) == ({"a": 8}, [])


@simulated
async def test_small_work_goes_on_elsewhere_while_room_is_gathered():
    world = World({"a": 8, "b": 2}, config(queue("default"), preemption=None))
    for n in range(6):
        world.submit(workload(f"old-{n}", 1, on="a"))
    await world.wait(2)
    world.submit(workload("large", 8))
    for n in range(3):
        world.submit(workload(f"small-{n}", 1))
    world.submit(workload("cpus", 1, requests={"cpu": 1}, placement={"clusterAffinity": {"clusterNames": ["a"]}}))
    await world.wait(2)
    assert [world.targets(f"small-{n}") for n in range(3)] == [{"b": 1}, {"b": 1}, {}]
    assert world.targets("cpus") == {"a": 1}
    assert world.message("large").startswith("Waits in queue default for room that is being gathered in a.")


@simulated
async def test_guarantees_come_first_and_the_rest_is_shared_by_weight():
    settings = config(queue("red", 4), queue("blue", weight=3), queue("idle", 12), preemption=None)
    world = World({"a": 10, "b": 10}, settings)
    for team in ("blue", "red"):
        for n in range(60):
            world.submit(workload(f"{team}-{n}", 1, team=team), 10 + n % 7)
    for _ in range(2):
        await world.wait(9 if world.seconds else 40)
        assert (running(world, "red"), running(world, "blue")) == (4 + 4, 12)
        await world.wait(9.5)
        world.seconds.clear()
        for copy in (copy for member in world.members.values() for copy in member.copies.values() if copy.ends):
            copy.ends.cancel()
    labels = {"scheduler": "default-scheduler", "queue": "red"}
    assert world.metric("moorage_queue_used", **labels, resource=GPU) == 8
    assert world.metric("moorage_queue_guaranteed", **labels, resource=GPU) == 4
    assert world.metric("moorage_queue_guaranteed", **labels | {"queue": "idle"}, resource=GPU) == 12
    placed = world.metric("moorage_queue_wait_duration_seconds_count", **labels)
    assert world.metric("moorage_queue_waiting", **labels) == 60 - placed
    assert world.metric("moorage_queue_head_wait_seconds", **labels) > 30


@simulated
async def test_a_queue_at_its_limit_goes_on_in_order_as_its_jobs_end():
    world = World({"a": 8}, config(queue("red", limit=2, order="Strict"), preemption=None))
    for n, gpus in enumerate((1, 2, 1, 1)):
        world.submit(workload(f"red-{n}", gpus, team="red"), 5)
    await world.wait(17)
    assert sorted(world.finished, key=world.finished.get)[:2] == ["red-0", "red-1"]
    assert len(world.finished) == 4


@simulated
async def test_turning_both_plugins_on_over_a_full_fleet_writes_nothing():
    world = World({"a": 8}, config(queue("red", limit=1), queue("blue", 8)))
    world.submit(workload("old", 8, team="red", on="a", patch={"status": {"schedulerObservedGeneration": 1}}))
    await world.wait(60)
    assert world.writes == []


async def slow_and_choosy(_estimators, clusters, resource, *_):
    """There is no node for anything but `plain`."""
    await sleep(0.2)
    return Counts.fromkeys(clusters, 8 if resource.name.startswith("plain") else 0)


@simulated
async def test_bindings_that_an_estimator_keeps_refusing_do_not_keep_others_out(monkeypatch):
    monkeypatch.setattr(NodeEstimators, "replicas", slow_and_choosy)
    world = World({"a": 8}, config(), estimators=True, heartbeat=0.1)
    for n in range(10):
        world.submit(workload(f"choosy-{n}", 1, 9, team=f"team-{n}"))
    await world.wait(5)
    for tick in range(100):
        if tick == 10:
            world.submit(workload("plain", 1))
        world.add(cluster("a", 9 + tick))
        await world.wait(0.1)
    assert world.targets("plain") == {"a": 1}


@simulated
async def test_a_claim_that_cannot_be_read_or_names_a_lost_cluster_is_replaced():
    victim = {"namespace": "x", "name": "y", "cluster": "gone", "keeps": 0, "amounts": {}}
    times = {"since": "2026-01-01T00:00:00Z", "until": "2099-01-01T00:00:00Z"}
    lost = json.dumps({"apiVersion": "moorage/v1alpha1", **times, "replicas": {"a": 4, "gone": 1}, "victims": [victim]})
    world = World({"a": 8}, config())
    for n in range(2):
        world.submit(workload(f"low-{n}", 4, on="a"))
    await world.wait(2)
    for n, text in enumerate(("{", lost)):
        world.submit(workload(f"high-{n}", 4, 9, annotations={"moorage/claim": text}))
    await world.wait(10)
    assert running(world, "high") == 8


@pytest.mark.parametrize("also", [(), ("CapacityFit", "StayPut", "PartialPlacement")])
@simulated
async def test_jobs_that_are_alike_are_not_each_decided_whenever_one_ends(also):
    world = World({"a": 8}, config(queue("red"), preemption=None, also=also))
    for n in range(100):
        world.submit(workload(f"job-{n}", 1, team="red"), seconds=10 + n % 8 * 2)
    await world.wait(5)
    with mock.patch.object(decide, "decide", wraps=decide.decide) as decisions:
        await world.wait(25)
    assert len(world.finished) >= 8
    assert decisions.call_count < 100


@simulated
async def test_preemption_alone_brings_the_retries_of_priority_scheduling():
    world = World({"a": 8}, config())
    policy = RateLimiter().policy(world.configured.setup.gates)
    assert policy.delay(1, for_room=True, now=0) == 300


@pytest.mark.parametrize(
    ("stored", "is_same"),
    [("room to be gathered in gpu-1: 3 of 8", True), ("room to be gathered in gpu-2: 4 of 8", False)],
)
def test_a_message_is_news_if_it_names_another_cluster_but_not_for_other_figures(stored, is_same):
    failure = Failure("Unschedulable", "room to be gathered in gpu-1: 4 of 8")
    condition = Condition(type="Scheduled", status="False", reason="Unschedulable", message=stored)
    assert failure.is_told_by(condition) is is_same


@simulated
async def test_room_that_a_guarantee_has_evicted_for_goes_to_no_borrower_of_any_priority():
    world = World({"a": 8}, config(queue("red", 8), queue("blue")), grace=20)
    world.submit(workload("quick", 4, 9, team="blue"), grace=1)
    world.submit(workload("slow", 4, 9, team="blue"))
    await world.wait(5)
    world.submit(workload("owed", 8, team="red"))
    await world.wait(5)
    world.submit(workload("rival", 4, 9, team="green"))
    await world.wait(60)
    assert (world.targets("owed"), world.history["rival"], sorted(world.evictions)) == (
        {"a": 8},
        [{}],
        ["quick", "slow"],
    )


@simulated
async def test_a_victim_whose_move_has_changed_since_it_was_chosen_is_judged_again():
    world, seen = World({"a": 8}, config()), []
    intent = {"cause": "Drain", "message": "", "maxSurge": 1, "deadlineSeconds": 600}
    over = {"apiVersion": "moorage/v1alpha1", "state": "GivenUp", "intent": intent, "since": "2027-01-01T00:00:00Z"}

    def webhook(key, patch):
        if key.name == "high-job" and patch.get("metadata", {}).get("annotations", {}).get("moorage/claim"):
            world.change("low", {"metadata": {"annotations": {"moorage/move": json.dumps(over)}}})
        seen.extend([key.name] if key.name == "low-job" and "gracefulEvictionTasks" in patch.get("spec", {}) else [])

    world.submit(workload("low", 8))
    await world.wait(5)
    world.webhook = webhook
    world.submit(workload("high", 8, 9))
    await world.wait(20)
    assert (len(seen), world.evictions) == (3, ["low"]), "two dry runs, and one eviction"


@simulated
async def test_siblings_lend_to_each_other_first():
    queues = queue("lab", namespaces=[]), queue("red", 4, parent="lab"), queue("blue", parent="lab"), queue("sales")
    world = World({"a": 4}, config(*queues, preemption=None))
    world.submit(workload("first", 4), 20)
    await world.wait(5)
    world.submit(workload("outsider", 4, 9, team="sales"))
    world.submit(workload("sibling", 4, team="blue"))
    await world.wait(30)
    assert (world.targets("sibling"), world.targets("outsider")) == ({"a": 4}, {})


@simulated
async def test_departments_take_turns_however_many_teams_they_have():
    teams = [queue(f"team{n}", parent="lab") for n in range(6)]
    world = World({"a": 6}, config(queue("lab", namespaces=[]), *teams, queue("sales"), preemption=None, gatherIn=0))
    world.submit(workload("first", 6), 20)
    await world.wait(5)
    for n in range(6):
        world.submit(workload(f"lab-{n}", 1, team=f"team{n}"))
    for n in range(6):
        world.submit(workload(f"sales-{n}", 1, team="sales"))
    await world.wait(30)
    assert (running(world, "lab"), running(world, "sales")) == (3, 3)


@simulated
async def test_a_preemption_that_becomes_possible_is_found_deep_in_a_long_queue():
    world = World({"a": 8}, config())
    world.submit(workload("running", 8, 7))
    await world.wait(5)
    for n in range(70):
        world.submit(workload(f"huge-{n}", 100 + n, 9))
    world.submit(workload("last", 8, 5))
    await world.wait(20)
    world.change("running", {"spec": {"schedulePriority": {"priority": 1}}})
    await world.wait(30)
    assert world.targets("last") == {"a": 8}
