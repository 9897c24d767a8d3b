"""ViolatedAffinity and Rebalance beside the real scheduler. The tests play the members and the eviction controller."""

import json
import ssl
import time
import urllib.request

from tests.descheduler import karmada
from tests.descheduler.karmada import placed, report, targets, tasks
from tests.descheduler.running import await_rounds
from tests.descheduler.world import HEADER, cluster, only
from tests.support.estimators import service
from tests.support.plane import RESOURCE_BINDINGS, ApiFailure, eventually, free_port

PROD = {"env": "prod"}


def join(plane, *clusters):
    for each in clusters:
        plane.create(service(each["metadata"]["name"], free_port(), "localhost"), each)


def start_descheduler(plane, tmp_path, strategy):
    config = tmp_path / "descheduler.yaml"
    config.write_text(json.dumps(HEADER | only(strategy, limits={"coolDown": "0"})))
    return plane.moorage("descheduler", f"--config={config}", "--descheduling-interval=100ms", "--leader-elect=false")


def end_evictions(plane, binding):
    """One pass of Karmada's eviction controller. Returns the binding as it was found."""
    stored = plane.get(binding)
    kept = karmada.tasks_to_keep(stored, time.time())
    guard = {"resourceVersion": stored["metadata"]["resourceVersion"]}
    try:
        plane.patch(stored, {"metadata": guard, "spec": {"gracefulEvictionTasks": kept or None}})
    except ApiFailure as failure:
        if failure.status != 409:
            raise
    return stored


def versions_since(plane, binding):
    query = f"watch=true&timeoutSeconds=1&resourceVersion={binding['metadata']['resourceVersion']}"
    request = urllib.request.Request(f"{plane.url}{RESOURCE_BINDINGS}?{query}")
    request.add_header("Authorization", f"Bearer {plane.token}")
    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=plane.ca_file))
    with urllib.request.build_opener(urllib.request.ProxyHandler({}), tls).open(request, timeout=30) as reply:
        return [json.loads(line)["object"] for line in reply]


def test_a_workload_spreads_out_again_after_a_recovery(plane, tmp_path):
    join(plane, cluster("east", ready=False, taints=["cluster.karmada.io/not-ready:NoSchedule"]), cluster("west"))
    binding = plane.create(placed(targets={"west": 4}, strategy="StaticWeight"))
    plane.moorage("scheduler", "--leader-elect=false")
    descheduler = start_descheduler(plane, tmp_path, "Rebalance")
    await_rounds(descheduler)
    assert targets(plane.get(binding)) == {"west": 4}

    plane.patch(cluster("east"), {"spec": {"taints": None}})
    plane.patch_status(cluster("east"), cluster("east")["status"])
    for step in ({"east": 1, "west": 3}, {"east": 2, "west": 2}):
        eventually(lambda step=step: targets(plane.get(binding)) == step, timeout=60)
        await_rounds(descheduler)
        assert targets(plane.get(binding)) == step
        plane.patch_status(binding, {"aggregatedStatus": [report(name, count) for name, count in step.items()]})

    eventually(lambda: descheduler.metric("moorage_descheduler_moving_bindings") == 0)
    writes = plane.writes()
    await_rounds(descheduler)
    stored = plane.get(binding)
    assert (plane.writes(), targets(stored)) == (writes, {"east": 2, "west": 2})
    assert stored["spec"]["rescheduleTriggeredAt"] <= stored["status"]["lastScheduledTime"]
    assert "estimator" not in descheduler.log().lower()


def test_a_workload_leaves_a_cluster_that_lost_its_label_and_runs_there_until_it_is_ready_elsewhere(plane, tmp_path):
    join(plane, cluster("east", labels=PROD), cluster("west", labels=PROD))
    in_prod = {"clusterAffinity": {"labelSelector": {"matchLabels": PROD}}}
    binding = plane.create(placed(targets={"east": 2, "west": 2}, placement=in_prod))
    plane.moorage("scheduler", "--leader-elect=false")
    first = start_descheduler(plane, tmp_path, "ViolatedAffinity")
    plane.patch(cluster("east"), {"metadata": {"labels": None}})

    def is_placed_in_west():
        stored = end_evictions(plane, binding)
        is_observed = stored["status"]["schedulerObservedGeneration"] == stored["metadata"]["generation"]
        return targets(stored) == {"west": 4} and is_observed and "creationTimestamp" in tasks(stored)["east"]

    eventually(is_placed_in_west, timeout=60)
    # Another process sees the move to its end. So far west is Healthy only from before.
    assert first.stop() == 0
    await_rounds(start_descheduler(plane, tmp_path, "ViolatedAffinity"))
    assert is_placed_in_west()
    waiting = versions_since(plane, binding)
    assert len(waiting) >= 3
    assert all("east" in targets(each) or tasks(each)["east"]["suppressDeletion"] for each in waiting)

    plane.patch_status(binding, {"aggregatedStatus": [report("east", 2), report("west", 4)]})
    eventually(lambda: not tasks(end_evictions(plane, binding)))
    assert targets(plane.get(binding)) == {"west": 4}
