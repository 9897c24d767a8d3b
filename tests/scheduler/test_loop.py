"""The running scheduler over bindings in memory: what wakes a binding, and who goes first."""

import asyncio

import pytest

import moorage
from moorage.clock import Stopped
from moorage.testing import binding, cluster
from tests.scheduler.parts import Plane, until
from tests.support.objects import decoded

PROTECTED = ["SchedulingOvercommitProtection"]


def using(cpus, name="a", of=10):
    return cluster(name, allocatable={"cpu": of}, allocated={"cpu": cpus})


def attempts(plane):
    name = "karmada_scheduler_schedule_attempts_total"
    return sum(plane.metric(name, result=each, schedule_type="ReconcileSchedule") for each in ("scheduled", "error"))


def pending(plane):
    return [plane.metric("scheduler_pending_bindings", queue=each) for each in ("active", "backoff", "unschedulable")]


def instance(plane, name):
    return plane.decider.profiles["default-scheduler"].plugins[name]


async def test_a_binding_is_placed_and_follows_its_scaling_with_two_writes_each_time():
    plane = Plane(using(0), binding(replicas=2))
    async with plane.scheduling():
        await until(plane.reason)
        plane.change("web", {"spec": {"replicas": 5}})
        await until(lambda: plane.binding().observed_generation == 4)
    assert (plane.binding().targets, len(plane.writes)) == ({"a": 5}, 4)
    assert {each["reason"] for each in plane.events} == {"ScheduleBindingSucceed"}


async def test_freed_capacity_wakes_only_the_bindings_that_now_fit():
    sizes = {"fits": (2, 2), "many": (9, 1), "large": (1, 7)}
    plane = Plane(using(9), *(binding(name, replicas=n, requests={"cpu": cpu}) for name, (n, cpu) in sizes.items()))
    async with plane.scheduling():
        await until(lambda: all(map(plane.reason, sizes)))
        assert pending(plane) == [0, 0, 3]
        plane.add(using(5))
        await until(lambda: plane.reason("fits") == "Success")
    assert attempts(plane) == 4


class Estimates(moorage.Plugin):
    """Finds no room for the bindings called `stuck`, and answers for those only while `open` is set."""

    def __init__(self):
        self.asked, self.open = [], asyncio.Event()
        self.open.set()

    async def estimate(self, cycle, cluster):
        self.asked.append(cycle.binding.resource.name)
        if cycle.binding.name.startswith("stuck"):
            await self.open.wait()
            return 0
        return None


async def test_no_estimator_is_asked_when_the_summary_already_says_no():
    large, small = binding("large", replicas=11, requests={"cpu": 1}), binding("small", requests={"cpu": 1})
    plane = Plane(using(0), large, small, plugins=[Estimates])
    async with plane.scheduling():
        await until(lambda: plane.reason("large") and plane.reason("small"))
    assert (plane.reason("large"), instance(plane, "Estimates").asked) == ("Unschedulable", ["small"])


async def test_new_work_and_evictions_pass_retries_and_each_binding_is_counted_once():
    stuck = [f"stuck{at}" for at in range(100)]
    plane = Plane(using(5), using(5, "b"), binding("running"), *map(binding, stuck), plugins=[Estimates])
    async with plane.scheduling():
        await until(lambda: all(map(plane.reason, stuck)))
        instance(plane, "Estimates").open.clear()
        plane.add(using(4))
        await until(lambda: pending(plane) == [36, 0, 64])  # 64 wait for the estimate, and the others for a place
        (left,) = plane.binding("running").targets
        plane.add(binding("new"))
        plane.change("running", {"spec": {"clusters": None, "gracefulEvictionTasks": [{"fromCluster": left}]}})
        await until(lambda: plane.binding("new").targets and plane.binding("running").targets)


async def test_a_binding_that_reserve_refuses_is_woken_by_freed_capacity_and_not_by_its_own_rollback():
    class Budget(moorage.Plugin):
        refusals = 0

        def reserve(self, cycle, targets):
            if cycle.fleet.get("a").summary.left("cpu") < 9000:
                self.refusals += 1
                raise moorage.Unschedulable("over budget")

    small = [binding(name, requests={"cpu": 1}) for name in ("one", "two")]
    plane = Plane(using(5), *small, plugins=[Budget], on=PROTECTED)
    async with plane.scheduling():
        await until(lambda: plane.reason("one") == plane.reason("two") == "Unschedulable")
        await asyncio.sleep(0.3)
        assert instance(plane, "Budget").refusals == 2
        plane.add(using(0))
        await until(lambda: plane.reason("one") == plane.reason("two") == "Success")


@pytest.mark.parametrize("returning", ["ab", "a"])
async def test_clusters_that_are_restored_last_and_one_by_one_cost_no_target(returning):
    clock = Stopped(1_800_000_000)
    plane = Plane(binding(strategy="Duplicated", targets={"a": 1, "b": 1}), clock=clock)
    async with plane.scheduling():
        await until(plane.reason)
        for name in returning:
            plane.add(cluster(name))
            await asyncio.sleep(0.05)
        if returning == "ab":
            await until(lambda: plane.reason() == "Success")
        assert ("web", "spec") not in plane.writes
        # A cluster that stays away is given up in the end.
        clock.at += 61
        plane.add(cluster("a", taints=["k:PreferNoSchedule"]))
        await until(lambda: plane.reason() == "Success" and list(plane.binding().targets) == list(returning))


async def test_a_restore_lasts_for_as_long_as_clusters_keep_coming_back():
    clock = Stopped(1_800_000_000)
    plane = Plane(binding(strategy="Duplicated", targets=dict.fromkeys("abcd", 1)), clock=clock)
    async with plane.scheduling():
        await until(plane.reason)
        for name in "abcd":
            clock.at += 40
            plane.add(cluster(name))
            await asyncio.sleep(0.05)
        await until(lambda: plane.reason() == "Success")
    assert ("web", "spec") not in plane.writes


@pytest.mark.parametrize(
    ("seconds", "ready", "reason"), [(5, 0, "Unschedulable"), (5, 4, "Success"), (20, 0, "Success")]
)
async def test_a_new_leader_does_not_give_away_the_room_of_what_was_just_placed(seconds, ready, reason):
    clock = Stopped(1_800_000_000)
    plane = Plane(using(0), binding(replicas=8, requests={"cpu": 1}), clock=clock)
    async with plane.scheduling():
        await until(plane.reason)
    stored = plane.stored()
    stored["status"]["aggregatedStatus"] = [{"clusterName": "a", "status": {"readyReplicas": ready}}]
    clock.at += seconds
    plane = Plane(using(ready), stored, binding("next", replicas=2 if ready else 8, requests={"cpu": 1}), clock=clock)
    async with plane.scheduling():
        await until(lambda: plane.reason("next"))
    assert plane.reason("next") == reason


async def test_a_list_after_a_restore_wakes_a_binding_whose_versions_look_the_same():
    plane = Plane(using(0), binding(replicas=2))
    async with plane.scheduling():
        await until(plane.reason)
        stored = plane.stored()
        stored["spec"]["replicas"] = 3
        await plane.mirror.resource_bindings.replace({"default/web-deployment": decoded(stored)}, set())
        await until(lambda: plane.binding().targets == {"a": 3})
