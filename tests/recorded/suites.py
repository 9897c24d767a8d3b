"""Suites of bindings with their right outcomes, and how to put one before a scheduler. README.md has the format."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from moorage import plugins
from tests.support.scheduling import condition, targets

FOLDER = Path(__file__).with_name("suites")
NAMES = sorted(f"{path.parent.name}/{path.stem}" for path in FOLDER.glob("*/*.json"))
APPLIED = "policy.karmada.io/applied-placement"


def read(name):
    """The suite, with its folder's flags after its own."""
    path = FOLDER / f"{name}.json"
    suite, extra = json.loads(path.read_text()), path.with_name("flags")
    assert suite["cases"], f"{path} has no cases"
    return suite | {"flags": suite["flags"] + (extra.read_text().split() if extra.exists() else [])}


def flags(suite):
    """Without those that only name a plugin that is on by default."""
    needless = {f"--plugins=*,{each.name}" for each in plugins.BUILT_IN if each.on_by_default}
    return [each for each in suite["flags"] if each not in needless]


def objects(suite):
    return [*suite["clusters"], *(case["binding"] for case in suite["cases"])]


def store(plane, suite):
    def one(obj):
        plane.create(obj)
        if "deletionTimestamp" in obj["metadata"]:
            plane.delete(obj)  # its finalizer keeps it

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(one, objects(suite)))


def outcome(binding):
    """What the rest of Karmada reads from a binding. The order of clusters and the message's wording are free."""
    applied = binding["metadata"].get("annotations", {}).get(APPLIED)
    return {
        "clusters": dict(sorted(targets(binding).items())),
        "reason": condition(binding).get("reason"),
        "affinityName": binding.get("status", {}).get("schedulerObservingAffinityName"),
        "placementApplied": bool(applied) and json.loads(applied) == binding["spec"]["placement"],
    }


def differences(suite, bindings):
    """A line for each case that these bindings get wrong."""
    got = {binding["metadata"]["name"]: outcome(binding) for binding in bindings}
    return [
        f"{case['name']} {case['tags']}: expected {case['expect']}, got {got.get(case['name'])}"
        for case in suite["cases"]
        if got.get(case["name"]) != case["expect"]
    ]
