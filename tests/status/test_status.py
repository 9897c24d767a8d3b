import datetime
import json
from pathlib import Path

import jsonschema
import pytest

from moorage import testing
from moorage.api import history
from moorage.cli.main import main
from moorage.status import tables
from tests.support.objects import SETTLED, decoded

GPU = "nvidia.com/gpu"
QUEUES = [{"name": name, "namespaces": [name], "guaranteed": {GPU: 4}} for name in ("lab", "prod")]
CONFIG = {
    "profiles": [
        {
            "plugins": {"multiPoint": {"enabled": [{"name": "TenantQueues"}]}},
            "pluginConfig": [{"name": "TenantQueues", "args": {"queues": QUEUES}}],
        }
    ]
}
NOON = datetime.datetime(2026, 1, 1, 12, tzinfo=datetime.UTC)


def ours(**fields):
    return json.dumps({"apiVersion": "moorage/v1alpha1", **fields})


def job(namespace, name, gpus, patch, **options):
    return testing.binding(name, namespace=namespace, replicas=gpus, requests={GPU: 1}, patch=patch, **options)


def waits(minute):
    since = f"2026-01-01T12:{minute:02}:00Z"
    condition = {
        "type": "Scheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": "Short of GPUs.",
        "lastTransitionTime": since,
    }
    return {"metadata": {"creationTimestamp": since}, "status": {"conditions": [condition]}}


PREEMPTION = history.after(
    decoded(job("lab", "old", 2, {}, targets={"a": 2})),
    {},
    history.Why("scheduler", "Preempted", "preempted by prod/train"),
    NOON,
)
INTENT = {"cause": "Drain", "message": "b is being drained", "maxSurge": 1, "deadlineSeconds": 600}
MOVE = ours(
    state="Moving",
    intent=INTENT,
    since="2026-01-01T12:00:00Z",
    origin={"b": 2},
    goal={"a": 2},
    targets={"a": 1, "b": 2},
    proven={"b": 2},
)
FLEET = [
    testing.cluster("a", allocatable={"cpu": 10, "pods": 99, GPU: 8}, allocated={GPU: 8}),
    testing.cluster("b", patch={"spec": {"taints": [{"key": "moorage/drain", "effect": "NoSchedule"}]}}),
    job("lab", "big", 6, {"status": SETTLED}, targets={"a": 6}),
    job("prod", "train", 2, {"status": SETTLED}, targets={"a": 2}),
    job("lab", "late", 1, waits(30)),
    job(
        "lab",
        "old",
        2,
        waits(0),
        binding_annotations={
            "moorage/admission": ours(replicas=0, preemptedBy="prod/train"),
            "moorage/history": PREEMPTION,
        },
    ),
    testing.binding(
        "web",
        namespace="prod",
        replicas=2,
        targets={"a": 1, "b": 2},
        patch={"status": SETTLED},
        binding_annotations={"moorage/move": MOVE},
    ),
    {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": "karmada-scheduler", "namespace": "karmada-system"},
        "spec": {"holderIdentity": "pod-1"},
    },
]


@pytest.fixture
def run(tmp_path, capsys):
    (tmp_path / "values.yaml").write_text(json.dumps({"scheduler": {"config": CONFIG}}))

    def run(*words, objects=FLEET, queues=True):
        (tmp_path / "fleet.json").write_text(json.dumps(objects))
        status = main([*words, "-f", str(tmp_path / "fleet.json"), *[f"--values={tmp_path / 'values.yaml'}"] * queues])
        out, err = capsys.readouterr()
        return out if status < 2 else err

    return run


