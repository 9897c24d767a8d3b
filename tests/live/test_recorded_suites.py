"""The scheduler writes the outcomes of every suite in tests/recorded."""

import contextlib

import pytest

from tests.recorded import suites
from tests.support.plane import eventually
from tests.support.scheduling import UNLIMITED, idles, start


@pytest.mark.parametrize("name", suites.NAMES)
def test_the_scheduler_writes_the_recorded_outcomes(plane, name):
    suite = suites.read(name)
    suites.store(plane, suite)
    scheduler = start(plane, UNLIMITED, *suite["flags"])
    with contextlib.suppress(AssertionError):  # the last line says what is wrong
        eventually(lambda: not suites.differences(suite, plane.bindings()), timeout=60, interval=0.5)
    # A binding that must be left alone looks right before its turn has come.
    idles(scheduler)
    wrong = suites.differences(suite, plane.bindings())
    assert not wrong, "\n".join(wrong)
