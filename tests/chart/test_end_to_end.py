"""From `helm install` to placements: each Pod's own image runs with exactly its args, environment and mounts."""

import json
import re
import subprocess

import pytest

from tests.chart.release import NAMESPACE, Release
from tests.chart.tools import CHART, all_values, need, of_kind, render
from tests.support.estimators import pod, workload
from tests.support.kinds import collection_of
from tests.support.plane import Plane, eventually
from tests.support.processes import samples
from tests.support.proxy import Proxy

pytestmark = pytest.mark.timeout(900)  # The first test waits for the build.

BY_CAPACITY = {
    "replicaScheduling": {
        "replicaSchedulingType": "Divided",
        "replicaDivisionPreference": "Weighted",
        "weightPreference": {"dynamicWeight": "AvailableReplicas"},
    }
}
EVERYWHERE = {"replicaScheduling": {"replicaSchedulingType": "Duplicated"}}


@pytest.fixture(scope="module")
def installed(images, tmp_path_factory):
    need("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm")
    with Plane() as karmada, Plane(karmada=False) as host:
        release = Release(karmada, host, images, tmp_path_factory.mktemp("release"))
        try:
            release.prepare()
            release.install()
            yield release
        finally:
            release.kubelet.close()


@pytest.fixture
def release(installed):
    yield installed
    print(installed.kubelet.logs())  # pytest shows this when the test has failed


@pytest.fixture(scope="module")
def cluster_proxy(installed):
    with Proxy(installed.karmada) as proxy:
        yield proxy


def binding(name, replicas, placement, cpu="1"):
    labels = {"propagationpolicy.karmada.io/permanent-id": "test"}
    return {
        "apiVersion": "work.karmada.io/v1alpha2",
        "kind": "ResourceBinding",
        "metadata": {"namespace": "default", "name": name, "labels": labels},
        "spec": {
            "resource": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": name},
            "replicas": replicas,
            "replicaRequirements": {"resourceRequest": {"cpu": cpu}},
            "placement": placement,
        },
    }


def await_targets(release, obj, expected):
    def placed():
        stored = release.karmada.get(obj)
        assert {each["name"]: each.get("replicas", 0) for each in stored["spec"].get("clusters", [])} == expected
        return True

    eventually(placed, timeout=60)


def report_ready(release, obj, *clusters):
    counts = dict.fromkeys(("replicas", "readyReplicas", "updatedReplicas", "availableReplicas"), 1)
    reports = [{"clusterName": name, "applied": True, "health": "Healthy", "status": counts} for name in clusters]
    release.karmada.patch_status(obj, {"aggregatedStatus": reports})


def await_estimators(release):
    for name in release.kubelet.named(component="scheduler") + release.kubelet.named(component="descheduler"):

        def connected(name=name):
            exposition = release.kubelet.get(name, "metrics", "/metrics")
            return [up for _, up in samples(exposition, "moorage_estimator_client_up")] == [1, 1]

        eventually(connected, timeout=60)


def test_a_binding_is_divided_as_the_estimators_answer_over_mutual_tls(release):
    await_estimators(release)
    api = binding("api", 6, BY_CAPACITY)
    release.karmada.create(api)
    await_targets(release, api, {"small": 1, "large": 5})
    report_ready(release, api, "small", "large")  # Until then its replicas are assumed to take room.


def test_stuck_replicas_are_descheduled_and_placed_elsewhere(release):
    release.host.create(workload("Deployment", "web", replicas=4, cpu="3"))
    pods = eventually(lambda: len(found := release.host.list("/api/v1/namespaces/default/pods")) == 4 and found)
    for stuck in pods[:2]:
        release.host.patch_status(
            f"/api/v1/namespaces/default/pods/{stuck['metadata']['name']}", pod("", stuck_for=600)["status"]
        )
    web = binding("web", 4, BY_CAPACITY, cpu="3")
    web["metadata"]["annotations"] = {"policy.karmada.io/applied-placement": json.dumps(BY_CAPACITY)}
    web["spec"]["clusters"] = [{"name": "small", "replicas": 4}]
    web["status"] = {
        "aggregatedStatus": [{"clusterName": "small", "applied": True, "status": {"replicas": 4, "readyReplicas": 2}}]
    }
    release.karmada.create(web)

    await_targets(release, web, {"small": 2, "large": 2})

    events = "/api/v1/namespaces/default/events"
    eventually(lambda: "DescheduleBindingSucceed" in {each["reason"] for each in release.karmada.list(events)})


def test_helm_test_finds_every_program_ready(release):
    path = f"/api/v1/namespaces/{NAMESPACE}/pods/moorage-test"
    with subprocess.Popen(["helm", "test", "moorage", "--timeout=2m"], env=release.helm_env) as helm:
        eventually(lambda: release.host.get(path))
        release.kubelet.sync()
        check = release.kubelet.processes["moorage-test"]
        release.host.patch_status(path, {"phase": "Succeeded" if check.wait() == 0 else "Failed"})
    release.host.delete(path)
    release.kubelet.sync()
    assert check.log().count("/readyz: ready\n") == 4
    assert helm.returncode == 0


