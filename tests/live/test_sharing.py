"""Queues and preemption on a real API server, under the scheduler's own role. The test plays the member."""

import json

import pytest

from tests.sharing.objects import GPU, cluster, config, queue, workload
from tests.support import scheduling
from tests.support.plane import eventually


def test_a_reclaim_goes_on_under_a_scheduler_that_has_not_begun_it(plane, tmp_path):
    file = tmp_path / "scheduler.json"
    file.write_text(
        json.dumps(
            {
                "apiVersion": "moorage/v1alpha1",
                "kind": "SchedulerConfiguration",
                **config(queue("red", 4), queue("blue", 4)),
            }
        )
    )
    for team in ("red", "blue"):
        plane.ensure_namespace(team)
    member = plane.create(cluster("a", used=8))
    kept, victim = (plane.create(workload(name, 4, n, team="blue", on="a")) for name, n in (("kept", 1), ("victim", 0)))
    first = scheduling.start(plane, f"--config={file}")
    owed = plane.create(workload("owed", 4, team="red"))
    eventually(lambda: scheduling.events(plane, "Preempted") and scheduling.events(plane, "Preempting"))
    assert (
        "Waits in queue red for its victims"
        in scheduling.condition(scheduling.fails(plane, owed, "Unschedulable"))["message"]
    )
    assert first.metric("moorage_queue_used", scheduler="default-scheduler", queue="blue", resource=GPU) == 4
    first.end()

    late = plane.create(workload("late", 1, team="blue"))
    scheduling.start(plane, f"--config={file}")
    scheduling.fails(plane, late, "Unschedulable")
    plane.patch_status(member, cluster("a", used=4)["status"])
    scheduling.settles(plane, owed, {"a": 4})
    assert [scheduling.targets(plane.get(each)) for each in (kept, victim, late)] == [{"a": 4}, {}, {}]
    assert scheduling.condition(plane.get(victim))["status"] == "False"


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_the_log_says_once_that_a_queue_names_what_no_cluster_has(plane, tmp_path, flags):
    header = {"apiVersion": "moorage/v1alpha1", "kind": "SchedulerConfiguration"}
    (file := tmp_path / "scheduler.json").write_text(
        json.dumps(header | config({"name": "default", "limit": {f"{GPU}s": 4}}))
    )
    plane.create(cluster("a"))
    scheduler = scheduling.start(plane, f"--config={file}", *flags)
    eventually(lambda: f"did you mean {GPU}?" in scheduler.log())

    plane.create(cluster("b"))
    job = plane.create(workload("job", 1))
    eventually(lambda: flags or scheduling.targets(plane.get(job)))
    assert scheduler.log().count("No cluster reports") == 1
