"""The kinds that Karmada has no interpreter for, or one that counts too little."""

from collections.abc import Callable, Mapping, Sequence

import msgspec

from moorage.api.counting import pods
from moorage.api.counting.count import CLUSTER_RUNTIME, RUNTIME, Base, Count
from moorage.api.counting.reading import Field, Unreadable, component
from moorage.api.resources import Component
from moorage.schema import quantity
from moorage.schema.faults import Fault
from moorage.schema.trees import Object, mapping_at

EXACT = pods.Way(is_exact=True)
_TRAINER, _TRAINER_LABEL = "node", "trainer.kubeflow.org/trainjob-ancestor-step"
_OF_A_POD = ("containers", "initContainers", "overhead", "nodeSelector", "tolerations", "affinity")
_MOST_PODS = 2**31 - 1


def as_components(parts: Sequence[Object]) -> tuple[Component, ...]:
    if any(each["replicas"] > _MOST_PODS for each in parts):
        raise Unreadable(Fault(("spec",), "makes more than 2^31 pods"))
    return msgspec.convert(parts, tuple[Component, ...], dec_hook=quantity.decode_hook)


def _pods(name: str, count: int, template: Field) -> Object:
    return component(name, count, pods.template_needs(template, EXACT))


def _leader_worker_set(spec: Field) -> Count:
    group = spec["leaderWorkerTemplate"]
    size, leader, worker = max(1, group["size"].count(1)), group["leaderTemplate"], group["workerTemplate"]
    parts = (
        [_pods("leader", 1, leader), _pods("worker", size - 1, worker)] if leader else [_pods("worker", size, worker)]
    )
    return Count(pods=as_components([each for each in parts if each["replicas"]]), replicas=spec["replicas"].count(1))


def _rollout(spec: Field) -> Count:
    replicas, source = spec["replicas"].count(1), spec["workloadRef"]
    if not source:
        return Count(pods=as_components([_pods("", 1, spec["template"])]), replicas=replicas)
    base = Base(source["apiVersion"].text("apps/v1"), source["kind"].text("Deployment"), source["name"].text())
    doubt = f"its pods are those of the {base.kind} {base.name}; put that beside it, with replicas: 0"
    return Count(replicas=replicas, base=base, doubt=doubt)


def _replicated_job(job: Field) -> Object:
    spec = job["template"]["spec"]
    at_once = min(parallelism := spec["parallelism"].count(1), spec["completions"].count(parallelism))
    return _pods(job["name"].text(), job["replicas"].count(1) * at_once, spec["template"])


def _job_set(spec: Field) -> Count:
    return Count(pods=as_components([*map(_replicated_job, spec["replicatedJobs"])]))


def _training_runtime(spec: Field) -> Count:
    parts = []
    for job in spec["template"]["spec"]["replicatedJobs"]:
        part, step = _replicated_job(job), job["template"]["metadata"]["labels"][_TRAINER_LABEL].text()
        if step == "trainer" or part["name"] == _TRAINER:
            part |= {"name": _TRAINER, "replicas": spec["mlPolicy"]["numNodes"].count(1)}
        parts.append(part)
    return Count(pods=as_components(parts))


def _train_job(spec: Field) -> Count:
    nodes, each, runtime = spec["trainer"]["numNodes"], spec["trainer"]["resourcesPerNode"], spec["runtimeRef"]
    needs = pods.spec_needs(Field({"containers": [{"resources": each.value}]}, each.path), EXACT)
    kind = RUNTIME if runtime["kind"].text() == RUNTIME.kind else CLUSTER_RUNTIME
    base = Base(kind.api_version, kind.kind, runtime["name"].text())
    doubt = f"its size is in the {base.kind} {base.name}; put that beside it, or set numNodes and resourcesPerNode"
    parts = as_components([component(_TRAINER, nodes.count(0), needs)])
    return Count(pods=parts, base=base, doubt="" if nodes and each else doubt)


