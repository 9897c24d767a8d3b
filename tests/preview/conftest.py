import json
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest

from moorage.api import versions
from moorage.cli.main import main
from moorage.preview.input import files, manifests
from moorage.preview.plan import state
from tests.preview.objects import cluster, targets

SUMMARY = jsonschema.Draft202012Validator(
    json.loads((Path(__file__).parents[2] / "docs/plan-summary.schema.json").read_text())
)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("NO_COLOR", "FORCE_COLOR", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)


def write(objects):
    Path("input.json").write_text("\n".join(map(json.dumps, objects)))
    return "input.json"


@pytest.fixture
def load():
    """Load objects, one a line of input.json, or paths. Gives the bindings by name, the notices and the faults."""

    def load(*objects, paths=(), gates=(), namespace="default", karmada="1.18"):
        findings = manifests.Findings()
        try:
            found = files.read(paths or [write([*objects, cluster("spare")])], findings)
            loaded = state.load(
                found, namespace=namespace, gates=frozenset(gates), karmada=versions.parse(karmada), findings=findings
            )
        except manifests.BadInput as error:
            return SimpleNamespace(faults=list(error.args))
        bindings = {key.name: entry.body for key, entry in loaded.entries.items()}
        notices = manifests.describe(findings.notices)
        unknowns = manifests.describe([each for each in findings.notices if each.is_unknown])
        return SimpleNamespace(
            bindings=bindings, clusters=loaded.clusters, notices=notices, unknowns=unknowns, faults=[]
        )

    return load


@pytest.fixture
def moorage(capsys):
    """Run a command line in this process. Objects among the arguments go to a file for -f, and classes are plugins."""

    def moorage(*arguments):
        objects = [each for each in arguments if isinstance(each, dict)]
        plugins = [each for each in arguments if isinstance(each, type)]
        words = [str(each) for each in arguments if not isinstance(each, dict | type)]
        status = main([*words, *(["-f", write(objects)] if objects else [])], plugins=plugins)
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return moorage


@pytest.fixture
def summary(moorage):
    """A plan's summary, which must follow the published schema. Bindings and clusters are by name."""

    def summary(*arguments):
        result = moorage("plan", "-o", "summary-json", *arguments)
        assert result.status in (0, 1), result.err
        SUMMARY.validate(data := json.loads(result.out))
        assert result.status == bool(data["failedOn"])
        by_name = {
            key: {each["name"].removesuffix("-deployment"): each for each in data[key]}
            for key in ("bindings", "clusters")
        }
        unknowns = [each["message"] for each in data["notices"] if each["unknown"]]
        cores = {
            name: (each["usage"]["cpu"]["after"] - each["usage"]["cpu"]["before"]) / 1000
            for name, each in by_name["clusters"].items()
        }
        return SimpleNamespace(**data | by_name, unknowns=unknowns, more_cores=cores)

    return summary


@pytest.fixture
def placed(moorage):
    """Where `moorage plan` leaves each workload, by its name."""

    def placed(*arguments):
        result = moorage("plan", "-o", "json", *arguments)
        assert result.status in (0, 1), result.err
        return {item["spec"]["resource"]["name"]: targets(item) for item in json.loads(result.out)["items"]}

    return placed