def test_it_says_who_leads_what_waits_who_holds_and_what_moves(run):
    status = json.loads(run("status", "-o", "json"))
    jsonschema.validate(status, json.loads((Path(__file__).parents[2] / "docs/fleet-status.schema.json").read_text()))
    assert [(each["holder"], each["expired"]) for each in status["leaders"]] == [("pod-1", False)]
    keys = ("binding", "since", "lacks", "queue", "place", "ahead", "preemptedBy")
    assert [tuple(each[key] for key in keys) for each in status["waiting"]] == [
        ("lab/old-deployment", "2026-01-01T12:00:00Z", {GPU: 2}, "lab", 1, [], "prod/train"),
        ("lab/late-deployment", "2026-01-01T12:30:00Z", {GPU: 1}, "lab", 2, ["lab/old-deployment"], None),
    ]
    assert {
        each["name"]: (each["used"].get(GPU), each["guaranteed"], each["waiting"])
        for each in status["queues"]
        if each["guaranteed"]
    } == {
        "lab": (6, {GPU: 4}, 2),
        "prod": (2, {GPU: 4}, 0),
    }
    (scarce,) = status["scarce"]
    assert (scarce["used"], scarce["capacity"], scarce["byNamespace"]) == (8, 8, {"lab": 6, "prod": 2})
    assert [(each["binding"], each["goal"], each["waitsFor"]) for each in status["moves"]] == [
        ("prod/web-deployment", {"a": 2}, "1 replica(s) in a are not ready yet")
    ]
    assert status["drains"] == [{"cluster": "b", "stages": {"moving": 1}, "heldUp": {}}]
    assert [(each["binding"], each["change"]["from"]) for each in status["changes"]] == [
        ("lab/old-deployment", {"a": 2})
    ]


def test_the_table_says_the_same(run):
    lines = [" ".join(line.split()) for line in run("status").splitlines()]
    assert lines[:2] == ["2 clusters, 5 bindings: 2 waiting, 1 moving, 2 placed.", "b is draining."]
    for expected in (
        "2 nvidia.com/gpu 1 in lab unknown Unschedulable: Short of GPUs. It was preempted by prod/train.",
        "2 in lab, behind lab/old-deployment",
        "lab nvidia.com/gpu 6 4 2 2",
        "Who holds nvidia.com/gpu: 8 of 8 in use",
        "prod/web-deployment Moving b 2 -> 0, a 0 -> 2",
        "lab/old-deployment a 2 -> 0 Preempted, by the scheduler: preempted by prod/train",
    ):
        assert any(expected in line for line in lines), expected


def test_a_namespace_narrows_every_list_but_not_the_places(run):
    status = json.loads(run("status", "-o", "json", "-n", "prod"))
    assert (status["waiting"], status["changes"], [each["name"] for each in status["queues"]]) == ([], [], ["prod"])
    assert [each["binding"] for each in status["scarce"][0]["holders"]] == ["prod/train-deployment"]


def test_without_the_schedulers_settings_it_says_how_to_see_queues(run):
    out = run("status", queues=False)
    assert out.index("lab/old") < out.index("lab/late") and "with --values or --config" in out


def test_an_undecided_binding_waits_and_odd_text_stays_text(run):
    out = run("status", objects=[FLEET[0], testing.binding("\x1b[31m")])
    assert "NotDecided: The scheduler default-scheduler has not decided it yet." in out and "\x1b" not in out


def test_flags_that_cannot_work_are_refused(run):
    assert "--watch needs a control plane" in run("status", "--watch")
    assert "give files or a control plane, not both" in run("console", "--context=x")


def test_explain_ends_with_the_history(run):
    assert run("explain", "old").endswith(
        "History\n  2026-01-01T12:00:00Z  a=2 -> no cluster\n    Preempted, by the scheduler: preempted by prod/train\n"
    )


@pytest.mark.parametrize(("seconds", "age"), [(-5, "0s"), (59, "59s"), (61, "1m1s"), (3605, "1h"), (90_000, "1d1h")])
def test_an_age_has_its_two_largest_units(seconds, age):
    assert tables.age(NOON, NOON + datetime.timedelta(seconds=seconds)) == age