def _inference_service(spec: Field) -> Count:
    parts, doubt = [], ""
    for role in ("predictor", "transformer", "explainer"):
        if not (given := spec[role]):
            continue
        # Beside the fields of a pod, each framework has its container under a key of its own, such as `model`.
        own = [each.value for key, each in given.entries() if mapping_at(each.value, "resources")]
        pod = {key: given[key].value for key in _OF_A_POD if given[key]}
        pod["containers"] = [*(each.value for each in given["containers"]), *own]
        needs = pods.spec_needs(Field(pod, given.path), EXACT)
        # One that scales to zero needs a pod as soon as it is called.
        parts.append(component(role, max(1, given["minReplicas"].count(1)), needs))
        if given["workerSpec"]:
            doubt = f"the number of pods that {role}.workerSpec makes depends on KServe's version"
        elif role == "predictor" and not mapping_at(needs, "resourceRequest"):
            doubt = "the predictor's requests are in its ServingRuntime; state its resources"
    return Count(pods=as_components(parts), doubt=doubt)


def _llm_inference_service(spec: Field) -> Count:
    parts, doubt = [], ""
    for prefix, role in (("", spec), ("prefill-", spec["prefill"])):
        if not role:
            continue
        replicas = role["replicas"].count(max(1, role["scaling"]["minReplicas"].count(1)))
        size, ways = 1, role["parallelism"]
        if role["worker"] and (ways["data"] or ways["dataLocal"]):
            size = ways["data"].count(1) // max(1, ways["dataLocal"].count(1))
        elif role["worker"]:
            size = ways["pipeline"].count(1)
        first = pods.spec_needs(role["template"] or role["worker"], EXACT)
        parts.append(component(f"{prefix}main", replicas, first))
        if size > 1:
            parts.append(component(f"{prefix}worker", replicas * (size - 1), pods.spec_needs(role["worker"], EXACT)))
        if any(spec["baseRefs"]) and not (role["replicas"] and mapping_at(first, "resourceRequest")):
            doubt = "its size may be in its baseRefs; state its replicas and resources"
    return Count(pods=as_components(parts), doubt=doubt)


def _ray(cluster: Field) -> Count:
    head = cluster["headGroupSpec"]["template"]
    parts = [_pods("ray-head", 1, head)] if head else []
    for number, group in enumerate(cluster["workerGroupSpecs"], start=1):
        least = group["minReplicas"].count(0)
        replicas = min(max(least, group["replicas"].count(least)), group["maxReplicas"].count(_MOST_PODS))
        count = 0 if group["suspend"].value is True else replicas * max(1, group["numOfHosts"].count(1))
        parts.append(_pods(group["groupName"].text(f"worker-{number}"), count, group["template"]))
    return Count(pods=as_components(parts))


def _volcano(spec: Field) -> Count:
    parts = [
        _pods(task["name"].text(f"task-{at}"), task["replicas"].count(task["minAvailable"].count(1)), task["template"])
        for at, task in enumerate(spec["tasks"])
    ]
    return Count(pods=as_components(parts))


def _united_deployment(spec: Field) -> Count:
    [*templates] = (
        each["spec"]["template"] for _, each in spec["template"].entries() if mapping_at(each.value, "spec")
    )
    parts = [_pods("", 1, template) for template in templates[:1]]
    return Count(pods=as_components(parts), replicas=spec["replicas"].count(1))


def _replicated(spec: Field) -> Count:
    return Count(pods=as_components([_pods("", 1, spec["template"])]), replicas=spec["replicas"].count(1))


RULES: Mapping[tuple[str, str], Callable[[Field], Count]] = {
    ("", "ReplicationController"): _replicated,
    ("apps.kruise.io", "UnitedDeployment"): _united_deployment,
    ("argoproj.io", "Rollout"): _rollout,
    ("batch.volcano.sh", "Job"): _volcano,
    ("jobset.x-k8s.io", "JobSet"): _job_set,
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): _leader_worker_set,
    ("ray.io", "RayCluster"): _ray,
    ("ray.io", "RayJob"): lambda spec: _ray(spec["rayClusterSpec"]),
    ("ray.io", "RayService"): lambda spec: _ray(spec["rayClusterConfig"]),
    ("serving.kserve.io", "InferenceService"): _inference_service,
    ("serving.kserve.io", "LLMInferenceService"): _llm_inference_service,
    ("trainer.kubeflow.org", "ClusterTrainingRuntime"): _training_runtime,
    ("trainer.kubeflow.org", "TrainJob"): _train_job,
    ("trainer.kubeflow.org", "TrainingRuntime"): _training_runtime,
}
"""By group and kind. Each takes the object's spec."""
