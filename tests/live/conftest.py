"""Real API servers, started once for the whole run and wiped after each test that uses them."""

import pytest

from tests.support.plane import Plane, missing_programs
from tests.support.proxy import Proxy


def _started(**options):
    if missing := missing_programs():
        pytest.skip(f"{' and '.join(missing)} not on PATH; hack/test installs them with micromamba")
    with Plane(**options) as started:
        yield started


def _lent(server):
    yield server
    for process in server.processes:  # pytest shows this when the test has failed
        print(f"--- {process.log_path.name} ---\n{process.log()[-6000:]}")
    server.wipe()


@pytest.fixture(scope="session")
def session_plane():
    yield from _started()


@pytest.fixture(scope="session")
def session_member():
    yield from _started(karmada=False)


@pytest.fixture
def plane(session_plane):
    """A Karmada control plane with no objects in it."""
    yield from _lent(session_plane)


@pytest.fixture
def member(session_member):
    """The API server of a member cluster, with no objects in it."""
    yield from _lent(session_member)


@pytest.fixture
def proxy(plane):
    """A fault-injecting proxy before `plane`, with no rules yet."""
    with Proxy(plane) as started:
        yield started
