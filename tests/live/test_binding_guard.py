"""deploy/binding-guard.yaml on a real API server: what a namespace's editor may still write, and who is exempt."""

import json
import subprocess

import pytest
import yaml

from moorage.testing import binding, cluster
from tests.chart.tools import need
from tests.support import roles, scheduling
from tests.support.kinds import definition_of
from tests.support.plane import Plane, eventually, path_of

RBAC = "rbac.authorization.k8s.io/v1"
POLICY_ID = "propagationpolicy.karmada.io/permanent-id"
APPLIED = "policy.karmada.io/applied-placement"
TASK = {"fromCluster": "a", "reason": "Mine", "producer": "me"}
RUNNING = {
    "metadata": {"annotations": {"moorage/admission": "{}"}, "finalizers": ["karmada.io/binding-controller", "a.b/c"]},
    "spec": {"schedulePriority": {"priority": 1}},
    "status": {"aggregatedStatus": [{"clusterName": "a", "applied": True}]},
}
RETARGET = {"spec": {"clusters": [{"name": "b", "replicas": 99}]}}


def grant(plane, user, verbs, namespace=None):
    scope, metadata = "" if namespace else "Cluster", {"name": user, "namespace": namespace}
    rule = {"apiGroups": ["work.karmada.io"], "resources": ["resourcebindings", "resourcebindings/status"]}
    link = {"roleRef": {"kind": f"{scope}Role", "name": user}, "subjects": [{"kind": "User", "name": user}]}
    plane.create(
        {"apiVersion": RBAC, "kind": f"{scope}Role", "metadata": metadata, "rules": [rule | {"verbs": verbs}]},
        {"apiVersion": RBAC, "kind": f"{scope}RoleBinding", "metadata": metadata, **link},
    )


def refusal(plane, user, *words, body=None):
    """Why kubectl's request as this user is refused; empty if it is not."""
    flags = [f"--kubeconfig={plane.home / 'admin'}", f"--cache-dir={plane.home / 'cache'}", f"--as={user}"]
    done = subprocess.run(
        ["kubectl", *flags, *words], input=json.dumps(body), capture_output=True, text=True, check=False
    )
    return done.stderr if done.returncode else ""


def refusal_of_patch(plane, user, patch, version="v1alpha2"):
    """A dry run, so that the tests can share one binding."""
    target = [f"resourcebindings.{version}.work.karmada.io", "web-deployment"]
    flags = ["--type=merge", "--dry-run=server", *(["--subresource=status"] if "status" in patch else [])]
    return refusal(plane, user, "patch", *target, *flags, f"--patch={json.dumps(patch)}")


@pytest.fixture(scope="module")
def guarded():
    """A server of its own, with both of Karmada's versions of a binding, and the rights that Karmada gives editors."""
    need("etcd", "kube-apiserver", "kubectl")
    with Plane() as plane:
        plane.kubeconfig().rename(plane.home / "admin")
        definition = definition_of("ResourceBinding")
        [stored] = definition["spec"]["versions"]
        plane.patch(definition, {"spec": {"versions": [stored, stored | {"name": "v1alpha1", "storage": False}]}})
        eventually(lambda: plane.get("/apis/work.karmada.io/v1alpha1/resourcebindings"))
        plane.create(binding(replicas=2, requests={"cpu": 1}, targets={"a": 2}, scheduler_name="other", patch=RUNNING))
        grant(plane, "editor", ["get", "create", "patch", "update", "delete"], "default")
        plane.create(*yaml.safe_load_all((roles.DEPLOY / "binding-guard.yaml").read_text()))
        eventually(lambda: "moorage-binding-guard" in refusal_of_patch(plane, "editor", RETARGET))
        yield plane


