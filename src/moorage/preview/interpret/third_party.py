"""The kinds of other projects for which Karmada ships an interpreter."""

import functools
import math
from collections.abc import Mapping, Sequence

from moorage.preview.input.manifests import Object, mapping_at
from moorage.preview.interpret import pods, spark
from moorage.preview.interpret.native import Rule
from moorage.preview.interpret.reading import Field, Reading, component, present
from moorage.schema.faults import Fault
from moorage.schema.quantity import Quantity

_FLINK_ROLES = ("jobManager", "taskManager")


def _kruise_set(body: Field, for_quota: bool) -> Reading:
    replicas = body["spec"]["replicas"]
    omissions = [] if replicas else [replicas.fault("Karmada's interpreter fails without it, and propagates nothing")]
    needs = pods.template_needs(body["spec"]["template"], for_quota)
    return Reading(replicas.count(1), needs, states_replicas=bool(replicas), omissions=omissions)


def _united_deployment(body: Field, for_quota: bool) -> Reading:
    reading = _kruise_set(body, for_quota)
    nested = body["spec"]["template"].fault("Karmada does not read the requests of the pods that are nested here")
    return reading if reading.requirements else reading._replace(omissions=[*reading.omissions, nested])


def _sidecar_set(body: Field, _for_quota: bool) -> Reading:
    return Reading(omissions=[body["spec"].fault("the containers that it adds to other pods are not counted")])


def _broadcast_job(body: Field, for_quota: bool) -> Reading:
    return Reading(body["spec"]["parallelism"].count(1), pods.template_needs(body["spec"]["template"], for_quota))


def _workflow(body: Field, _for_quota: bool) -> Reading:
    spec = body["spec"]
    needs = present({"nodeClaim": pods.constraints(spec).get("nodeClaim")}) or None
    omission = spec.fault("Karmada does not read the requests of a Workflow's steps")
    return Reading(spec["parallelism"].count(1), needs, omissions=[omission])


def _notebook(body: Field, for_quota: bool) -> Reading:
    return Reading(1, pods.template_needs(body["spec"]["template"], for_quota))


def _ray_groups(cluster: Field, for_quota: bool) -> list[Object]:
    head = cluster["headGroupSpec"]["template"]
    groups = ([("ray-head", 1, head)] if head else []) + [
        (group["groupName"].text(f"worker-{number}"), group["replicas"].count(0), group["template"])
        for number, group in enumerate(cluster["workerGroupSpecs"], start=1)
    ]
    return [component(name, count, pods.template_needs(template, for_quota)) for name, count, template in groups]


def _ray_cluster(body: Field, for_quota: bool) -> Reading:
    return Reading(components=_ray_groups(body["spec"], for_quota))


def _ray_job(body: Field, for_quota: bool) -> Reading:
    return Reading(components=_ray_groups(body["spec"]["rayClusterSpec"], for_quota))


def _ray_service(body: Field, for_quota: bool) -> Reading:
    cluster = body["spec"]["rayClusterConfig"]
    if not cluster["headGroupSpec"]["template"]:
        return Reading()
    groups = _ray_groups(cluster, for_quota)
    reading = _as_replicas(groups)
    counted = mapping_at(reading.requirements, "resourceRequest")
    others = sorted({name for group in groups for name in _requests(group)} - counted.keys())
    message = f"Karmada does not count the workers' requests for {', '.join(others)}"
    return reading._replace(omissions=[cluster["workerGroupSpecs"].fault(message)] if others else [])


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


def _flink_roles(body: Field, _for_quota: bool) -> Reading:
    spec = body["spec"]
    slots = spec["flinkConfiguration"]["taskmanager.numberOfTaskSlots"].number(0)
    for_parallelism = math.ceil(spec["job"]["parallelism"].number(slots) / slots) if slots else 1
    shared = pods.constraints(spec["podTemplate"]["spec"])
    claim = {key: value for key, value in shared.get("nodeClaim", {}).items() if key != "hardNodeAffinity"}
    components, omissions = [], []
    for role, default in zip(_FLINK_ROLES, (1, for_parallelism), strict=True):
        resource = spec[role]["resource"]
        requests = present({name: resource[name].quantity() for name in ("cpu", "memory")})
        needs = shared | {"nodeClaim": claim, "resourceRequest": {name: str(each) for name, each in requests.items()}}
        components.append(component(role.lower(), spec[role]["replicas"].count(default), present(needs)))
        if (memory := str(requests.get("memory"))).endswith("m"):
            message = f"Karmada reads {memory} as thousandths of a byte; write {memory[:-1]}Mi"
            omissions.append(resource["memory"].fault(message))
    return Reading(components=components, omissions=omissions)


def _flink(body: Field, for_quota: bool) -> Reading:
    roles = _flink_roles(body, for_quota)
    reading = _as_replicas(roles.components)
    needs = (reading.requirements or {}) | present({"namespace": body["metadata"]["namespace"].text()})
    return reading._replace(requirements=needs, omissions=roles.omissions)


def _volcano(body: Field, for_quota: bool) -> Reading:
    components: list[Object] = []
    omissions: list[Fault] = []
    for number, task in enumerate(body["spec"]["tasks"]):
        count, needs = task["minAvailable"].count(1), pods.template_needs(task["template"], for_quota)
        components.append(component(task["name"].text(f"task-{number}"), count, needs))
        if task["replicas"].count(0) > count:
            omissions.append(task["replicas"].fault(f"Karmada counts only the task's minAvailable, which is {count}"))
    return Reading(components=components, omissions=omissions)


def _training_job(key: str, roles: Sequence[str], body: Field, for_quota: bool) -> Reading:
    stated = ((role.lower(), spec) for role in roles if (spec := body["spec"][key][role]))
    return Reading(components=[_role(name, spec, 1, for_quota) for name, spec in stated])


def _mpi_job(body: Field, for_quota: bool) -> Reading:
    stated = (each for each in body["spec"]["mpiReplicaSpecs"].entries() if each[1]["template"])
    return Reading(components=[_role(name, spec, int(name.lower() != "worker"), for_quota) for name, spec in stated])


def _role(name: str, spec: Field, default: int, for_quota: bool) -> Object:
    return component(name, spec["replicas"].count(default), pods.template_needs(spec["template"], for_quota))


REPLICAS: Mapping[tuple[str, str], Rule] = {
    ("apps.kruise.io/v1alpha1", "BroadcastJob"): _broadcast_job,
    ("apps.kruise.io/v1alpha1", "CloneSet"): _kruise_set,
    ("apps.kruise.io/v1alpha1", "SidecarSet"): _sidecar_set,
    ("apps.kruise.io/v1alpha1", "UnitedDeployment"): _united_deployment,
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