def test_every_metric_in_the_alerts_and_the_dashboard_is_served(release):
    served = ""
    for other in (
        ("scheduler", "--dry-run"),
        ("estimator", "--all-members", "--bind-address=127.0.0.1", "--server-port=0"),
    ):
        program = release.karmada.moorage(*other)
        eventually(lambda program=program: program.probe("/readyz") == 200, timeout=60)
        served += program.metrics()
        program.stop()
    for name in release.kubelet.processes:
        served += release.kubelet.get(name, "metrics", "/metrics")
    families = {name.removesuffix("_total") for name in re.findall(r"^# TYPE (\S+)", served, re.MULTILINE)}

    queries = "".join(path.read_text() for path in CHART.glob("files/*"))
    used = {re.sub("_(total|bucket|count|sum)$", "", name) for name in re.findall(r"\b([a-z_0-9]+){", queries)}
    assert len(used) > 15
    assert used - families == {"up"}  # Prometheus makes that one


def test_an_upgrade_with_other_plugins_changes_placements(release):
    first, second, third = (binding(name, 1, EVERYWHERE) for name in ("first", "second", "third"))
    release.karmada.create(first, second, third)
    for each in (first, second, third):
        await_targets(release, each, {"small": 1, "large": 1})
    estimators = release.kubelet.named(component="estimator")

    release.helm(
        "upgrade", "moorage", CHART, "--reuse-values", "--set=scheduler.plugins={*,FromImage,FromConfigMap,FromValues}"
    )
    release.roll_out()

    await_targets(release, first, {"large": 1})
    await_targets(release, second, {"small": 1})
    await_targets(release, third, {"large": 1})

    edited = {"scheduler": {"pluginSources": release.plugin_sources(inline_avoids="large")}}
    release.helm("upgrade", "moorage", CHART, "--reuse-values", values=edited)
    release.roll_out()

    await_targets(release, third, {"small": 1})
    assert release.kubelet.named(component="estimator") == estimators
    for each in (first, second, third):
        release.karmada.delete(each)


@pytest.mark.parametrize("name", all_values())
def test_the_api_server_accepts_each_values_file_under_restricted_pod_security(release, name):
    objects = render(all_values()[name], release="trial")
    pods = [{"apiVersion": "v1", "kind": "Pod", **each["spec"]["template"]} for each in of_kind("Deployment", objects)]
    for obj in objects + pods:
        if obj["apiVersion"].split("/")[0] not in ("cert-manager.io", "monitoring.coreos.com"):
            obj["metadata"] |= {"namespace": NAMESPACE} | ({} if "name" in obj["metadata"] else {"name": "trial"})
            assert release.host.request("POST", f"{collection_of(obj)}?dryRun=All&fieldValidation=Strict", obj)


def test_the_recommended_values_with_the_estimator_for_all_members(release, cluster_proxy):
    before = {each["metadata"]["name"]: each["spec"]["clusters"] for each in release.karmada.bindings()}

    release.upgrade_to_recommended(cluster_proxy)

    [estimator] = release.kubelet.named(component="estimator")

    def states():
        series = samples(release.kubelet.get(estimator, "metrics", "/metrics"), "moorage_estimator_member_state")
        return [labels["state"] for labels, _ in series]

    eventually(lambda: states() == ["current", "current"], timeout=60)
    await_estimators(release)
    assert {each["metadata"]["name"]: each["spec"]["clusters"] for each in release.karmada.bindings()} == before
    for each in release.karmada.bindings():
        release.karmada.delete(each)

    # The summaries have room for all, but the nodes for 12. PartialPlacement places those.
    large = binding("large", 20, BY_CAPACITY)
    release.karmada.create(large)
    await_targets(release, large, {"small": 2, "large": 10})
    release.karmada.delete(large)

    # SafeMoves adds the new copy, and keeps the old one until that is ready.
    moved = binding("moved", 1, BY_CAPACITY | {"clusterAffinity": {"clusterNames": ["small"]}})
    release.karmada.create(moved)
    await_targets(release, moved, {"small": 1})
    report_ready(release, moved, "small")
    release.karmada.patch(moved, {"spec": {"placement": {"clusterAffinity": {"clusterNames": ["large"]}}}})
    await_targets(release, moved, {"small": 1, "large": 1})
    report_ready(release, moved, "small", "large")
    await_targets(release, moved, {"large": 1})


def test_no_program_was_refused_anything_by_its_role(release):
    for name in release.kubelet.processes:
        exposition = release.kubelet.get(name, "metrics", "/metrics")
        codes = {labels["code"] for labels, _ in samples(exposition, "rest_client_requests_total")}
        assert "200" in codes
        assert "403" not in codes
    assert "forbidden" not in release.kubelet.logs().lower()
