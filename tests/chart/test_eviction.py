"""A node drain can evict the scheduler's pods, which carry the labels that the budget of Karmada's operator selects."""

import pytest

from tests.chart.tools import CHART
from tests.support.plane import ApiFailure, eventually

OPERATORS = {"app.kubernetes.io/name": "karmada-scheduler", "app.kubernetes.io/instance": "karmada"}


@pytest.mark.parametrize(("budget", "status"), [({}, 201), ({"enabled": True}, 500)])
def test_only_a_second_budget_stops_an_eviction(host, budget, status):
    host.server.create(
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"namespace": host.namespace, "name": "karmada-scheduler"},
            "spec": {"maxUnavailable": 1, "selector": {"matchLabels": OPERATORS}},
        }
    )
    values = {"karmada": {"installMethod": "operator"}, "scheduler": {"replicaCount": 2, "podDisruptionBudget": budget}}
    host.helm("install", "moorage", CHART, values=values)
    pods = {name: f"/api/v1/namespaces/{host.namespace}/pods/{name}" for name in host.await_pods(2)}
    for path in pods.values():
        host.server.patch_status(path, {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
    eventually(
        lambda: host.list("policy/v1", "PodDisruptionBudget")["karmada-scheduler"]["status"]["disruptionsAllowed"]
    )

    name, path = pods.popitem()
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    try:
        answer = host.server.request("POST", f"{path}/eviction", eviction)["code"]
    except ApiFailure as failure:
        answer = failure.status
    assert answer == status
