"""`moorage plan` gives every suite's outcomes. tests/live/test_recorded_suites.py asks the same of the scheduler."""

import functools
import json
import subprocess
import sys

import pytest

from moorage.testing._objects import merged
from tests.recorded import suites
from tests.support.scheduling import condition, targets


def plan(objects, *flags):
    done = subprocess.run(
        [sys.executable, "-m", "moorage", "plan", "-f", "-", "-o", "json", *flags],
        input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}),
        capture_output=True,
        text=True,
    )
    assert done.returncode in (0, 1), done.stderr
    assert done.stdout, done.stderr
    return json.loads(done.stdout)["items"]


@functools.cache
def planned(name):
    suite = suites.read(name)
    return plan(suites.objects(suite), *suites.flags(suite))


@pytest.mark.parametrize("name", suites.NAMES)
def test_plan_gives_the_recorded_outcomes(name):
    wrong = suites.differences(suites.read(name), planned(name))
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("name", [name for name in suites.NAMES if not name.startswith("karmada-")])
def test_the_reports_hold_under_the_preset_karmada_with_their_plugins_named(name):
    suite = suites.read(name)
    wrong = suites.differences(suite, plan(suites.objects(suite), *suite["flags"], "--preset=karmada"))
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("name", [name for name in suites.NAMES if name.startswith("karmada-")])
def test_a_start_on_default_flags_moves_nothing_that_karmada_has_settled(name):
    suite, generations = (
        suites.read(name),
        {"metadata": {"generation": 2}, "status": {"schedulerObservedGeneration": 2}},
    )
    placed = [merged(each, generations) for each in planned(name) if condition(each).get("status") == "True"]
    after = plan([*suite["clusters"], *placed], *(each for each in suite["flags"] if each != "--preset=karmada"))
    assert any(map(targets, placed))
    assert {each["metadata"]["name"]: targets(each) for each in after} == {
        each["metadata"]["name"]: targets(each) for each in placed
    }
