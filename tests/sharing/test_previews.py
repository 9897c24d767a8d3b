"""`plan` and `explain` on the example of a GPU fleet, and its task page."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from moorage.cli.groups.chart import plugin_values
from moorage.cli.groups.config_keys import WholeFile
from moorage.schema import config_file
from tests.sharing.objects import GPU, cluster, service, workload

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/gpu-fleet"


def moorage(*words, config=EXAMPLE / "scheduler.yaml"):
    command = [sys.executable, "-m", "moorage", *words, f"--filename={EXAMPLE / 'state'}", f"--config={config}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stderr == ""
    return done.stdout


def targets(*words, **options):
    items = json.loads(moorage("plan", "-o", "json", *words, **options))["items"]
    return {
        each["spec"]["resource"]["name"]: [target["name"] for target in each["spec"].get("clusters", ())]
        for each in items
    }


def test_the_examples_file_is_the_configuration_in_its_values():
    file = config_file.read(EXAMPLE / "scheduler.yaml", WholeFile)
    assert plugin_values.Values([EXAMPLE / "values.yaml"]).config.value == file.value


def test_the_bindings_are_shown_as_they_end_also_before_a_what_if():
    expected = {"finetune": ["gpu-east"], "pretrain": ["gpu-east"], "sweep": [], "thesis": ["gpu-west"]}
    assert targets() == expected
    assert targets("--fail=gpu-west") == expected | {"thesis": []}


def test_without_preemption_nothing_is_evicted(tmp_path):
    settings = yaml.safe_load((EXAMPLE / "scheduler.yaml").read_text())
    settings["profiles"][0]["plugins"]["multiPoint"]["enabled"].pop()
    settings["profiles"][0]["pluginConfig"].pop()
    (tmp_path / "queues.json").write_text(json.dumps(settings))
    assert targets(config=tmp_path / "queues.json").items() >= {"finetune": [], "sweep": ["gpu-east"]}.items()


@pytest.mark.parametrize(
    ("binding", "said"),
    [
        ("research-vision/finetune-job", "It preempts student-lab/sweep-job on gpu-east (8)."),
        ("student-lab/sweep-job", "It is preempted by research-vision/finetune-job."),
    ],
)
def test_explain_names_the_other_side(binding, said):
    assert json.loads(moorage("explain", binding, "-o", "json"))["preemption"] == said


def test_explain_credits_no_plugin_with_the_room_that_victims_leave():
    assert "Hint: The plugin" not in moorage("explain", "research-vision/finetune-job")


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_reports_have_the_victims_and_the_queues(form):
    report = moorage("plan", "-o", form)
    assert "It preempts student-lab/sweep-job" in report
    assert "24 → 16 nvidia.com/gpu" in report


def test_a_plan_shows_what_larger_pods_cost_under_a_limit(tmp_path):
    stored = service("web", 4, team="red", on="a", patch={"metadata": {"uid": "1"}})
    edit = {key: stored[key] for key in ("apiVersion", "kind")} | {
        "metadata": {"namespace": "red", "name": "web-deployment"},
        "spec": {"replicaRequirements": {"resourceRequest": {GPU: "2"}}},
    }
    (tmp_path / "state.json").write_text(json.dumps([cluster("a", 16, 4), stored, edit]))
    (tmp_path / "values.json").write_text(
        json.dumps({"scheduler": {"queues": {"red": {"namespaces": ["red"], "limit": {GPU: 4}}}}})
    )
    command = [sys.executable, "-m", "moorage", "plan", "-f=state.json", "--values=values.json"]
    assert (
        "would run 2 of 4" in subprocess.run(command, capture_output=True, text=True, check=False, cwd=tmp_path).stdout
    )


def test_explain_says_when_a_job_starts_and_does_not_advise_it_to_drop_its_gpus(tmp_path):
    running = workload("old", 8, on="a", annotations={"moorage/time-limit": "876000h"})
    (tmp_path / "state.json").write_text(json.dumps([cluster("a", 8, 8), running, workload("new", 2)]))
    (tmp_path / "values.json").write_text(json.dumps({"scheduler": {"queues": {"default": {"weight": 1}}}}))

    def printed(*words):
        command = [sys.executable, "-m", "moorage", *words, "-f=state.json", "--values=values.json"]
        return subprocess.run(command, capture_output=True, text=True, check=False, cwd=tmp_path).stdout

    explained = printed("explain", "new")
    assert ("at about 2125-12-08T00:00:00Z" in explained, "Add or free" in explained, "Drop" in explained) == (
        True,
        True,
        False,
    )
    assert "by time limits" in printed("status")
