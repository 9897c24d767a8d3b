import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from tests.chart.tools import CHART, ROOT, need, run


def test_the_helm_unittest_suites_pass():
    run("helm-unittest", "--strict", CHART)


def test_chart_testing_accepts_the_chart_with_each_ci_values_file():
    need("ct", "helm", "yamale", "yamllint")
    settings = Path(shutil.which("ct")).resolve().parents[1] / "etc"
    output = run(
        *("ct", "lint", f"--charts={CHART}", "--validate-maintainers=false", "--helm-lint-extra-args=--strict"),
        *(f"--chart-yaml-schema={settings}/chart_schema.yaml", f"--lint-conf={settings}/lintconf.yaml"),
    )
    assert all(path.name in output for path in CHART.glob("ci/*-values.yaml"))


def test_hadolint_accepts_every_dockerfile():
    run("hadolint", "Dockerfile", *ROOT.glob("images/*/Dockerfile"))


def test_actionlint_accepts_the_workflows():
    run("actionlint", *ROOT.glob(".github/workflows/*.yaml"), ROOT / "examples/gate/workflow.yaml")


def test_the_schema_and_the_values_reference_are_fresh():
    run(sys.executable, "hack/chart-docs", "--check")


def test_one_command_sets_the_version_everywhere(tmp_path):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    run(sys.executable, "hack/set-version", "--check", version)
    for folder in ("hack", "images", "examples/gitops"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("helm-unittest", "__pycache__"))
    shutil.copytree(CHART, tmp_path / "charts/moorage")
    for file in ("pyproject.toml", "Dockerfile"):
        shutil.copy(ROOT / file, tmp_path)
    with pytest.raises(AssertionError, match="has another version"):
        run(sys.executable, tmp_path / "hack/set-version", "--check", "9.8.7")

    run(sys.executable, tmp_path / "hack/set-version", "9.8.7")

    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "pyproject.toml"]
    assert [path for path in files if version in path.read_text()] == []
    assert tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]["version"] == "9.8.7"
