"""`moorage plan` gives every suite's outcomes. tests/live/test_recorded_suites.py asks the same of the scheduler."""

import json
import subprocess
import sys

import pytest

from tests.recorded import suites


@pytest.mark.parametrize("name", suites.NAMES)
def test_plan_gives_the_recorded_outcomes(name):
    suite = suites.read(name)
    done = subprocess.run(
        [sys.executable, "-m", "moorage", "plan", "-f", "-", "-o", "json", *suite["flags"]],
        input=json.dumps({"apiVersion": "v1", "kind": "List", "items": suites.objects(suite)}),
        capture_output=True,
        text=True,
    )
    assert done.returncode in (0, 1), done.stderr
    assert done.stdout, done.stderr
    wrong = suites.differences(suite, json.loads(done.stdout)["items"])
    assert not wrong, "\n".join(wrong)
