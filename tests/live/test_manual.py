"""The commands on the task pages work as they are written. test_plugins.py runs those of the plugin guide."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.chart.tools import CHART, need, run
from tests.support import manual
from tests.support.demo import Demo
from tests.support.karmadas import Karmada, container_of


@pytest.fixture
def environment(plane, member, tmp_path):
    """With the contexts `karmada` and `host`."""
    need("helm", "kubectl")
    files = []
    for name, server in (("karmada", plane), ("host", member)):
        config = json.loads(server.kubeconfig().read_text().replace('"test"', f'"{name}"'))
        files.append(tmp_path / f"{name}.kubeconfig")
        files[-1].write_text(json.dumps(config | {"current-context": ""}))
    return os.environ | {
        "KUBECONFIG": os.pathsep.join(map(str, files)),
        "KUBECACHEDIR": str(tmp_path / "cache"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }


@pytest.fixture
def fleet(plane):
    """The example fleet at rest, with a scheduler, a descheduler and members whose pods become ready."""
    demo = Demo(plane, start_seconds=0.5)
    next(demo.story())
    demo.play_until(lambda: all(each.get("status", {}).get("aggregatedStatus") for each in plane.bindings()))
    demo.play(2)
    return demo


@pytest.mark.parametrize(("page", "commands"), [("try", 4), ("pending", 2), ("burst", 3), ("simulate", 1)])
def test_a_page_that_needs_no_cluster(tmp_path, page, commands):
    path = str(Path(sys.executable).parent) + os.pathsep + os.defpath
    environment = {"PATH": path, "PYTHONPATH": str(manual.ROOT / "src")}
    assert manual.follow(f"docs/{page}.md", tmp_path, environment) == commands


def test_switching_and_going_back(fleet, member, environment, tmp_path):
    member.create(*Karmada("karmadactl", "karmada-system", tag="v1.18.2").objects().values())

    assert manual.follow("docs/switch.md", tmp_path, environment) == 9

    from_the_file = run("helm", "template", CHART, "-f", tmp_path / "moorage.yaml")
    assert "--dry-run" not in from_the_file
    assert "registry.example.com/platform/moorage-scheduler" in from_the_file
    [left] = [each for each in member.list("/apis/apps/v1/deployments") if "scheduler" in each["metadata"]["name"]]
    assert (left["metadata"]["name"], left["spec"]["replicas"]) == ("karmada-scheduler", 1)


def test_sharing_gpus(member, environment, tmp_path):
    run("helm", "install", "moorage", CHART, "--kube-context=host", "-n=karmada-system", env=environment)

    (tmp_path / "moorage.yaml").write_text("karmada: {installMethod: karmadactl}")
    assert manual.follow("docs/gpu-fleet.md", tmp_path, environment) == 2

    [scheduler] = member.list("/apis/apps/v1/deployments")
    assert "--config=/etc/moorage/config/scheduler.yaml" in container_of(scheduler)["args"]


def test_draining_a_cluster(fleet, plane, environment, tmp_path):
    def on_it():
        return [each for each in plane.bindings() if "eu-west-2" in json.dumps(each["spec"].get("clusters"))]

    before = on_it()
    assert manual.follow("docs/drain.md", tmp_path, environment, fleet.play_until) == 3
    assert len(on_it()) < len(before)


def test_gating_a_pull_request(fleet, environment, tmp_path):
    assert manual.follow("docs/gate.md", tmp_path, environment) == 3
