import pytest

from moorage import testing
from moorage.api import jobs
from tests.scheduler.parts import Plane, until
from tests.support.objects import FRESH, SETTLED, a_binding
from tests.support.workloads import workload_of

COMPLETE = {"conditions": [{"type": "Complete", "status": "True"}]}
EVICTED = {"clusters": None, "gracefulEvictionTasks": [{"fromCluster": "a", "replicas": 2, "producer": "TaintManager"}]}


def reports(**by_cluster):
    return {"aggregatedStatus": [{"clusterName": name, "status": status} for name, status in by_cluster.items()]}


def a_plane(status, strategy="Aggregated", kind="Job"):
    patch = {"status": SETTLED | reports(a=status) | {"schedulerObservedGeneration": 1}}
    job = testing.binding(kind=kind, replicas=2, targets={"a": 2}, strategy=strategy, patch=patch)
    return Plane(testing.cluster("a"), testing.cluster("b"), job)


@pytest.mark.parametrize(
    "change",
    [
        {"spec": {"placement": {"clusterAffinity": {"clusterNames": ["b"]}}}},
        {"spec": {"replicas": 9}},
        {"spec": FRESH["spec"]},
    ],
)
@pytest.mark.parametrize("strategy", ["Aggregated", "Duplicated"])
async def test_a_finished_job_is_never_given_another_cluster(change, strategy):
    plane = a_plane(COMPLETE, strategy)
    async with plane.scheduling():
        plane.change("web", change)
        await until(lambda: plane.binding().observed_generation == 2)
    assert (plane.binding().targets, plane.writes) == ({"a": 2}, [("web", "spec"), ("web", "status")])


@pytest.mark.parametrize(
    ("kind", "status"),
    [("Job", COMPLETE), ("Job", {"state": {"phase": "Terminated"}}), ("Pod", {"phase": "Succeeded"})],
)
async def test_it_stays_finished_after_a_failed_apply_has_cleared_its_report(kind, status):
    plane = a_plane(status, kind=kind)
    async with plane.scheduling():
        await until(lambda: plane.writes)
    plane.change("web", {"status": {"aggregatedStatus": [{"clusterName": "a", "applied": False}]}})
    plane.change("web", {"spec": EVICTED})
    plane.restart()
    async with plane.scheduling():
        await until(lambda: plane.reason() == "JobFinished")
    assert plane.binding().targets == {}


async def test_the_workloads_own_word_is_enough_that_it_is_complete():
    plane = a_plane(None)
    plane.add(workload_of(plane.stored(), status=COMPLETE))
    plane.change("web", {"spec": EVICTED})
    async with plane.scheduling():
        await until(lambda: plane.reason() == "JobFinished")
    assert plane.binding().targets == {}


async def test_one_that_is_started_again_is_no_longer_noted_as_finished():
    plane = a_plane({"state": {"phase": "Failed"}})
    async with plane.scheduling():
        await until(lambda: "moorage/finished" in plane.binding().annotations)
        plane.change("web", {"status": reports(a={"state": {"phase": "Running"}})})
        await until(lambda: "moorage/finished" not in plane.binding().annotations)
        plane.change("web", {"spec": EVICTED})
        await until(lambda: plane.binding().targets == {"b": 2})


async def test_one_that_is_evicted_stays_finished_after_its_report_has_gone():
    plane = a_plane(COMPLETE)
    async with plane.scheduling():
        plane.change("web", {"spec": EVICTED})
        await until(lambda: plane.reason() == "JobFinished")
    plane.change("web", {"spec": {"gracefulEvictionTasks": None}, "status": {"aggregatedStatus": None}})
    plane.restart()
    async with plane.scheduling():
        plane.add(testing.binding("later"))
        await until(lambda: plane.reason("later"))
    assert (plane.binding().targets, plane.reason()) == ({}, "JobFinished")


async def test_a_running_job_fails_over():
    plane = a_plane({"active": 2})
    async with plane.scheduling():
        plane.change("web", {"spec": EVICTED})
        await until(lambda: plane.binding().targets == {"b": 2})


@pytest.mark.parametrize(
    ("kind", "status", "is_finished"),
    [
        ("Job", {"conditions": [{"type": "Failed", "status": "True"}]}, True),
        ("Job", {"conditions": [{"type": "Complete", "status": "False"}]}, False),
        ("Job", {"state": {"phase": "Completed"}}, True),
        ("Job", {"state": {"phase": "Running"}}, False),
        ("PyTorchJob", {"conditions": [{"type": "Succeeded", "status": "True"}]}, True),
        ("SparkApplication", {"applicationState": {"state": "COMPLETED"}}, True),
        ("RayJob", {"jobDeploymentStatus": "Complete"}, True),
        ("Workflow", {"phase": "Succeeded"}, True),
        ("Workflow", {"phase": {"odd": []}, "state": "x", "conditions": [1]}, False),
        ("Deployment", COMPLETE, False),
    ],
)
def test_each_kind_of_job_tells_of_its_end_in_its_own_way(kind, status, is_finished):
    binding = a_binding(kind=kind, targets={"a": 1}, patch={"status": reports(a=status)})
    assert jobs.is_finished(binding) is is_finished


def test_a_job_with_an_unfinished_part_or_an_application_failover_is_not_finished():
    status = {"status": reports(a=COMPLETE)}
    failed = {"spec": {"gracefulEvictionTasks": [{"fromCluster": "a", "reason": "ApplicationFailure"}]}}
    assert not jobs.is_finished(a_binding(kind="Job", targets={"a": 1, "b": 1}, patch=status))
    assert not jobs.is_finished(a_binding(kind="Job", patch=status | failed))
