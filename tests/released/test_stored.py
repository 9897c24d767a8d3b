"""What a release stored opens whole. The files in `stored` were written by that release."""

import json

import jsonschema
import msgspec
import pytest

from moorage import testing
from moorage.api import history, move, sharing
from moorage.cli import main
from moorage.descheduler import notes
from moorage.descheduler.configuration import DeschedulerConfiguration
from moorage.schema import config_file
from tests.released.record import FOLDER
from tests.support.objects import decoded

STORED, DOCS = FOLDER / "stored", FOLDER.parents[1] / "docs"
SNAPSHOT = json.loads((STORED / "snapshot.json").read_text())["items"]
BINDINGS = {each["spec"]["resource"]["name"]: each for each in SNAPSHOT if each["kind"] == "ResourceBinding"}


@pytest.mark.parametrize(
    ("name", "annotation", "kind"),
    [
        ("moving", "moorage/move", move.Move),
        ("asked", "moorage/move-request", move.Request),
        ("pinned", "moorage/drain-held", notes.Note),
        ("urgent", "moorage/claim", sharing.Claim),
        ("victim", "moorage/admission", sharing.Admission),
    ],
)
def test_an_annotation_is_read_with_every_field(name, annotation, kind):
    read = move.read(decoded(BINDINGS[name]), annotation, kind)
    assert json.loads(msgspec.json.encode(read)) == json.loads(BINDINGS[name]["metadata"]["annotations"][annotation])


@pytest.mark.parametrize("name", ["moving", "victim", "handed"])
def test_a_history_is_read_with_every_field(name):
    stored = json.loads(BINDINGS[name]["metadata"]["annotations"]["moorage/history"])
    assert json.loads(msgspec.json.encode(history.of(decoded(BINDINGS[name])))) == stored["changes"]


def test_eviction_tasks_and_a_finished_job_are_understood():
    assert [set(decoded(BINDINGS[name]).evicting) for name in ("handed", "victim")] == [{"a"}, {"gpus"}]
    with testing.Scheduler(SNAPSHOT) as scheduler:
        outcome = scheduler.place(BINDINGS["done"])
    assert (decoded(outcome.binding).scheduled.reason, outcome.targets) == ("JobFinished", {})


def test_a_snapshot_opens_with_every_object(capsys):
    assert main.main(["status", "-o", "json", "-f", str(STORED / "snapshot.json")]) == 0
    now, then = json.loads(capsys.readouterr().out), json.loads((STORED / "fleet-status.json").read_text())
    now["bindings"]["placed"] += now["bindings"].pop("held")
    assert (now["clusters"], now["bindings"]) == (then["clusters"], then["bindings"])
    for part in ("waiting", "moves", "changes"):
        assert sorted(each["binding"] for each in now[part]) == sorted(each["binding"] for each in then[part])


@pytest.mark.parametrize("name", ["plan-summary", "fleet-status"])
def test_a_report_still_fits_its_schema(name):
    schema = json.loads((DOCS / f"{name}.schema.json").read_text())
    jsonschema.validate(json.loads((STORED / f"{name}.json").read_text()), schema)


@pytest.mark.parametrize("path", sorted(STORED.glob("*scheduler*.yaml")), ids=lambda path: path.stem)
def test_a_configuration_file_is_read_without_a_fault(path):
    if path.stem.startswith("descheduler"):
        assert config_file.read(path, DeschedulerConfiguration).report() == []
    else:
        testing.Scheduler(config=path).close()
