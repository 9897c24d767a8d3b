"""Kinds of other projects: those that Karmada can count, and those that nobody can."""

import pytest

from moorage.schema.quantity import Quantity
from tests.preview.objects import (
    AGGREGATED,
    binding,
    cluster,
    container,
    customization,
    deployment,
    policy,
    selecting,
    stored,
    thing,
)

GATE = "MultiplePodTemplatesScheduling"
SPARK, FLINK = ("sparkoperator.k8s.io/v1beta2", "SparkApplication"), ("flink.apache.org/v1beta1", "FlinkDeployment")


def pod(**requests):
    return {"spec": {"containers": [container(**requests)]}}


def role(replicas=None, **requests):
    return {"replicas": replicas, "template": pod(**requests)}


def amounts(holder):
    asked = (holder.get("replicaRequirements") or {}).get("resourceRequest", {})
    return {name: Quantity(each) for name, each in asked.items()}


def expected(**requests):
    return {name: Quantity(each) for name, each in requests.items()}


RAY = {
    "headGroupSpec": role(cpu=1, memory="4Gi"),
    "workerGroupSpecs": [role(3, cpu=2, memory="1Gi"), {"groupName": "idle"}],
}
FLINK_SPEC = {
    "flinkConfiguration": {"taskmanager.numberOfTaskSlots": "2"},
    "job": {"parallelism": 5},
    "jobManager": {"resource": {"cpu": 0.5, "memory": "2Gi"}},
    "taskManager": {"resource": {"cpu": 2, "memory": "1Gi"}},
}


@pytest.mark.parametrize(
    ("body", "replicas", "requests"),
    [
        (thing(*FLINK, **FLINK_SPEC), 4, {"cpu": 2, "memory": "2Gi"}),
        (thing(*FLINK, jobManager={"replicas": 2}, taskManager={"replicas": 0}), 2, {}),
        (thing(*FLINK, job={"parallelism": 9}), 2, {}),
        (thing("ray.io/v1", "RayService", rayClusterConfig=RAY), 4, {"cpu": 2, "memory": "4Gi"}),
        (thing("ray.io/v1", "RayService", rayClusterConfig={"workerGroupSpecs": [role(3)]}), 0, {}),
        (thing("kubeflow.org/v1", "Notebook", **role(9, cpu=1)), 1, {"cpu": 1}),
        (thing("argoproj.io/v1alpha1", "Workflow", parallelism=3), 3, {}),
        (thing("apps.kruise.io/v1alpha1", "BroadcastJob", template=pod(cpu=1)), 1, {"cpu": 1}),
        (thing("apps.kruise.io/v1alpha1", "UnitedDeployment", replicas=5, template={"cloneSetTemplate": {}}), 5, {}),
        (thing("apps.kruise.io/v1alpha1", "SidecarSet", containers=[container(cpu=1)]), 0, {}),
    ],
)
def test_replicas_are_read_as_karmada_reads_them(load, body, replicas, requests):
    (spec,) = (each["spec"] for each in load(body, selecting(body)).bindings.values())
    assert (spec.get("replicas", 0), amounts(spec)) == (replicas, expected(**requests))


@pytest.mark.parametrize(
    ("body", "components"),
    [
        (
            thing(*FLINK, **FLINK_SPEC),
            [("jobmanager", 1, {"cpu": 0.5, "memory": "2Gi"}), ("taskmanager", 3, {"cpu": 2, "memory": "1Gi"})],
        ),
        (
            thing("ray.io/v1", "RayJob", rayClusterSpec=RAY),
            [
                ("ray-head", 1, {"cpu": 1, "memory": "4Gi"}),
                ("worker-1", 3, {"cpu": 2, "memory": "1Gi"}),
                ("idle", 0, {}),
            ],
        ),
        (thing("ray.io/v1", "RayCluster", headGroupSpec=role(cpu=1)), [("ray-head", 1, {"cpu": 1})]),
        (
            thing(
                "batch.volcano.sh/v1alpha1", "Job", tasks=[role(9, cpu=1), role(9) | {"name": "b", "minAvailable": 4}]
            ),
            [("task-0", 1, {"cpu": 1}), ("b", 4, {})],
        ),
        (
            thing("kubeflow.org/v1", "PyTorchJob", pytorchReplicaSpecs={"Worker": role(8, cpu=2), "Master": {}}),
            [("master", 1, {}), ("worker", 8, {"cpu": 2})],
        ),
        (
            thing("kubeflow.org/v1", "TFJob", tfReplicaSpecs={"Chief": role(), "PS": role(2)}),
            [("ps", 2, {}), ("chief", 1, {})],
        ),
        (
            thing("kubeflow.org/v2beta1", "MPIJob", mpiReplicaSpecs={"Launcher": role(), "Worker": role(), "Bare": {}}),
            [("Launcher", 1, {}), ("Worker", 0, {})],
        ),
        (
            thing(*SPARK, type="Scala", executor={"instances": 3, "cores": 4, "memory": "10G"}),
            [("driver", 1, {"cpu": 1, "memory": "1408Mi"}), ("executor", 3, {"cpu": 4, "memory": "11Gi"})],
        ),
        (
            thing(
                *SPARK,
                type="Python",
                dynamicAllocation={"enabled": True, "minExecutors": 5},
                executor={"memory": "1g", "memoryOverhead": "64m", "gpu": {"name": "a.io/gpu", "quantity": 2}},
            ),
            [
                ("driver", 1, {"cpu": 1, "memory": "1433.6Mi"}),
                ("executor", 5, {"cpu": 1, "memory": "1088Mi", "a.io/gpu": 2}),
            ],
        ),
    ],
)
def test_components_replace_replicas_under_their_gate(load, body, components):
    (spec,) = (each["spec"] for each in load(body, selecting(body), gates=[GATE]).bindings.values())
    assert not spec.keys() & {"replicas", "replicaRequirements"}
    found = [(each["name"], each["replicas"], amounts(each)) for each in spec["components"]]
    assert found == [(name, count, expected(**requests)) for name, count, requests in components]


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (thing(*SPARK), "spec.type: is required"),
        (thing(*SPARK, type="R", driver={"memory": "2Gi"}), "spec.driver.memory: must be a size with one of Java's"),
        (thing(*FLINK, taskManager={"resource": {"memory": "2g"}}), "spec.taskManager.resource.memory: '2g' is not a"),
        (thing(*FLINK, taskManager={"replicas": -1}), "spec.taskManager.replicas: must not be negative"),
        (thing(*FLINK, taskManager=[]), "spec.taskManager: must be a mapping, not a list"),
        (
            thing("ray.io/v1", "RayCluster", workerGroupSpecs=[{"groupName": "a"}] * 2),
            "a different name for each component",
        ),
    ],
)
def test_what_karmada_could_not_read_is_a_fault_with_its_field(load, body, fault):
    (found,) = load(body, selecting(body), gates=[GATE]).faults
    assert found.startswith("input.json:1: ") and fault in found


