"""Running the chart's tools, and reading what Helm renders."""

import functools
import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts" / "moorage"


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"{' and '.join(missing)} not on PATH; see hack/setup for what installs them")


def run(*argv, **options):
    """Run a program from the checkout's root and return its output. A failure shows all that it printed."""
    need(argv[0])
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, cwd=ROOT, **options)
    assert done.returncode == 0, (
        f"{argv[0]} exited with {done.returncode}:\n{done.stdout[-8000:]}\n{done.stderr[-8000:]}"
    )
    return done.stdout


@functools.cache
def all_values(root=ROOT):
    """The values of every CI file and example, the GitOps ones included, by name."""
    paths = sorted([*root.glob("charts/moorage/ci/*.yaml"), *root.glob("examples/values/*.yaml")])
    found = {path.stem: yaml.safe_load(path.read_text()) for path in paths}
    [application] = yaml.safe_load_all((root / "examples/gitops/argocd-application.yaml").read_text())
    _, release = yaml.safe_load_all((root / "examples/gitops/flux-helmrelease.yaml").read_text())
    return found | {"argocd": application["spec"]["source"]["helm"]["valuesObject"], "flux": release["spec"]["values"]}


def template(values, *, helm="helm", release="moorage", chart=CHART):
    return run(helm, "template", release, chart, "--namespace=fleet", "--values=-", input=json.dumps(values))


def umbrella(folder, dependencies, chart=CHART):
    """Write a parent chart that has `chart`, a folder or a package, as each of these dependencies."""
    (folder / "charts").mkdir(parents=True)
    shutil.copytree(chart, folder / "charts/moorage") if chart.is_dir() else shutil.copy(chart, folder / "charts")
    needed = [{"name": "moorage", "version": "*"} | each for each in dependencies]
    parent = {"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": needed}
    (folder / "Chart.yaml").write_text(json.dumps(parent))
    return folder


def objects_in(text):
    return [obj for obj in yaml.load_all(text, yaml.CSafeLoader) if obj]


def render(values, **options):
    return objects_in(template(values, **options))


@functools.cache
def rendered(name):
    return render(all_values()[name])


def of_kind(kind, objects):
    return [obj for obj in objects if obj["kind"] == kind]
