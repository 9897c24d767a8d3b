import pytest

from moorage import testing
from moorage.api import jobs
from tests.scheduler.parts import Plane, until
from tests.support.objects import FRESH, SETTLED, a_binding

COMPLETE = {"conditions": [{"type": "Complete", "status": "True"}]}
EVICTED = {"clusters": None, "gracefulEvictionTasks": [{"fromCluster": "a", "replicas": 2, "producer": "TaintManager"}]}


def reports(**by_cluster):
    return {"aggregatedStatus": [{"clusterName": name, "status": status} for name, status in by_cluster.items()]}


def a_plane(status, strategy="Aggregated"):
    patch = {"status": SETTLED | reports(a=status) | {"schedulerObservedGeneration": 1}}
    job = testing.binding(kind="Job", replicas=2, targets={"a": 2}, strategy=strategy, patch=patch)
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
    assert (plane.binding().targets, plane.writes) == ({"a": 2}, [("web", "status")])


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
