import itertools

import pytest

from tests.chart.host import Host, start_controllers
from tests.chart.images import Images
from tests.chart.tools import need
from tests.support.kinds import definition
from tests.support.plane import Plane

_NUMBERS = itertools.count()
_CUSTOM_KINDS = {
    "cert-manager.io": ("Issuer", "Certificate"),
    "monitoring.coreos.com": ("ServiceMonitor", "PrometheusRule"),
}


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """The four images, built from this checkout by hack/build-images."""
    store = Images(tmp_path_factory.mktemp("images"))
    try:
        store.runtime, store.scheduler, store.descheduler, store.estimator = store.build()
        yield store
    finally:
        store.close()


@pytest.fixture(scope="session")
def host_cluster():
    need("etcd", "kube-apiserver", "kube-controller-manager", "helm")
    with Plane(karmada=False) as server:
        for group, kinds in _CUSTOM_KINDS.items():
            server.create(*(definition(kind, f"/apis/{group}/v1/{kind.lower()}s", "Namespaced") for kind in kinds))
        start_controllers(server, "deployment", "replicaset", "disruption")
        yield server


@pytest.fixture
def host(host_cluster):
    """A namespace of its own."""
    return Host(host_cluster, f"host-{next(_NUMBERS)}")
