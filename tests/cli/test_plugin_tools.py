"""`moorage plugins` and `moorage new-plugin`."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from moorage.cli import main
from moorage.framework import points

HEADER = "apiVersion: moorage/v1alpha1\nkind: SchedulerConfiguration\n"
NOISY = """
import moorage
print("imported")

class Noisy(moorage.Plugin):
    "Says too much."
    def score(self, cycle, cluster): ...
"""


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    # The command's logging would outlive this test's streams.
    monkeypatch.setattr("moorage.runtime.logs.configure", lambda *_: None)
    return lambda *argv: (main.main(argv), *capsys.readouterr())


def test_the_report_has_each_plugins_source_and_each_profiles_order(run, tmp_path):
    Path("noisy_plugin.py").write_text(NOISY)
    Path("idle_plugin.py").write_text(NOISY.replace("Noisy", "Idle") + "raise SystemExit")
    Path("s.yaml").write_text(
        f"{HEADER}profiles:\n- schedulerName: a\n- schedulerName: b\n"
        "  plugins: {multiPoint: {enabled: [{name: Noisy, weight: 4}]}}\n"
    )
    status, out, said = run("plugins", "--config=s.yaml", "--plugin-dir=.", "-o", "json")
    report = json.loads(out)
    assert (status, said) == (0, "imported\n")
    assert list(report["profiles"]["a"]) == list(points.POINTS)
    assert report["profiles"]["a"]["score"] == [{"name": "ClusterLocality", "weight": 1}]
    assert report["profiles"]["b"]["score"][1:] == [{"name": "Noisy", "weight": 4}]
    listed = {each["name"]: (each["source"], each["enabled"], each["points"]) for each in report["plugins"]}
    assert listed["Noisy"] == (str(tmp_path / "noisy_plugin.py"), True, ["score"])
    assert listed["Idle"] == (str(tmp_path / "idle_plugin.py"), False, None)
    assert listed["Extender"] == ("built-in", False, ["filter", "score"])
    assert "ClusterLocality (weight 1), Noisy (weight 4)" in run("plugins", "--config=s.yaml", "--plugin-dir=.")[1]


def test_a_bad_configuration_exits_with_2_and_prints_no_report(run):
    Path("s.yaml").write_text(f"{HEADER}leaderElection: {{renewDeadline: 1m}}\nprofile: []\n")
    status, out, said = run("plugins", "--config=s.yaml", "-o=json")
    assert (status, out, len(said.splitlines())) == (2, "", 2)


def test_a_plugin_that_cannot_start_fails_the_check_unless_plugins_are_not_started(run):
    Path("s.yaml").write_text(
        f"{HEADER}estimator: {{enabled: true}}\n"
        "profiles: [{pluginConfig: [{name: Extender, args: {scoreURL: 'https://127.0.0.1', tls: {caFile: ca.pem}}}]}]"
    )
    assert run("plugins", "--config=s.yaml", "--plugins=*,Extender")[0] == 2
    status, out, _ = run("plugins", "--config=s.yaml", "--plugins=*,Extender", "--start-plugins=false")
    assert status == 0
    assert "ClusterCapacity, SchedulerEstimator" in out


NAMES = ["NeedsGPU2", "needs-gpu.v1_", "None", "Plugin", "no", "x"]


def test_a_new_plugin_has_its_name_and_passes_its_tests_whatever_it_is_called(run):
    for number, name in enumerate(NAMES):
        assert run("new-plugin", name, f"new {number}")[0] == 0
        project = tomllib.loads(Path(f"new {number}/pyproject.toml").read_text())["project"]
        assert list(project["entry-points"]["moorage.plugins"]) == [name]
    sources = " ".join(f"'{path}'" for path in Path().glob("*/src"))
    tested = subprocess.run([sys.executable, "-m", "pytest", "-q", f"-opythonpath={sources}"], capture_output=True)
    assert f"{3 * len(NAMES)} passed".encode() in tested.stdout


@pytest.mark.parametrize("name", ["", "9lives", "a b", "../x", 'a"b', "Extender/x", "TaintToleration", "x" * 64])
def test_a_name_that_cannot_be_a_new_plugins_is_refused(run, name):
    assert run("new-plugin", name, "new")[0] == 2
    assert not Path("new").exists()


def test_nothing_is_overwritten(run):
    Path("README.md").write_text("mine")
    assert run("new-plugin", "Mine", ".")[::2] == (
        2,
        "moorage new-plugin: . already has README.md; nothing was written\n",
    )
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("README.md", "mine")]
    assert "README.md: cannot be written" in run("new-plugin", "Mine", "README.md")[2]
