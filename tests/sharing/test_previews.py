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