@pytest.mark.parametrize(
    ("patch", "named"),
    [
        (RETARGET, "spec.clusters"),
        ({"spec": {"clusters": None}}, "spec.clusters"),
        ({"spec": {"gracefulEvictionTasks": [TASK]}}, "spec.gracefulEvictionTasks"),
        ({"spec": {"schedulePriority": {"priority": 1000}}}, "spec.schedulePriority"),
        ({"spec": {"replicas": 1}}, "spec.replicas"),
        ({"spec": {"replicaRequirements": {"resourceRequest": {"cpu": "1m"}}}}, "spec.replicaRequirements"),
        ({"spec": {"components": [{"name": "small", "replicas": 1}]}}, "spec.components"),
        ({"spec": {"requiredBy": [{"name": "other", "clusters": [{"name": "b"}]}]}}, "spec.requiredBy"),
        ({"spec": {"resource": {"name": "larger"}}}, "spec.resource"),
        ({"spec": {"suspension": {"scheduling": True}}}, "spec.suspension"),
        ({"metadata": {"annotations": {"moorage/claim": "{}"}}}, "annotation moorage/claim"),
        ({"metadata": {"annotations": {"moorage/admission": "[]"}}}, "annotation moorage/admission"),
        ({"metadata": {"annotations": {"moorage/admission": None}}}, "annotation moorage/admission"),
        ({"metadata": {"annotations": {APPLIED: "{}"}}}, f"annotation {APPLIED}"),
        ({"metadata": {"annotations": None}}, "annotation"),
        ({"metadata": {"labels": None}}, f"label {POLICY_ID}"),
        ({"metadata": {"finalizers": None}}, "finalizer"),
        ({"status": {"aggregatedStatus": None}}, "status"),
        ({"status": {"conditions": [{"type": "Scheduled", "status": "True"}]}}, "status"),
    ],
)
def test_an_editor_cannot_change_what_decisions_rest_on(guarded, patch, named):
    said = refusal_of_patch(guarded, "editor", patch).partition("denied request: ")[2]
    assert said.startswith("Only Karmada") and named in said


def test_an_editor_cannot_create_a_binding_or_write_through_the_older_version(guarded):
    assert "Karmada creates bindings" in refusal(guarded, "editor", "create", "-f-", body=binding("mine"))
    harmless = {"metadata": {"labels": {"team": "red"}}}
    for patch in (harmless, {"status": {"conditions": []}}):
        assert "another version loses fields" in refusal_of_patch(guarded, "editor", patch, "v1alpha1")


@pytest.mark.parametrize(
    "patch",
    [
        {"metadata": {"labels": {"team": "red"}, "annotations": {"example.com/moorage": "note"}}},
        {"metadata": {"finalizers": ["karmada.io/binding-controller"]}},
        {"spec": {"rescheduleTriggeredAt": "2026-01-01T00:00:00Z"}},
    ],
)
def test_an_editor_keeps_its_own_metadata_and_may_ask_for_a_reschedule(guarded, patch):
    assert refusal_of_patch(guarded, "editor", patch) == ""


def test_an_editor_may_label_and_delete_a_binding_that_has_no_metadata_or_status(guarded):
    guarded.create(binding("bare", patch={"metadata": {"labels": None}}))
    assert refusal(guarded, "editor", "label", "rb", "bare-deployment", "team=red") == ""
    assert refusal(guarded, "editor", "delete", "rb", "bare-deployment", "--wait=false") == ""


def test_whoever_may_write_bindings_in_all_namespaces_is_exempt(guarded):
    roles.grant(guarded, "descheduler")
    for user in (roles.USERS["descheduler"], "system:serviceaccount:kube-system:generic-garbage-collector"):
        for patch in (RETARGET, {"metadata": {"finalizers": None, "annotations": {"moorage/move": "{}"}}}):
            assert refusal_of_patch(guarded, user, patch) == ""

    grant(guarded, "controller", ["update"])
    web = guarded.get(binding())
    web["spec"]["replicas"] = 3
    replace = ("replace", f"--raw={path_of(web)}?dryRun=All", "-f-")
    assert "spec.replicas" in refusal(guarded, "editor", *replace, body=web)
    eventually(lambda: refusal(guarded, "controller", *replace, body=web) == "")


def test_the_scheduler_places_what_an_administrator_creates_and_scales(guarded):
    app = guarded.create(cluster("a"), binding("app", replicas=2))
    scheduling.start(guarded)
    scheduling.settles(guarded, app, {"a": 2})
    guarded.patch(app, {"spec": {"replicas": 3}})
    scheduling.settles(guarded, app, {"a": 3})
