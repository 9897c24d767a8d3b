"""What a pod needs of a node, and which other objects it names."""

import collections
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from moorage.api import resources
from moorage.api.counting.reading import AMOUNTS, Field, present
from moorage.schema import quantity
from moorage.schema.decoding import fields
from moorage.schema.documents import FieldPath
from moorage.schema.quantity import Quantity
from moorage.schema.trees import Object, listed, mapping_at, mappings

_RESOURCES = fields({"requests": AMOUNTS, "limits": AMOUNTS, "claims": list})
_CONTAINER = fields({"resources": _RESOURCES}, complete=False)
_NODES = {"nodeSelector": dict[str, str | None], "tolerations": [dict], "affinity": dict, "priorityClassName": str}
_POD = {
    "containers": [_CONTAINER],
    "initContainers": [_CONTAINER],
    "overhead": AMOUNTS,
    "resources": _RESOURCES,
    **_NODES,
}
SPEC = fields(_POD, ("containers",), complete=False)
_ANY_SPEC, _NODES_ONLY = fields(_POD, complete=False), fields(_NODES, complete=False)
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
# By the field that holds a reference, anywhere in a container or a volume: the kind, and the key of the name.
_REFERENCES = {
    "configMap": ("ConfigMap", "name"),
    "configMapRef": ("ConfigMap", "name"),
    "configMapKeyRef": ("ConfigMap", "name"),
    "secretRef": ("Secret", "name"),
    "secretKeyRef": ("Secret", "name"),
    "nodePublishSecretRef": ("Secret", "name"),
    "azureFile": ("Secret", "secretName"),
    "persistentVolumeClaim": ("PersistentVolumeClaim", "claimName"),
}


class Way(NamedTuple):
    for_quota: bool = False
    """The gate ResourceQuotaEstimate is on."""
    is_exact: bool = False
    """As a node counts. Karmada takes a sidecar for a plain init container, and misses the pod's own requests."""


def needs(pod: Object, way: Way) -> Object | None:
    """Of a pod's spec that has been checked."""
    found = present({"nodeClaim": _node_claim(pod), "resourceRequest": _request(pod, is_exact=way.is_exact)})
    priority = present({"priorityClassName": way.for_quota and pod.get("priorityClassName")})
    return found | priority if found else None


def template_needs(template: Field, way: Way) -> Object | None:
    return spec_needs(template["spec"], way)


def spec_needs(spec: Field, way: Way) -> Object | None:
    return needs(spec.checked(_ANY_SPEC), way) if spec else None


def constraints(holder: Field) -> Object:
    """The node claim and priority class of something that has these fields of a pod, but no containers."""
    pod = holder.checked(_NODES_ONLY) if holder else {}
    return present({"nodeClaim": _node_claim(pod), "priorityClassName": pod.get("priorityClassName")})


def references(pod: Object, *, with_optional: bool = True) -> set[tuple[str, str]]:
    """The kind and name of each object that a pod names, and that `propagateDeps` takes along."""
    found = {("Secret", str(mapping_at(each).get("name") or "")) for each in listed(pod.get("imagePullSecrets"))}
    if (account := pod.get("serviceAccountName")) != "default":
        found.add(("ServiceAccount", str(account or "")))
    parts = [pod.get(key) for key in ("containers", "initContainers", "ephemeralContainers", "volumes")]
    for path, mapping in mappings(parts, ()):
        if mapping.get("optional") is True and not with_optional:
            continue
        if path[-1] == "secret":  # A projected volume says `name`, and a plain one `secretName`.
            found.add(("Secret", str(mapping.get("secretName") or mapping.get("name") or "")))
        elif reference := _REFERENCES.get(str(path[-1])):
            found.add((reference[0], str(mapping.get(reference[1]) or "")))
    return {(kind, name) for kind, name in found if name}


def specs_within(body: Object) -> list[Object]:
    """Every pod's spec in an object, wherever its kind keeps them."""
    return [each for _, each in mappings(body.get("spec"), ()) if isinstance(each.get("containers"), list)]


def asked_for(body: Object) -> set[str]:
    """The resources that anything in an object's spec requests."""
    parts = (each for path, each in mappings(body.get("spec")) if path[-1:] in (("requests",), ("limits",)))
    return {name for each in parts for name in each if resources.is_node_resource(name)}


def node_rules(body: Object) -> Iterator[tuple[FieldPath, str]]:
    """What keeps pods apart or together on nodes, each sort once: its place, and its name."""
    found: dict[str, FieldPath] = {}
    for path, each in mappings(body.get("spec"), ("spec",)):
        if path[-1] in ("podAntiAffinity", "podAffinity") and each.get(_REQUIRED):
            found.setdefault(f"required pod {'anti-' if path[-1] == 'podAntiAffinity' else ''}affinity", path)
        elif path[-2:-1] == ("ports",) and each.get("hostPort"):
            found.setdefault("a host port", (*path, "hostPort"))
    return ((path, what) for what, path in found.items())


def _node_claim(pod: Object) -> Object:
    required = mapping_at(pod, "affinity", "nodeAffinity", _REQUIRED)
    return present({"hardNodeAffinity": required} | {key: pod.get(key) for key in ("nodeSelector", "tolerations")})


def _request(pod: Object, *, is_exact: bool) -> dict[str, str]:
    total, sidecars, starting = (collections.Counter[str]() for _ in range(3))
    for container in pod.get("containers") or ():
        total += _container_amounts(container)
    for container in pod.get("initContainers") or ():
        if is_exact and container.get("restartPolicy") == "Always":
            sidecars += _container_amounts(container)
        else:
            starting |= sidecars + _container_amounts(container)
    total = (total + sidecars) | starting
    if is_exact:
        # The pod's own limit stands in only for what no container requests.
        limits, requests = (_amounts([mapping_at(pod, "resources", part)]) for part in ("limits", "requests"))
        total = collections.Counter({**limits, **total, **requests})
    total += _amounts([mapping_at(pod, "overhead")])
    return {name: quantity.canonical(name, amount) for name, amount in sorted(total.items())}


def _container_amounts(container: Object) -> collections.Counter[str]:
    """A limit stands in for a missing request."""
    return _amounts(mapping_at(container, "resources", part) for part in ("limits", "requests"))


def _amounts(layers: Iterable[Object]) -> collections.Counter[str]:
    written = {name: Quantity(value) for layer in layers for name, value in layer.items() if value is not None}
    return collections.Counter(
        {name: quantity.amount(name, each.nanos) for name, each in written.items() if resources.is_node_resource(name)}
    )
