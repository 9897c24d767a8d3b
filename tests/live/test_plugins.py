"""Plugins as their users get them: installed into a fresh environment, and run against a real API server."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from moorage import testing
from tests.support import manual
from tests.support.plane import eventually

ROOT = Path(__file__).parents[2]
CLUSTERS = [
    testing.cluster("large", region="us-east", allocatable={"pods": 5000}),
    testing.cluster("small", region="eu-north"),
]
UV = [sys.executable, "-m", "uv"]


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """The bin folder of a new virtual environment that has Moorage, built from this checkout, and the example."""
    home = tmp_path_factory.mktemp("fresh")
    subprocess.run([*UV, "venv", "--quiet", "--python", sys.executable, home], check=True)
    # uv does pip's work here in a tenth of the time. Only pip reads pip.conf, though, where a mirror may be named.
    python, pip = home / "bin/python", home / "bin/pip"
    with_uv = f'{shlex.join([*UV, "pip"])} "$@" --quiet --python {shlex.quote(str(python))}'
    with_pip = f'{shlex.join([sys.executable, "-m", "pip", "--python", str(python)])} "$@"'
    pip.write_text(f"#!/bin/sh\n{with_uv} || {with_pip}\n")
    pip.chmod(0o755)
    subprocess.run(
        [pip, "install", "-c", ROOT / "constraints.txt", ROOT, ROOT / "examples/plugin", "pytest"], check=True
    )
    assert (home / "bin/moorage").exists()
    return home / "bin"


def start(plane, program, *flags):
    quiet = ["--metrics-bind-address=0", "--health-probe-bind-address=0", "--leader-elect=false"]
    return plane.spawn(program, "scheduler", f"--kubeconfig={plane.kubeconfig()}", *quiet, *flags)


def configured(tmp_path, **content):
    path = tmp_path / "scheduler.json"
    path.write_text(json.dumps({"apiVersion": "moorage/v1alpha1", "kind": "SchedulerConfiguration", **content}))
    return f"--config={path}"


def outcome(plane, binding):
    """The clusters and the condition, once there is one."""
    stored = eventually(lambda: (found := plane.get(binding)).get("status", {}).get("conditions") and found, timeout=60)
    return [each["name"] for each in stored["spec"].get("clusters", [])], stored["status"]["conditions"][0]


def place(plane, name, **fields):
    return outcome(plane, plane.create(testing.binding(name, max_clusters=1, **fields)))


def test_an_installed_package_changes_placements_once_multi_point_enables_it(plane, fresh):
    plane.create(*CLUSTERS)
    plain = start(plane, fresh / "moorage")
    assert [place(plane, f"before-{number}")[0] for number in range(3)] == [["large"]] * 3
    assert plain.stop() == 0

    plane.patch(CLUSTERS[0], {"metadata": {"annotations": {"example.com/freeze": "sale weekend"}}})
    start(plane, fresh / "moorage", f"--config={ROOT / 'examples/plugin/scheduler.yaml'}")
    clusters, condition = place(plane, "held")
    assert (clusters, condition["message"]) == ([], "ChangeFreeze: large is frozen: sale weekend")
    plane.patch(CLUSTERS[0], {"metadata": {"annotations": None}})
    eventually(lambda: plane.get(testing.binding("held"))["spec"].get("clusters"))
    # Each try that the freeze held back was unreserved, or `large` would have used up its two arrivals.
    assert [place(plane, f"after-{number}")[0] for number in range(3)] == [["small"], ["large"], ["small"]]
    clusters, condition = place(plane, "one-too-many")
    assert (clusters, condition["reason"]) == ([], "Unschedulable")
    assert "2 cluster(s) had too many new workloads" in condition["message"]
    assert outcome(plane, testing.binding("before-0"))[0] == ["large"]


def test_the_examples_own_tests_pass(fresh):
    tested = subprocess.run([fresh / "pytest", "-q", "-p", "no:cacheprovider", ROOT / "examples/plugin"], check=False)
    assert tested.returncode == 0


def test_one_process_serves_two_profiles_with_the_files_settings(plane):
    plane.create(*CLUSTERS)
    other = plane.create(testing.binding("other", scheduler_name="someone-else"))
    plane.moorage("scheduler", f"--config={ROOT / 'examples/config/two-profiles.yaml'}")
    assert place(plane, "anywhere")[0] == ["large"]
    assert place(plane, "european", scheduler_name="europe")[0] == ["small"]
    assert plane.get(other) == other
    lease = plane.get("/apis/coordination.k8s.io/v1/namespaces/karmada-system/leases/karmada-scheduler")
    assert lease["spec"]["leaseDurationSeconds"] == 30


def test_a_slow_extender_holds_up_only_its_own_bindings_and_its_failure_is_told(plane, tmp_path):
    def profile(name, **args):
        plugins = {"filter": {"enabled": [{"name": f"Extender/{name}"}]}}
        return {"schedulerName": name, "plugins": plugins, "pluginConfig": [{"name": f"Extender/{name}", "args": args}]}

    with socket.create_server(("127.0.0.1", 0), backlog=128) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        profiles = [
            {"schedulerName": "default-scheduler"},
            profile("slow", filterURL=url, timeoutSeconds=600),
            profile("strict", filterURL=url, timeoutSeconds=0.2),
            profile("lenient", filterURL=url, timeoutSeconds=0.2, ignorable=True),
        ]
        stuck = [testing.binding(f"slow-{number}", scheduler_name="slow") for number in range(70)]
        plane.create(*CLUSTERS, *stuck)
        scheduler = plane.moorage("scheduler", "--leader-elect=false", configured(tmp_path, profiles=profiles))
        assert place(plane, "plain")[0] == ["large"]
        assert place(plane, "lenient", scheduler_name="lenient")[0] == ["large"]
        clusters, condition = place(plane, "strict", scheduler_name="strict")
        assert (clusters, condition["reason"]) == ([], "SchedulerError")
        assert re.match(r"plugin Extender/strict failed: .* did not answer within 0\.2s", condition["message"])
        assert scheduler.metric("moorage_plugin_errors_total", plugin="Extender/strict") >= 1
        eventually(lambda: "ExtenderIgnored" in [event["reason"] for event in plane.events()])
        assert not any(each.get("status") for each in plane.bindings() if each["spec"].get("schedulerName") == "slow")
        assert scheduler.stop() == 0


def test_the_guide_works_as_it_is_written(fresh, tmp_path):
    environment = os.environ | {"PATH": f"{fresh}{os.pathsep}{os.environ['PATH']}"}
    assert manual.follow("docs/plugins.md", tmp_path, environment) >= 8
