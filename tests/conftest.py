"""Settings for every test: repeatable property tests, no silent skipping in CI, and browsers."""

import contextlib
import os
import shutil

import hypothesis
import pytest

from tests.support.chromium import Chromium
from tests.support.firefox import Firefox

hypothesis.settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("repeatable")


def _fail_if_skipped_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"In CI every test must run. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


def _started(kind, names, folders):
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f"{names[0]} is not on PATH")
    with contextlib.closing(kind(program, folders.mktemp(names[0]))) as started:
        yield started


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    yield from _started(Chromium, ("chromium", "chromium-browser", "google-chrome"), tmp_path_factory)


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    yield from _started(Firefox, ("firefox", "firefox-esr"), tmp_path_factory)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)
