"""What a pod needs of a node, and which other objects it names."""

import collections
from collections.abc import Iterable, Iterator
from typing import Any

from moorage.api import resources
from moorage.preview.input.manifests import Object, mapping_at
from moorage.preview.interpret.reading import AMOUNTS, Field, present
from moorage.schema import quantity
from moorage.schema.decoding import fields
from moorage.schema.documents import FieldPath
from moorage.schema.quantity import Quantity

_CONTAINER = fields({"resources": fields({"requests": AMOUNTS, "limits": AMOUNTS, "claims": list})}, complete=False)
_NODES = {"nodeSelector": dict[str, str | None], "tolerations": [dict], "affinity": dict, "priorityClassName": str}
_POD = {"containers": [_CONTAINER], "initContainers": [_CONTAINER], "overhead": AMOUNTS, **_NODES}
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


def needs(pod: Object, for_quota: bool) -> Object | None:
    """Of a pod's spec that has been checked. `for_quota` stands for the gate ResourceQuotaEstimate."""
    found = present({"nodeClaim": _node_claim(pod), "resourceRequest": _request(pod)})
    return (found | present({"priorityClassName": for_quota and pod.get("priorityClassName")})) if found else None


def template_needs(template: Field, for_quota: bool) -> Object | None:
    spec = template["spec"]
    return needs(spec.checked(_ANY_SPEC), for_quota) if spec else None


def constraints(holder: Field) -> Object:
    """The node claim and priority class of something that has these fields of a pod, but no containers."""
    pod = holder.checked(_NODES_ONLY) if holder else {}
    return present({"nodeClaim": _node_claim(pod), "priorityClassName": pod.get("priorityClassName")})


def references(pod: Object) -> set[tuple[str, str]]:
    """The kind and name of each object that a pod cannot run without."""
    found = {("Secret", str(mapping_at(each).get("name") or "")) for each in _listed(pod.get("imagePullSecrets"))}
    if (account := pod.get("serviceAccountName")) != "default":
        found.add(("ServiceAccount", str(account or "")))
    parts = [pod.get(key) for key in ("containers", "initContainers", "ephemeralContainers", "volumes")]
    for path, mapping in _mappings(parts, ()):
        if path[-1] == "secret":  # A projected volume says `name`, and a plain one `secretName`.
            found.add(("Secret", str(mapping.get("secretName") or mapping.get("name") or "")))
        elif reference := _REFERENCES.get(str(path[-1])):
            found.add((reference[0], str(mapping.get(reference[1]) or "")))
    return {(kind, name) for kind, name in found if name}


def specs_within(body: Object) -> list[Object]:
    """Every pod's spec in an object, wherever its kind keeps them."""
    return [each for _, each in _mappings(body.get("spec"), ()) if isinstance(each.get("containers"), list)]


def required_anti_affinity(body: Object) -> FieldPath | None:
    within = _mappings(body.get("spec"), ("spec",))
    return next((path for path, each in within if path[-1] == "podAntiAffinity" and each.get(_REQUIRED)), None)


def _mappings(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Object]]:
    if isinstance(value, dict):
        yield path, value
    for step, item in value.items() if isinstance(value, dict) else enumerate(_listed(value)):
        if isinstance(item, dict | list):
            yield from _mappings(item, (*path, step))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _node_claim(pod: Object) -> Object:
    required = mapping_at(pod, "affinity", "nodeAffinity", _REQUIRED)
    return present({"hardNodeAffinity": required} | {key: pod.get(key) for key in ("nodeSelector", "tolerations")})


def _request(pod: Object) -> dict[str, str]:
    total: collections.Counter[str] = collections.Counter()
    for container in pod.get("containers") or ():
        total += _container_amounts(container)
    for container in pod.get("initContainers") or ():
        total |= _container_amounts(container)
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
