import json

import pytest

from tests.preview.objects import (
    AGGREGATED,
    DYNAMIC,
    binding,
    container,
    deployment,
    override,
    policy,
    selecting,
    stored,
    targets,
    thing,
)

PACKED = {"replicaScheduling": AGGREGATED}
SPREAD = {"replicaScheduling": DYNAMIC}
POD = {"containers": [container()]}


@pytest.fixture
def derived(load):
    def derived(body, *others, **options):
        loaded = load(body, *(others or [selecting(body)]), **options)
        assert loaded.faults == []
        (only,) = loaded.bindings.values()
        return only

    return derived


def test_a_binding_is_derived_whole(derived):
    assert derived(stored(deployment("web")), policy("p")) == {
        "apiVersion": "work.karmada.io/v1alpha2",
        "kind": "ResourceBinding",
        "metadata": {
            "name": "web-deployment",
            "namespace": "shop",
            "generation": 1,
            "labels": {"propagationpolicy.karmada.io/permanent-id": "not-yet-assigned"},
            "annotations": {"propagationpolicy.karmada.io/name": "p", "propagationpolicy.karmada.io/namespace": "shop"},
        },
        "spec": {
            "resource": {"apiVersion": "apps/v1", "kind": "Deployment"}
            | {"namespace": "shop", "name": "web"}
            | {"uid": "uid-of-web", "resourceVersion": "7"},
            "replicas": 4,
            "replicaRequirements": {"resourceRequest": {"cpu": "1"}},
            "placement": {},
            "schedulerName": "default-scheduler",
            "conflictResolution": "Abort",
        },
    }


def test_a_cluster_scoped_object_gets_a_cluster_binding(derived):
    role = derived(thing("rbac.authorization.k8s.io/v1", "ClusterRole", "system:Audit"))
    assert (role["kind"], role["metadata"]["name"]) == ("ClusterResourceBinding", "system.audit-clusterrole")
    widget = thing("example.com/v1", "Widget")
    crd = thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", group="example.com", scope="Cluster")
    crd["spec"]["names"] = {"kind": "Widget"}
    assert derived(widget, crd, selecting(widget))["kind"] == "ClusterResourceBinding"


@pytest.mark.parametrize(
    ("body", "replicas"),
    [
        (deployment("web", replicas=None), 1),
        (deployment("web", replicas=0), None),
        (thing("batch/v1", "Job", template={"spec": POD}), 1),
        (thing("batch/v1", "Job", template={"spec": POD}, parallelism=7, completions=3), 3),
        (thing("v1", "Pod", **POD), 1),
        (thing("apps/v1", "DaemonSet", template={"spec": POD}), None),
    ],
)
def test_replicas_are_counted_by_kind(derived, body, replicas):
    assert derived(body)["spec"].get("replicas") == replicas


@pytest.mark.parametrize(
    ("pod", "request_"),
    [
        (
            {"containers": [container(cpu=0.5, memory="1.5Gi"), container(cpu="250m")]},
            {"cpu": "750m", "memory": "1536Mi"},
        ),
        ({"initContainers": [container(cpu="3"), container(cpu="2")], "overhead": {"cpu": "1"}}, {"cpu": "4"}),
        (
            {"containers": [{"resources": {"requests": {"cpu": 0}, "limits": {"cpu": 2, "memory": "500M"}}}]},
            {"memory": "500M"},
        ),
        ({"containers": [container(cpu="100u", storage="1Gi", **{"a.io/gpu": 1})]}, {"cpu": "1m", "a.io/gpu": "1"}),
    ],
)
def test_the_request_is_that_of_one_pod(derived, pod, request_):
    assert derived(deployment("web", **pod))["spec"]["replicaRequirements"] == {"resourceRequest": request_}


