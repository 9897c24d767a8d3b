"""The replica count and the needs of one replica, read from a workload as Karmada's interpreter reads them."""

import collections
from collections.abc import Iterable

from moorage.api import resources, versions
from moorage.preview.input import kinds
from moorage.preview.input.manifests import Findings, Manifest, Object, mapping_at
from moorage.schema import decoding, quantity
from moorage.schema.decoding import fields
from moorage.schema.quantity import Quantity


class _Amount:
    """A quantity that is not negative."""

    @classmethod
    def from_written(cls, value: object) -> "_Amount":
        if quantity.decode_hook(Quantity, value).nanos < 0:
            raise ValueError("must not be negative")
        return cls()


_AMOUNTS = dict[str, _Amount | None]
_CONTAINER = fields({"resources": fields({"requests": _AMOUNTS, "limits": _AMOUNTS, "claims": list})}, complete=False)
_POD = {
    "containers": [_CONTAINER],
    "initContainers": [_CONTAINER],
    "overhead": _AMOUNTS,
    "nodeSelector": dict[str, str | None],
    "tolerations": [dict],
    "affinity": dict,
    "priorityClassName": str,
}
_POD_SPEC = fields(_POD, ("containers",), complete=False)
_TEMPLATE = fields({"spec": _POD_SPEC}, ("spec",), complete=False)
_REPLICATED = fields({"replicas": int, "template": _TEMPLATE}, ("template",), complete=False)
_JOB = fields({"parallelism": int, "completions": int, "template": _TEMPLATE}, ("template",), complete=False)
_SPECS = {
    ("apps/v1", "Deployment"): _REPLICATED,
    ("apps/v1", "ReplicaSet"): _REPLICATED,
    ("apps/v1", "StatefulSet"): _REPLICATED,
    ("apps.kruise.io/v1alpha1", "CloneSet"): _REPLICATED,
    ("apps.kruise.io/v1beta1", "StatefulSet"): _REPLICATED,
    ("batch/v1", "Job"): _JOB,
    ("v1", "Pod"): _POD_SPEC,
}
_OBJECTS = {kind: fields({"spec": spec}, ("spec",), complete=False) for kind, spec in _SPECS.items()}
_NODE_FAILURES = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def is_counted(template: Manifest, karmada: versions.Version = versions.NEWEST) -> bool:
    """Whether we know how many replicas an object of this kind has."""
    if template.identity.kind == "ReplicaSet" and karmada < versions.REPLICA_SET_COUNTS:
        return False
    return (template.body["apiVersion"], template.identity.kind) in _SPECS


def may_run_pods(template: Manifest) -> bool:
    spec = mapping_at(template.body, "spec")
    return is_counted(template) or bool(spec.keys() & {"replicas", "template", "jobTemplate"})


def may_have_interpreter(template: Manifest) -> bool:
    return not is_counted(template) and not kinds.is_built_in(template.identity.group)


def states_replicas(template: Manifest) -> bool:
    """False for a Deployment that leaves its count to an autoscaler."""
    shape = _SPECS[template.body["apiVersion"], template.identity.kind]
    return shape is not _REPLICATED or template.body["spec"].get("replicas") is not None


def is_valid(template: Manifest, findings: Findings) -> bool:
    """Check the fields of a counted workload that a binding is made from."""
    found, unknown = decoding.check(template.body, _OBJECTS[template.body["apiVersion"], template.identity.kind])
    faults = [template.finding(message, path) for path, message in found]
    faults += (template.finding("unknown field", path) for path in unknown)
    for key in () if faults else ("replicas", "parallelism", "completions"):
        if isinstance(count := template.body["spec"].get(key), int) and count < 0:
            faults.append(template.finding("must not be negative", ("spec", key)))
    for fault in faults:
        findings.refuse(fault)
    return not faults


def replicas(template: Manifest) -> int:
    spec = template.body["spec"]
    if template.identity.kind == "Pod":
        return 1
    if template.identity.kind != "Job":
        return _or_default(spec.get("replicas"), 1)
    parallelism = _or_default(spec.get("parallelism"), 1)
    return min(parallelism, _or_default(spec.get("completions"), parallelism))


def requirements(template: Manifest, *, for_quota: bool) -> Object | None:
    is_pod = template.identity.kind == "Pod"
    pod = template.body["spec"] if is_pod else template.body["spec"]["template"]["spec"]
    tolerations = pod.get("tolerations") or []
    claim = {
        "hardNodeAffinity": mapping_at(
            pod, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"
        ),
        "nodeSelector": pod.get("nodeSelector"),
        "tolerations": _as_admitted(tolerations) if is_pod else tolerations,
    }
    needs = _present({"nodeClaim": _present(claim), "resourceRequest": _request(pod)})
    if needs and for_quota:
        needs |= _present({"namespace": template.identity.namespace, "priorityClassName": pod.get("priorityClassName")})
    return needs or None


def _or_default(value: int | None, default: int) -> int:
    return default if value is None else value


def _present(parts: Object) -> Object:
    return {key: value for key, value in parts.items() if value}


def _as_admitted(tolerations: list[Object]) -> list[Object]:
    """Admission lets a bare Pod outlast a failed node by five minutes, unless it says otherwise."""
    covered = [each.get("key") or "" for each in tolerations if each.get("effect") in (None, "", "NoExecute")]
    return tolerations + [
        {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for key in _NODE_FAILURES
        if key not in covered and "" not in covered
    ]


def _request(pod: Object) -> dict[str, str]:
    total: collections.Counter[str] = collections.Counter()
    for container in pod["containers"]:
        total += _container_amounts(container)
    for container in pod.get("initContainers") or ():
        total |= _container_amounts(container)
    total += _amounts([mapping_at(pod, "overhead")])
    return {name: spelled(name, amount) for name, amount in sorted(total.items())}


def _container_amounts(container: Object) -> collections.Counter[str]:
    """A limit stands in for a missing request."""
    return _amounts(mapping_at(container, "resources", part) for part in ("limits", "requests"))


def _amounts(layers: Iterable[Object]) -> collections.Counter[str]:
    written = {name: Quantity(value) for layer in layers for name, value in layer.items() if value is not None}
    return collections.Counter(
        {name: quantity.amount(name, each.nanos) for name, each in written.items() if resources.is_node_resource(name)}
    )


def is_size(name: str) -> bool:
    return name in ("memory", "ephemeral-storage") or name.startswith("hugepages-")


def spelled(name: str, amount: int) -> str:
    """The canonical form of a quantity, which is how Karmada writes it."""
    if is_size(name) and amount % 1024 == 0:
        base, suffixes = 1024, ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
    else:
        base, suffixes = 1000, ["m"] * (name == "cpu") + ["", "k", "M", "G", "T", "P", "E"]
    while amount % base == 0 and len(suffixes) > 1:
        amount, suffixes = amount // base, suffixes[1:]
    return f"{amount}{suffixes[0]}"
