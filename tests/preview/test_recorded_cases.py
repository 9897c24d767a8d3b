"""Holds `moorage plan` against the first lines of each file in some folders of tests/recorded.

# moorage plan -f THIS --config=NAME.config     the command, run in the file's folder
# Expected: exit 1. Why.                        the exit status, if one is given
# Expect: web-deployment north=2,south=1        a binding's replicas in the end, or `none`
# Keeps: db-deployment north                    a cluster that is still a target, with any count
"""

import json
import re
from pathlib import Path

import pytest

from tests.support.scheduling import targets

RECORDED = Path(__file__).parents[1] / "recorded"
FILES = sorted(
    each
    for folder in ("safety", "defaults", "victims", "pools", "queues", "kinds", "gate", "optimize")
    for each in RECORDED.glob(f"{folder}/*.yaml")
)


@pytest.mark.parametrize(
    ("file", "preset"),
    [(file, "default") for file in FILES] + [(file, "karmada") for file in FILES if file.parent.name == "victims"],
    ids=lambda each: getattr(each, "stem", each),
)
def test_a_plan_ends_as_recorded_in_its_file(moorage, monkeypatch, file, preset):
    text = file.read_text()
    flags = re.search(r"moorage plan -f THIS(.*)", text)[1].split()
    status = re.search(r"^# Expected: exit (\d)", text, re.M)
    expected, kept = (re.findall(rf"^# {word}: (\S+) (\S+)", text, re.M) for word in ("Expect", "Keeps"))
    assert status or expected or kept, "the file expects nothing"
    monkeypatch.chdir(file.parent)

    result = moorage("plan", "-f", file.name, *flags, f"--preset={preset}", "-o", "json")

    assert result.status in ([int(status[1])] if status else [0, 1]), result.err
    if not (expected or kept):
        return
    planned = {each["metadata"]["name"]: targets(each) for each in json.loads(result.out)["items"]}
    for name, cluster in kept:
        assert cluster in planned[name], f"{name} has left {cluster}"
    for name, shares in expected:
        # A kept target may have no replicas, and only hold a volume.
        running = {cluster: count for cluster, count in planned[name].items() if count or (name, cluster) not in kept}
        assert running == {cluster: int(count) for cluster, count in re.findall(r"([\w-]+)=(\d+)", shares)}, name
