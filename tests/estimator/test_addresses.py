import json

import pytest

from moorage.estimator.client.addresses import Unreachable, addresses_of, service_path
from moorage.estimator.client.settings import Settings


def service(kind="ExternalName", *ports):
    return json.dumps({"spec": {"type": kind, "externalName": "east.example", "ports": ports}}).encode()


def test_without_a_service_both_cluster_dns_names_are_tried():
    assert list(map(str, addresses_of(Settings(), "east", None))) == [
        "karmada-scheduler-estimator-east.karmada-system.svc.cluster.local:10352",
        "karmada-scheduler-estimator-east.karmada-system.svc:10352",
    ]


def test_the_settings_name_the_service_and_choose_its_port():
    settings = Settings(service_prefix="fit", service_namespace="ops", port=443)
    found = service("ExternalName", {"port": 80, "targetPort": 1}, {"port": 443, "targetPort": 2})
    assert service_path(settings, "east") == "/api/v1/namespaces/ops/services/fit-east"
    assert addresses_of(settings, "east", found) == [("east.example", 2)]


@pytest.mark.parametrize(
    ("found", "reason"),
    [
        (service("ClusterIP", {"port": 10352, "targetPort": 1}), "is of type ClusterIP"),
        (service("ExternalName"), "needs a port 10352"),
        (service("ExternalName", {"port": 10352, "targetPort": "grpc"}), "targetPort is a number"),
    ],
)
def test_an_unsuitable_service_gives_no_address(found, reason):
    with pytest.raises(Unreachable, match=reason):
        addresses_of(Settings(), "east", found)
