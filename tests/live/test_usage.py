"""Usage records on a real API server, under the scheduler's role."""

import json
import subprocess
import sys

import prometheus_client
import pytest

from moorage.accounting.recorder import Recorder
from moorage.api import usage
from moorage.clock import Stopped
from moorage.decision.mirror import Mirror
from moorage.preview.input import live
from tests.sharing.objects import GPU, cluster, config, queue, workload
from tests.support import scheduling
from tests.support.console import enter, fetch, started
from tests.support.objects import a_decider, decoded
from tests.support.world import HEADER

RECORDS = f"/api/v1/namespaces/{usage.NAMESPACE}/configmaps"


def command(plane, *words):
    argv = [sys.executable, "-m", "moorage", *words, f"--kubeconfig={plane.kubeconfig()}", "-o=json"]
    return json.loads(subprocess.run(argv, capture_output=True, check=True).stdout)


def test_totals_and_past_jobs_outlast_a_leader_and_the_bindings(plane, tmp_path):
    settings = config(queue("red"), usageHalfLife="1h")
    (file := tmp_path / "config.json").write_text(json.dumps(HEADER | {"kind": "SchedulerConfiguration"} | settings))
    times = {"startTime": "2026-01-01T00:00:00Z", "completionTime": "2026-01-01T02:00:00Z"}
    done = {"clusterName": "a", "status": times | {"conditions": [{"type": "Complete", "status": "True"}]}}
    plane.ensure_namespace(usage.NAMESPACE)
    plane.create(cluster("a"))
    hours = [0]
    for name in ("first", "second"):
        scheduler = scheduling.start(plane, f"--config={file}")
        stored = scheduling.settles(plane, plane.create(workload(name, 8, team="red")))
        plane.patch_status(stored, {"aggregatedStatus": [done]})
        scheduling.eventually(lambda stored=stored: "moorage/finished" in plane.get(stored)["metadata"]["annotations"])
        plane.delete(stored)
        scheduler.terminate()
        assert scheduler.wait(30) == 0
        report = command(plane, "usage", "--by=queue,cluster")
        [line] = report["lines"]
        assert (line["names"], line["hours"][GPU] > hours[-1]) == ({"queue": "red", "cluster": "a"}, True)
        hours.append(line["hours"][GPU])
    assert len(report["gaps"]) >= 1

    scheduling.start(plane, f"--config={file}")
    scheduling.settles(plane, plane.create(workload("running", 8, team="red")))
    scheduling.fails(plane, plane.create(workload("waiting", 8, team="red")), "Unschedulable")
    [waiter] = command(plane, "status", f"--config={file}")["waiting"]
    assert waiter["expectedStart"]["basis"] == "history"
    with started(tmp_path, f"--kubeconfig={plane.kubeconfig()}", f"--config={file}") as printed:
        url = enter(printed)
        scheduling.eventually(lambda: "by past Jobs" in fetch(f"{url}/queues")[1])


@pytest.mark.parametrize("is_applied", [False, True], ids=["refused", "its reply is lost"])
async def test_a_failed_write_loses_nothing_and_counts_nothing_twice(plane, proxy, is_applied):
    plane.ensure_namespace(usage.NAMESPACE)
    decider, registry = (
        a_decider(config=config(queue("red"), usageHalfLife="1h")),
        prometheus_client.CollectorRegistry(),
    )
    clock = decider.state.clock = Stopped(1_800_000_000)
    Mirror(decider).set_binding((binding := decoded(workload("train", 2, team="red", on="a"))).key, binding)
    async with live.connected(str(proxy.kubeconfig()), "") as client:
        recorder = Recorder(client, decider.admission, decider.profiles, registry)
        for is_failing in (False, True, True, False):
            fault = is_failing and (
                proxy.lose_reply(method="PUT") if is_applied else proxy.refuse(403, "Forbidden", "no")
            )
            clock.at += 3600
            await recorder.store()
            if fault:
                fault.remove()
        follower = a_decider(config=config(queue("red"), usageHalfLife="1h"))
        await Recorder(client, follower.admission, follower.profiles, prometheus_client.CollectorRegistry()).load()

    [day] = [usage.read(each, usage.Day) for each in plane.list(RECORDS) if "moorage/day" in each["metadata"]["labels"]]
    assert (day.rows[0].hours, len(day.counted)) == ({GPU: 8}, 1)
    labels = {"scheduler": "default-scheduler", "queue": "red", "namespace": "red", "cluster": "a", "resource": GPU}
    assert registry.get_sample_value("moorage_usage_hours_total", labels) == 8
    assert registry.get_sample_value("moorage_usage_write_failures_total") == 2
    [(key, red)] = follower.admission.known_queues().items()
    assert follower.admission.past.average(key, red, clock.at)[GPU] == pytest.approx(2 * (1 - 0.5**4))
