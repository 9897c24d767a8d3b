"""The promises of the test control plane that other tests lean on."""

from tests.support.plane import CLUSTERS


def test_a_wipe_removes_objects_of_any_kind_whatever_their_finalizers(plane):
    held = {"name": "a", "finalizers": ["example.com/hold"]}
    cluster = {"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": held, "status": {"x": 1}}
    before = plane.writes("clusters")
    assert plane.create(cluster)["status"] == {"x": 1}
    assert plane.writes("clusters") - before == 2
    plane.service_account_token("team/robot")

    plane.wipe()

    assert plane.list(CLUSTERS) == plane.list("/api/v1/serviceaccounts") == []
    namespaces = {namespace["metadata"]["name"] for namespace in plane.list("/api/v1/namespaces")}
    assert namespaces & {"team", "default", "karmada-system"} == {"default", "karmada-system"}
