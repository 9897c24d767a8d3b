import pytest

from tests.chart.images import Images


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """The four images, built from this checkout by hack/build-images."""
    store = Images(tmp_path_factory.mktemp("images"))
    try:
        store.runtime, store.scheduler, store.descheduler, store.estimator = store.build()
        yield store
    finally:
        store.close()
