"""Moves on a real API server, with each program under its own role. The tests play the members."""

import json
import subprocess
import sys

import pytest

from moorage.simulation.controllers import tasks
from tests.descheduler.karmada import placed, report, targets
from tests.descheduler.running import await_rounds
from tests.descheduler.world import HEADER, cluster, only
from tests.support import scheduling
from tests.support.plane import eventually
from tests.support.processes import Process

PROD = {"env": "prod"}
IN_EAST = {"clusterAffinity": {"clusterNames": ["east"]}}


def start_descheduler(plane, tmp_path, strategy):
    config = tmp_path / "descheduler.yaml"
    config.write_text(json.dumps(HEADER | only(strategy, limits={"coolDown": "0"})))
    return plane.moorage("descheduler", f"--config={config}", "--descheduling-interval=100ms", "--leader-elect=false")


def become_ready(plane, binding, step):
    eventually(lambda: targets(plane.get(binding)) == step, timeout=60)
    plane.patch_status(binding, {"aggregatedStatus": [report(name, count) for name, count in step.items()]})


def drain_command(plane, *words):
    return [sys.executable, "-m", "moorage", "drain", *words, f"--kubeconfig={plane.kubeconfig_of('drain')}"]


def drain(plane, *words):
    done = subprocess.run(drain_command(plane, *words), capture_output=True, text=True, timeout=90, check=False)
    return done.returncode, done.stdout + done.stderr


def test_a_move_goes_on_under_a_scheduler_that_has_not_begun_it(plane):
    plane.create(cluster("east"), cluster("west"))
    binding = plane.create(placed(targets={"east": 2}, placement=IN_EAST))
    first = scheduling.start(plane, "--plugins=*,SafeMoves")
    plane.patch(binding, {"spec": {"placement": {"clusterAffinity": {"clusterNames": ["west"]}}}})
    scheduling.settles(plane, binding, {"east": 2, "west": 1})
    eventually(lambda: first.metric("moorage_moves", state="moving") == 1)
    eventually(lambda: scheduling.events(plane, "MoveStarted"))
    first.end()

    second = scheduling.start(plane)
    scheduling.idles(second)
    for step in ({"east": 2, "west": 1}, {"east": 1, "west": 2}):
        become_ready(plane, binding, step)
    assert "moorage/move" not in scheduling.settles(plane, binding, {"west": 2})["metadata"]["annotations"]


def test_a_workload_spreads_out_again_after_a_recovery(plane, tmp_path):
    plane.create(cluster("east", ready=False, taints=["cluster.karmada.io/not-ready:NoSchedule"]), cluster("west"))
    binding = plane.create(placed(targets={"west": 4}, strategy="StaticWeight"))
    scheduling.start(plane)
    descheduler = start_descheduler(plane, tmp_path, "Rebalance")
    await_rounds(descheduler)
    assert targets(plane.get(binding)) == {"west": 4}

    plane.patch(cluster("east"), {"spec": {"taints": None}})
    plane.patch_status(cluster("east"), cluster("east")["status"])
    for step in ({"east": 1, "west": 4}, {"east": 2, "west": 3}, {"east": 2, "west": 2}):
        become_ready(plane, binding, step)

    eventually(lambda: descheduler.metric("moorage_descheduler_moving_bindings") == 0)
    scheduling.settles(plane, binding)
    writes = plane.writes()
    await_rounds(descheduler)
    assert (plane.writes(), targets(plane.get(binding))) == (writes, {"east": 2, "west": 2})
    assert "estimator" not in descheduler.log().lower()


def test_beside_a_scheduler_that_makes_no_moves_a_workload_is_handed_over(plane, tmp_path):
    plane.create(cluster("east"), cluster("west", labels=PROD))
    in_prod = {"clusterAffinity": {"labelSelector": {"matchLabels": PROD}}}
    binding = plane.create(placed(targets={"east": 2, "west": 2}, placement=in_prod))
    first = start_descheduler(plane, tmp_path, "ViolatedAffinity")
    eventually(lambda: "moorage/move-request" in plane.get(binding)["metadata"]["annotations"], timeout=60)
    await_rounds(first)
    assert not tasks(plane.get(binding))
    plane.patch_status(binding, {"schedulerObservedGeneration": plane.get(binding)["metadata"]["generation"]})
    eventually(lambda: tasks(plane.get(binding)))

    # Another process sees it to its end. So far west is Healthy only from before.
    assert first.stop() == 0
    scheduling.start(plane)
    scheduling.settles(plane, binding, {"west": 4})
    await_rounds(start_descheduler(plane, tmp_path, "ViolatedAffinity"), 15)
    assert tasks(plane.get(binding))["east"]["suppressDeletion"]
    plane.patch_status(binding, {"aggregatedStatus": [report("east", 2), report("west", 4)]})
    eventually(lambda: not tasks(plane.get(binding))["east"]["suppressDeletion"])


def test_a_cluster_is_previewed_drained_and_opened_again(plane, tmp_path):
    other = {"key": "other", "effect": "NoSchedule"}
    plane.create(cluster("east", taints=["other"]), cluster("west"))
    binding, pinned = (
        plane.create(placed(targets={"east": 1})),
        plane.create(placed("db", targets={"east": 1}, placement=IN_EAST)),
    )
    status, text = drain(plane, "east", "--dry-run")
    assert (status, plane.get(cluster("east"))["spec"]["taints"]) == (1, [other])
    assert "east=1 -> west=1, with a surge of 1" in text
    assert "1 binding would leave east, and 1 would be left" in text

    scheduling.start(plane)
    start_descheduler(plane, tmp_path, "Drain")
    plane.processes.append(command := Process(drain_command(plane, "east"), tmp_path / "drain.log"))
    for step in ({"east": 1, "west": 1}, {"west": 1}):
        become_ready(plane, binding, step)
    assert command.wait(60) == 1
    assert "default/db-deployment  NamedByPolicy: its policy names only east" in command.log()

    plane.delete(pinned)
    assert drain(plane, "east")[0] == 0
    assert drain(plane, "east", "--undo") == (0, "east takes workloads again.\n")
    assert plane.get(cluster("east"))["spec"]["taints"] == [other]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["eastt"], 2, "there is no cluster eastt; did you mean east?"),
        (["east", "--plugins=*,CapacityFit"], 2, "only for --dry-run"),
        (["east", "--timeout=1s"], 1, "The time is up. The drain goes on."),
    ],
)
def test_a_drain_that_cannot_succeed_says_why(plane, words, status, message):
    plane.create(cluster("east"), placed(targets={"east": 1}))
    result = drain(plane, *words)
    assert (result[0], message in result[1]) == (status, True), result