def test_node_claims_are_copied_and_a_bare_pod_gets_the_admitted_tolerations(derived):
    required = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "arch", "operator": "Exists"}]}]}
    own = {"key": "node.kubernetes.io/not-ready", "operator": "Exists"}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    pod = thing("v1", "Pod", **POD, nodeSelector={"disk": "ssd"}, tolerations=[own], affinity=affinity)
    added = {
        "key": "node.kubernetes.io/unreachable",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
    assert derived(pod)["spec"]["replicaRequirements"] == {
        "nodeClaim": {"nodeSelector": {"disk": "ssd"}, "hardNodeAffinity": required, "tolerations": [own, added]}
    }
    assert "replicaRequirements" not in derived(deployment("web", **POD))["spec"]


def test_gates_add_priority_groups_and_quota_fields(derived):
    objects = (
        deployment("web", labels={"app": "a"}, priorityClassName="pods"),
        thing("scheduling.k8s.io/v1", "PriorityClass", "high") | {"value": 100},
        policy(
            "p",
            placement={"workloadAffinity": {"affinity": {"groupByLabelKey": "app"}}},
            schedulePriority={"priorityClassName": "high", "priorityClassSource": "KubePriorityClass"},
        ),
    )
    assert not derived(*objects)["spec"].keys() & {"schedulePriority", "workloadAffinityGroups"}
    spec = derived(*objects, gates=["PriorityBasedScheduling", "WorkloadAffinity", "ResourceQuotaEstimate"])["spec"]
    assert spec["schedulePriority"] == {"priority": 100}
    assert spec["workloadAffinityGroups"] == {"affinityGroup": "app=a"}
    assert spec["replicaRequirements"]["priorityClassName"] == "pods"


def test_every_fault_of_a_workload_is_named(load):
    faults = load(deployment("web", replicas="3", containers=[container(cpu="2 cores", memory="-1")])).faults
    assert [fault.split(": ")[2] for fault in faults] == [
        "spec.replicas",
        "spec.template.spec.containers[0].resources.requests.cpu",
        "spec.template.spec.containers[0].resources.requests.memory",
    ]


@pytest.mark.parametrize(
    ("objects", "notice"),
    [
        ([deployment("web")], "Deployment shop/web: no policy selects it"),
        ([deployment("dns", namespace="kube-system")], "nothing from the namespace kube-system"),
        ([deployment("web", labels={"resourcetemplate.karmada.io/claimed-by": "mcs"})], "claimed by mcs"),
        ([deployment("web"), policy("p", dependentOverrides=["o"])], "waits for the override policy o"),
        ([policy("p")], "PropagationPolicy shop/p: selects nothing in the input"),
    ],
)
def test_it_is_said_when_nothing_is_bound(load, objects, notice):
    loaded = load(*objects)
    assert loaded.bindings == {}
    (only,) = loaded.notices
    assert notice in only


def test_a_kind_without_a_known_replica_count_is_mentioned_once(load):
    widgets = [thing("example.com/v1", "Widget", name, replicas=5) for name in "ab"]
    (notice,) = load(*widgets, selecting(widgets[0])).notices
    assert "example.com/v1 Widget has no known replica count" in notice


def test_an_existing_binding_keeps_its_targets_uid_and_status(derived):
    existing = binding("web", on={"a": 4})
    updated = derived(deployment("web", replicas=9), policy("web", placement=PACKED), existing)
    assert (targets(updated), updated["spec"]["resource"]["uid"], updated["status"]) == (
        {"a": 4},
        "u",
        existing["status"],
    )
    assert (updated["spec"]["replicas"], updated["spec"]["placement"], updated["metadata"]["generation"]) == (
        9,
        PACKED,
        2,
    )


def test_unchanged_manifests_leave_a_binding_as_it_is(derived):
    existing = binding("web", on={"a": 4})
    assert derived(deployment("web"), policy("web", placement=SPREAD), existing) == existing
    assert derived(deployment("web", replicas=None), existing) == existing


@pytest.mark.parametrize("selector", [{"name": "web"}, {"labelSelector": {"matchLabels": {"team": "a"}}}])
def test_a_policy_edit_reaches_a_binding_whose_workload_is_not_in_the_input(derived, selector):
    assert derived(binding("web"), policy("web", selector, placement=PACKED))["spec"]["placement"] == PACKED


def test_a_lazy_policy_waits_for_its_workload_to_change(derived):
    lazy = policy("web", placement=PACKED, activationPreference="Lazy")
    assert derived(binding("web"), lazy)["spec"]["placement"] == SPREAD
    assert derived(binding("web"), lazy, deployment("web"))["spec"]["placement"] == SPREAD
    assert derived(binding("web"), lazy, deployment("web", replicas=5))["spec"]["placement"] == PACKED


def test_a_lazy_policy_is_woken_by_any_change_to_its_workload(load, derived):
    objects = (binding("web"), policy("web", placement=PACKED, activationPreference="Lazy"))
    new_image = deployment("web", containers=[container(cpu="1") | {"image": "newer"}])
    assert derived(*objects, stored(deployment("web")), new_image)["spec"]["placement"] == PACKED
    assert derived(*objects, stored(deployment("web")), deployment("web"))["spec"]["placement"] == SPREAD
    assert derived(*objects, stored(new_image))["spec"]["placement"] == SPREAD
    (unknown,) = load(*objects, new_image).unknowns
    assert "the Lazy PropagationPolicy shop/web gives it a new placement, which is not shown" in unknown


def test_what_kubectl_last_applied_tells_a_default_from_a_removed_field(load):
    objects = (binding("web"), policy("web", placement=PACKED, activationPreference="Lazy"))
    served = stored(deployment("web", containers=[container(cpu="1") | {"imagePullPolicy": "Always"}]))
    assert len(load(*objects, served, deployment("web")).unknowns) == 1
    served["metadata"]["annotations"] = {
        "kubectl.kubernetes.io/last-applied-configuration": json.dumps(deployment("web"))
    }
    assert load(*objects, served, deployment("web")).unknowns == []


def test_a_workload_is_bound_without_its_priority_class_and_that_is_said(load):
    priority = {"priorityClassName": "high", "priorityClassSource": "KubePriorityClass"}
    loaded = load(
        deployment("a"), deployment("b"), policy("p", schedulePriority=priority), gates=["PriorityBasedScheduling"]
    )
    assert list(loaded.bindings) == ["a-deployment", "b-deployment"]
    (unknown,) = loaded.unknowns
    assert "spec.schedulePriority: the PriorityClass high is not in the input" in unknown


@pytest.mark.parametrize("policy_namespace", ["shop", None])
@pytest.mark.parametrize("override_namespace", ["shop", "other", None])
def test_a_dependent_override_must_have_the_scope_of_its_policy(load, policy_namespace, override_namespace):
    waits = policy("p", namespace=policy_namespace, dependentOverrides=["o"])
    loaded = load(deployment("web"), waits, override("o", namespace=override_namespace))
    assert bool(loaded.bindings) == (policy_namespace == override_namespace) != bool(loaded.unknowns)


def test_the_webhooks_rules_apply_only_to_a_policy_that_changes(load):
    refused = policy("p", preemption="Always")
    assert list(load(deployment("web"), stored(refused)).bindings) == ["web-deployment"]
    assert list(load(deployment("web"), stored(refused), refused).bindings) == ["web-deployment"]
    assert (
        "is required when preemption" in load(stored(refused), policy("p", preemption="Always", priority=1)).faults[0]
    )


@pytest.mark.parametrize(
    ("old", "new", "is_refused"),
    [(None, "ours", True), ("ours", None, True), ("ours", "ours", False), ("default-scheduler", None, False)],
)
def test_the_scheduler_name_of_a_stored_policy_cannot_change(load, old, new, is_refused):
    faults = load(stored(policy("p", schedulerName=old)), policy("p", schedulerName=new, priority=1)).faults
    assert ["spec.schedulerName: cannot be changed" in each for each in faults] == ([True] if is_refused else [])


def autoscaler(minimum):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    return thing("autoscaling.karmada.io/v1alpha1", "FederatedHPA", scaleTargetRef=target, minReplicas=minimum)


@pytest.mark.parametrize(
    ("objects", "replicas"),
    [
        ([deployment("web", replicas=2), autoscaler(7)], 7),
        ([deployment("web", replicas=None), stored(autoscaler(7))], 7),
        ([deployment("web", replicas=9), autoscaler(7)], 9),
        ([deployment("web", replicas=0), autoscaler(7)], None),
        ([deployment("other", replicas=2), autoscaler(7)], 2),
        ([binding("web"), autoscaler(7)], 7),
        ([binding("web"), stored(autoscaler(7))], 4),
    ],
)
def test_an_autoscalers_minimum_counts(derived, objects, replicas):
    assert derived(*objects, policy("web"))["spec"].get("replicas") == replicas


def test_a_claim_holds_against_a_better_policy_unless_it_may_preempt(load, derived):
    better = policy("better", {"name": "web"}, priority=5, preemption="Always", placement=PACKED)
    objects = (binding("web"), deployment("web"), policy("web", placement=SPREAD), better)
    assert derived(*objects)["spec"]["placement"] == SPREAD
    assert "stays with PropagationPolicy shop/web" in load(*objects).notices[0]
    taken = derived(*objects, gates=["PropagationPolicyPreemption"])
    assert taken["spec"]["placement"] == PACKED
    assert taken["metadata"]["annotations"]["propagationpolicy.karmada.io/name"] == "better"


def test_a_claim_ends_when_its_policy_stops_selecting_the_workload(derived):
    objects = (binding("web"), policy("web", {"name": "other"}), policy("next", namespace=None, placement=PACKED))
    assert derived(*objects)["metadata"]["annotations"] == {"clusterpropagationpolicy.karmada.io/name": "next"}


@pytest.mark.parametrize(("version", "kind"), [("v1alpha1", "CloneSet"), ("v1beta1", "StatefulSet")])
def test_an_openkruise_workload_has_replicas_and_requests(derived, version, kind):
    template = {"spec": {"containers": [container(cpu="500m")]}}
    spec = derived(thing(f"apps.kruise.io/{version}", kind, replicas=7, template=template))["spec"]
    assert (spec["replicas"], spec["replicaRequirements"]) == (7, {"resourceRequest": {"cpu": "500m"}})
