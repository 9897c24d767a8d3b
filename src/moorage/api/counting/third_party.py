"""The kinds of other projects for which Karmada ships an interpreter."""

import functools
import math
from collections.abc import Mapping, Sequence

from moorage.api.counting import pods, spark
from moorage.api.counting.native import Rule
from moorage.api.counting.pods import Way
from moorage.api.counting.reading import Field, Reading, component, present
from moorage.schema.quantity import Quantity
from moorage.schema.trees import Object, mapping_at

_FLINK_ROLES = ("jobManager", "taskManager")


def _kruise_set(body: Field, way: Way) -> Reading:
    replicas = body["spec"]["replicas"]
    omissions = [] if replicas else [replicas.fault("Karmada's interpreter fails without it, and propagates nothing")]
    needs = pods.template_needs(body["spec"]["template"], way)
    return Reading(replicas.count(1), needs, states_replicas=bool(replicas), omissions=omissions)


def _sidecar_set(body: Field, _way: Way) -> Reading:
    return Reading(omissions=[body["spec"].fault("the containers that it adds to other pods are not counted")])


def _broadcast_job(body: Field, way: Way) -> Reading:
    return Reading(body["spec"]["parallelism"].count(1), pods.template_needs(body["spec"]["template"], way))


def _workflow(body: Field, _way: Way) -> Reading:
    spec = body["spec"]
    needs = present({"nodeClaim": pods.constraints(spec).get("nodeClaim")}) or None
    omission = spec.fault("Karmada does not read the requests of a Workflow's steps")
    return Reading(spec["parallelism"].count(1), needs, omissions=[omission])


def _notebook(body: Field, way: Way) -> Reading:
    return Reading(1, pods.template_needs(body["spec"]["template"], way))


def _ray_groups(cluster: Field, way: Way) -> list[Object]:
    head = cluster["headGroupSpec"]["template"]
    groups = ([("ray-head", 1, head)] if head else []) + [
        (group["groupName"].text(f"worker-{number}"), group["replicas"].count(0), group["template"])
        for number, group in enumerate(cluster["workerGroupSpecs"], start=1)
    ]
    return [component(name, count, pods.template_needs(template, way)) for name, count, template in groups]


def _ray_cluster(body: Field, way: Way) -> Reading:
    return Reading(components=_ray_groups(body["spec"], way))


def _ray_job(body: Field, way: Way) -> Reading:
    return Reading(components=_ray_groups(body["spec"]["rayClusterSpec"], way))


def _ray_service(body: Field, way: Way) -> Reading:
    cluster = body["spec"]["rayClusterConfig"]
    if not cluster["headGroupSpec"]["template"]:
        return Reading()
    return _as_replicas(_ray_groups(cluster, way))


def _as_replicas(components: Sequence[Object]) -> Reading:
    """All pods taken to be like the first, with as much cpu and memory as the largest."""
    requests = dict(_requests(components[0]))
    for name in ("cpu", "memory"):
        if asked := [each[name] for each in map(_requests, components) if name in each]:
            requests[name] = max(asked, key=lambda text: Quantity(text).nanos)
    needs = mapping_at(components[0], "replicaRequirements") | present({"resourceRequest": requests})
    return Reading(sum(each["replicas"] for each in components), needs or None)


def _requests(part: Object) -> Object:
    return mapping_at(part, "replicaRequirements", "resourceRequest")


def _flink_roles(body: Field, way: Way) -> Reading:
    spec = body["spec"]
    slots = spec["flinkConfiguration"]["taskmanager.numberOfTaskSlots"].number(0)
    for_parallelism = math.ceil(spec["job"]["parallelism"].number(slots) / slots) if slots else 1
    shared = pods.constraints(spec["podTemplate"]["spec"])
    claim = {key: value for key, value in shared.get("nodeClaim", {}).items() if key != "hardNodeAffinity"}
    components = []
    for role, default in zip(_FLINK_ROLES, (1, for_parallelism), strict=True):
        resource = spec[role]["resource"]
        requests = present({name: resource[name].quantity() for name in ("cpu", "memory")})
        if way.is_exact and (memory := str(requests.get("memory"))).endswith("m"):
            requests["memory"] = f"{memory[:-1]}Mi"  # Karmada reads Flink's 2048m as two bytes.
        needs = shared | {"nodeClaim": claim, "resourceRequest": {name: str(each) for name, each in requests.items()}}
        components.append(component(role.lower(), spec[role]["replicas"].count(default), present(needs)))
    return Reading(components=components)


def _flink(body: Field, way: Way) -> Reading:
    reading = _as_replicas(_flink_roles(body, way).components)
    needs = (reading.requirements or {}) | present({"namespace": body["metadata"]["namespace"].text()})
    return reading._replace(requirements=needs)


def _volcano(body: Field, way: Way) -> Reading:
    components: list[Object] = []
    for number, task in enumerate(body["spec"]["tasks"]):
        count, needs = task["minAvailable"].count(1), pods.template_needs(task["template"], way)
        components.append(component(task["name"].text(f"task-{number}"), count, needs))
    return Reading(components=components)


def _training_job(key: str, roles: Sequence[str], body: Field, way: Way) -> Reading:
    stated = ((role.lower(), spec) for role in roles if (spec := body["spec"][key][role]))
    return Reading(components=[_role(name, spec, 1, way) for name, spec in stated])


def _mpi_job(body: Field, way: Way) -> Reading:
    stated = (each for each in body["spec"]["mpiReplicaSpecs"].entries() if each[1]["template"])
    return Reading(components=[_role(name, spec, int(name.lower() != "worker"), way) for name, spec in stated])


def _role(name: str, spec: Field, default: int, way: Way) -> Object:
    return component(name, spec["replicas"].count(default), pods.template_needs(spec["template"], way))


REPLICAS: Mapping[tuple[str, str], Rule] = {
    ("apps.kruise.io/v1alpha1", "BroadcastJob"): _broadcast_job,
    ("apps.kruise.io/v1alpha1", "CloneSet"): _kruise_set,
    ("apps.kruise.io/v1alpha1", "SidecarSet"): _sidecar_set,
    ("apps.kruise.io/v1alpha1", "UnitedDeployment"): _kruise_set,
    ("apps.kruise.io/v1beta1", "StatefulSet"): _kruise_set,
    ("argoproj.io/v1alpha1", "Workflow"): _workflow,
    ("flink.apache.org/v1beta1", "FlinkDeployment"): _flink,
    ("kubeflow.org/v1", "Notebook"): _notebook,
    ("ray.io/v1", "RayService"): _ray_service,
}
COMPONENTS: Mapping[tuple[str, str], Rule] = {
    ("batch.volcano.sh/v1alpha1", "Job"): _volcano,
    ("flink.apache.org/v1beta1", "FlinkDeployment"): _flink_roles,
    ("kubeflow.org/v1", "PyTorchJob"): functools.partial(_training_job, "pytorchReplicaSpecs", ("Master", "Worker")),
    ("kubeflow.org/v1", "TFJob"): functools.partial(
        _training_job, "tfReplicaSpecs", ("PS", "Worker", "Chief", "Master", "Evaluator")
    ),
    ("kubeflow.org/v2beta1", "MPIJob"): _mpi_job,
    ("ray.io/v1", "RayCluster"): _ray_cluster,
    ("ray.io/v1", "RayJob"): _ray_job,
    ("sparkoperator.k8s.io/v1beta2", "SparkApplication"): spark.read,
}
