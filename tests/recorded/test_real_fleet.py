"""`moorage plan` and `moorage explain` against objects saved from a running Karmada."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.recorded import suites

FLEET = Path(__file__).with_name("real-fleet")
TIE = "shop/receipts-deployment"


def moorage(*words, files):
    inputs = [f"--filename={FLEET / name}.yaml" for name in ("clusters", *files)]
    argv = [sys.executable, "-m", "moorage", *words, *inputs, "--preset=karmada", "-o", "json"]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    assert done.stdout, done.stderr
    return json.loads(done.stdout), done.stderr


def by_name(listed, view):
    """A view of each binding that a scheduler decides."""
    return {
        "/".join(filter(None, (each["metadata"].get("namespace"), each["metadata"]["name"]))): view(each)
        for each in listed["items"]
        if "placement" in each["spec"]
    }


def recorded(name, view):
    found = by_name(yaml.safe_load((FLEET / f"{name}.yaml").read_text()), view)
    assert len(found) == 15
    return found


def outcome(binding):
    """Here even the text of the annotation must be the same."""
    return suites.outcome(binding) | {"applied": binding["metadata"].get("annotations", {}).get(suites.APPLIED)}


def derived(binding):
    """What comes from the workload and the policy, without what only an API server can give."""
    spec = {key: value for key, value in binding["spec"].items() if key != "clusters"}
    spec["resource"] = {key: value for key, value in spec["resource"].items() if key not in ("uid", "resourceVersion")}
    claim = {key: value for key, value in binding["metadata"]["annotations"].items() if key != suites.APPLIED}
    return binding["kind"], claim, spec


def test_pending_bindings_are_placed_as_karmada_placed_them():
    planned, _ = moorage("plan", files=["bindings-pending"])
    assert by_name(planned, outcome) == recorded("bindings-scheduled", outcome)


def test_manifests_give_the_bindings_that_karmada_made():
    planned, _ = moorage("plan", files=["manifests"])
    assert by_name(planned, derived) == recorded("bindings-pending", derived)


def test_manifests_are_placed_as_karmada_placed_them_but_for_one_tie_which_is_named():
    planned, notices = moorage("plan", files=["manifests"])
    assert [line.split(": ")[1] for line in notices.splitlines() if "a tie depends" in line] == [TIE]
    got, wanted = by_name(planned, outcome), recorded("bindings-scheduled", outcome)
    for outcomes in (got, wanted):
        outcomes[TIE]["clusters"] = sorted(outcomes[TIE]["clusters"].values())
    assert got == wanted


def test_the_same_manifests_over_the_scheduled_bindings_move_nothing():
    planned, _ = moorage("plan", files=["bindings-scheduled", "manifests"])
    assert by_name(planned, outcome) == recorded("bindings-scheduled", outcome)


@pytest.mark.parametrize(("workload", "resource"), [("reindex", "ephemeral-storage"), ("trainer", "cpu")])
def test_explain_names_the_resource_the_resource_models_and_a_remedy(workload, resource):
    explanation, _ = moorage("explain", f"deployment/{workload}", files=["manifests"])
    rooms = [row["room"] for term in explanation["terms"] for row in term["clusters"] if row["room"]]
    assert {(room["resource"], "resource models" in room["detail"]) for room in rooms} == {(resource, True)}
    assert explanation["remedies"]
