"""The other live tests show that the roles in deploy/ are enough. These show that they are in force, and narrow."""

import pytest

from tests.support import roles
from tests.support.plane import eventually


def may(plane, role, verb, resource, name=""):
    resource, _, group = resource.partition(".")
    resource, _, subresource = resource.partition("/")
    request = {"verb": verb, "group": group, "resource": resource, "subresource": subresource, "name": name}
    review = {"spec": {"user": roles.USERS[role], "resourceAttributes": request | {"namespace": "karmada-system"}}}
    return plane.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]


def test_the_harness_starts_a_scheduler_that_cannot_take_another_lease(plane):
    scheduler = plane.moorage("scheduler", "--leader-elect-resource-name=kube-controller-manager")
    eventually(lambda: scheduler.metric("rest_client_requests_total", code="403"), timeout=60)
    eventually(lambda: roles.USERS["scheduler"] in scheduler.log())


@pytest.mark.parametrize(
    ("verb", "resource", "name", "allowed"),
    [
        ("patch", "resourcebindings.work.karmada.io", "", {"scheduler", "descheduler"}),
        ("patch", "resourcebindings/status.work.karmada.io", "", {"scheduler", "descheduler"}),
        ("patch", "clusters.cluster.karmada.io", "", {"drain"}),
        ("delete", "resourcebindings.work.karmada.io", "", set()),
        ("update", "leases.coordination.k8s.io", "karmada-scheduler", {"scheduler"}),
        ("update", "leases.coordination.k8s.io", "karmada-descheduler", {"descheduler"}),
        ("get", "clusters/proxy.cluster.karmada.io", "", {"fleet-estimator"}),
        ("create", "clusters/proxy.cluster.karmada.io", "", set()),
        ("get", "secrets", "", set()),
        ("create", "events", "", {"scheduler", "descheduler"}),
        ("list", "nodes", "", {"estimator"}),
        ("list", "deployments.apps", "", {"scheduler", "shadow", "descheduler", "drain", "estimator"}),
        ("patch", "deployments.apps", "", set()),
        ("delete", "pods", "", set()),
    ],
)
def test_only_those_who_need_a_right_have_it(plane, verb, resource, name, allowed):
    for role in roles.USERS:
        roles.grant(plane, role)
    assert {role for role in roles.USERS if may(plane, role, verb, resource, name)} == allowed