@pytest.mark.parametrize(
    ("body", "unknown"),
    [
        (thing("argoproj.io/v1alpha1", "Workflow"), "does not read the requests"),
        (thing("apps.kruise.io/v1alpha1", "CloneSet", template=pod()), "spec.replicas: Karmada's interpreter fails"),
        (thing("sparkoperator.k8s.io/v1beta2", "ScheduledSparkApplication"), "has no known replica count"),
        (thing("apps/v1", "DaemonSet", template=pod()), "has no known replica count"),
    ],
)
def test_what_karmada_does_not_count_is_unknown(load, body, unknown):
    (found,) = load(body, selecting(body), gates=[GATE]).unknowns
    assert unknown in found


def test_an_object_without_pods_is_not_unknown(load):
    for body in (thing("v1", "ConfigMap"), thing("networking.k8s.io/v1", "Ingress")):
        assert load(body, selecting(body)).notices == []


def bound(body, **more):
    """The settled binding of an object, on the cluster a."""
    made = binding("it", on={"a": 4}, **more)
    made["metadata"]["name"] = f"it-{body['kind'].lower()}"
    made["spec"]["resource"] |= {"apiVersion": body["apiVersion"], "kind": body["kind"]}
    return made


def test_an_edit_that_cannot_be_counted_is_never_unchanged(moorage, summary):
    small, large = (thing("example.com/v1", "Widget", **role(count, cpu=1)) for count in (4, 4000))
    larger_pods = thing("example.com/v1", "Widget", **role(4, cpu=100))
    fleet = (cluster("a", serves=[small]), bound(small), "--fail-on=unknown")
    for objects in ([large], [stored(large)], [stored(small), large], [stored(small), stored(larger_pods)]):
        result = summary(*fleet, *objects)
        assert (result.failedOn, result.bindings["it-widget"]["verdict"]) == (["unknown"], "uncounted")
    assert "0 unchanged, 0 cannot be placed, 1 not counted" in moorage("plan", *fleet, large).out
    for objects in ([], [stored(small)], [stored(small), small]):
        result = summary(*fleet, *objects)
        assert (result.failedOn, result.bindings["it-widget"]["verdict"]) == ([], "unchanged")


def test_a_script_that_gives_no_replicas_says_that_a_kind_has_no_pods(load):
    body = thing("cert-manager.io/v1", "Certificate")
    assert (
        load(body, selecting(body), customization(body, replicaResource="function GetReplicas() return 0 end")).notices
        == []
    )


def test_components_without_their_gate_still_load_the_cluster(summary):
    job = thing("kubeflow.org/v1", "PyTorchJob", pytorchReplicaSpecs={"Worker": role(4000, **{"a.io/gpu": 1})})
    result = summary(cluster("a", serves=[job]), job, selecting(job), "--fail-on=regressions")
    assert result.clusters["a"]["usage"]["a.io/gpu"] == {"capacity": 0, "before": 0, "after": 4000, "obtainable": 0}
    assert result.failedOn == ["regressions"]


def test_a_kind_that_a_webhook_counts_is_unknown(load):
    rule = {"operations": ["InterpretReplica"], "apiGroups": ["apps"], "apiVersions": ["*"], "kinds": ["Deployment"]}
    webhooks = thing("config.karmada.io/v1alpha1", "ResourceInterpreterWebhookConfiguration") | {
        "webhooks": [{"rules": [rule]}]
    }
    (unknown,) = load(deployment("web"), policy("p"), webhooks).unknowns
    assert "is counted by ResourceInterpreterWebhookConfiguration it, which a plan does not call" in unknown


def test_required_anti_affinity_is_unknown_only_when_there_are_pods_to_place(load):
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "host"}]}}
    objects = (deployment("web", affinity=apart), policy("web", placement={"replicaScheduling": AGGREGATED}))
    assert "affinity.podAntiAffinity: required pod anti-affinity is not counted" in load(*objects).unknowns[0]
    settled = load(*objects, binding("web", scheduling=AGGREGATED, on={"spare": 4}))
    assert (len(settled.notices), settled.unknowns) == (1, [])
