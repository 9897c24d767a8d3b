"""The facts of workloads from a real API server, under the shipped roles, and what the commands say of them."""

import json
import subprocess
import sys

import pytest
import yaml

from tests.descheduler.karmada import placed, report
from tests.descheduler.world import cluster
from tests.live.test_moves import drain, drain_command, start_descheduler
from tests.safety.test_decisions import among
from tests.support import kinds, roles
from tests.support.plane import eventually
from tests.support.processes import Process
from tests.support.scheduling import condition, events, fails, settles, start, targets
from tests.support.workloads import CLAIM, serving, workload_of

WORKS = "/apis/work.karmada.io/v1alpha1/works"


def propagated(plane, name, workload=None, **options):
    """A workload in east, and its binding as Karmada makes it."""
    binding = placed(name, **({"targets": {"east": 2}} | options))
    template = workload_of(binding, **(workload or {}))
    del template["metadata"]["uid"]
    stored = plane.create(template)["metadata"]
    binding["spec"]["resource"] |= {"uid": stored["uid"], "resourceVersion": stored["resourceVersion"]}
    return plane.create(binding), template


def send(plane, binding, *names):
    plane.patch(binding, {"spec": {"placement": among(*names)}})


def moorage(*words):
    done = subprocess.run([sys.executable, "-m", "moorage", *map(str, words)], capture_output=True, text=True)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


def test_a_volume_is_held_and_counted_until_its_owner_accepts_the_loss(plane):
    plane.create(cluster("east"), cluster("west"))
    (db, template), (web, _) = propagated(plane, "db", {"pod": CLAIM}), propagated(plane, "web")
    scheduler = start(plane, "--plugins=*,-SafeMoves")  # No member reports here, so a safe move would never end.
    for each in (db, web):
        send(plane, each, "west")
    settles(plane, web, {"west": 2})
    assert targets(fails(plane, db, "WouldLose")) == {"east": 2}
    eventually(lambda: scheduler.metric("moorage_bindings_held", reason="volumes") == 1)

    plane.patch(template, {"metadata": {"annotations": {"moorage/may-lose": "volumes"}}})
    settles(plane, db, {"west": 2})
    eventually(lambda: events(plane, "LossAccepted") and not scheduler.metric("moorage_bindings_held"))
    send(plane, web, "wets")
    assert targets(fails(plane, web, "NoClusterFit")) == {"west": 2}
    eventually(lambda: scheduler.metric("moorage_bindings_held", reason="no-cluster") == 1)


def test_without_the_right_to_read_a_kind_nothing_is_taken_and_the_right_is_named(plane):
    """The plural of this kind cannot be guessed."""
    plane.ensure(kinds.definition("Cactus", "/apis/example.com/v1/cacti", "Namespaced"))
    plane.create(*(serving(cluster(name), "example.com/v1", "Cactus") for name in ("east", "west")))
    metadata = {"name": "web", "annotations": {"moorage/may-lose": "contents"}}
    cactus = {"apiVersion": "example.com/v1", "kind": "Cactus", "metadata": metadata}
    eventually(lambda: plane.request("POST", "/apis/example.com/v1/namespaces/default/cacti", cactus))
    patch = {"spec": {"resource": {"apiVersion": "example.com/v1"}}}
    binding = plane.create(
        placed(kind="Cactus", targets={"east": 0}, requests=None, placement=among("west"), patch=patch)
    )

    scheduler = start(plane)
    held = fails(plane, binding, "WouldLose")
    assert (targets(held), "list and watch cacti.example.com" in condition(held)["message"]) == ({"east": 0}, True)
    assert "cacti" in scheduler.log()

    rule = {"apiGroups": ["example.com"], "resources": ["cacti"], "verbs": ["get", "list", "watch"]}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "cacti"}}
    subject = {"kind": "User", "name": roles.USERS["scheduler"]}
    plane.create(
        role | {"rules": [rule]},
        role
        | {"kind": "ClusterRoleBinding", "roleRef": {"kind": "ClusterRole", "name": "cacti"}, "subjects": [subject]},
    )
    settles(plane, binding, {"west": 0}, timeout=60)


def test_plan_explain_and_a_snapshot_name_what_is_held_and_what_is_accepted(plane, tmp_path):
    plane.create(cluster("east"), cluster("west"))
    propagated(plane, "db", {"pod": CLAIM})
    propagated(plane, "scratch", {"pod": CLAIM, "may_lose": "volumes"})
    live, saved = f"--kubeconfig={plane.kubeconfig()}", tmp_path / "fleet.yaml"
    assert moorage("snapshot", live, saved)[0] == 0
    assert "image" not in json.dumps(yaml.safe_load(saved.read_text())), "it keeps facts, and no workload"
    for source in (live, f"--filename={saved}"):
        status, text = moorage("plan", source, "--drain=east")
        assert (status, "db-deployment is held, and stays on east" in text) == (1, True), text
        assert "add volumes to the workload's annotation moorage/may-lose" in text
        assert "scratch-deployment: It loses volumes in east" in text
        assert "Loss It would lose volumes in east" in moorage("explain", "db", source, "--drain=east")[1]


def test_a_drain_takes_leave_from_its_flag_and_waits_until_the_workload_runs_again(plane, tmp_path):
    plane.create(cluster("east"), cluster("west"))
    binding, _ = propagated(plane, "db", kind="StatefulSet")
    status, text = drain(plane, "east", "--dry-run")
    assert (status, "WouldLose: It would lose availability in east" in text, "--may-lose" in text) == (1, True, True)
    assert drain(plane, "east", "--dry-run", "--may-lose=availability")[0] == 0

    start(plane)
    start_descheduler(plane, tmp_path, "Drain")
    command = Process(drain_command(plane, "east", "--may-lose=availability"), tmp_path / "drain.log")
    plane.processes.append(command)
    settles(plane, binding, {"west": 2})
    plane.patch(binding, {"spec": {"gracefulEvictionTasks": None}})
    plane.patch_status(binding, {"aggregatedStatus": [report("west", 2, 0)]})
    status, text = drain(plane, "east", "--timeout=1s")
    assert (status, "0 of its 2 replica(s) are ready in west" in text) == (1, True), text
    assert "is drained" not in command.log()
    plane.patch_status(binding, {"aggregatedStatus": [report("west", 2)]})
    assert command.wait(30) == 0

    assert drain(plane, "east", "--undo")[0] == 0
    assert not plane.get(cluster("east"))["metadata"].get("annotations")


@pytest.mark.parametrize(("ready", "words"), [(True, "has yet to delete 1 old copies"), (False, "east is not ready")])
def test_a_drain_is_not_done_while_the_member_may_still_run_old_copies(plane, ready, words):
    plane.ensure(kinds.definition("Work", WORKS, "Namespaced"))
    plane.ensure({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "karmada-es-east"}})
    metadata = {"name": "web", "namespace": "karmada-es-east", "finalizers": ["karmada.io/execution-controller"]}
    work = {"apiVersion": "work.karmada.io/v1alpha1", "kind": "Work", "metadata": metadata}
    plane.create(cluster("east", ready=ready))
    eventually(lambda: plane.request("POST", kinds.collection_of(work), work))
    try:
        plane.request("DELETE", kinds.path_of(work))
        status, text = drain(plane, "east", "--timeout=1s")
    finally:
        plane.patch(work, {"metadata": {"finalizers": None}})
    assert (status, words in text) == (1, True), text
    assert drain(plane, "east", "--timeout=5s")[0] == int(not ready)
