"""The clusters and bindings that a control plane would hold once the input had been applied to it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from moorage.api import binding as binding_api
from moorage.api import cluster as cluster_api
from moorage.api import wire
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.merge import merge_patch
from moorage.api.metadata import Kind, Observed, Reference
from moorage.api.versions import Version
from moorage.preview.derive import detector
from moorage.preview.input import inventory, warnings
from moorage.preview.input.files import Found
from moorage.preview.input.manifests import BadInput, Findings, Identity, Manifest, Object, mapping_at
from moorage.preview.plan import labels

_Decoded = TypeVar("_Decoded", Cluster, Binding)
_DIVIDED = {"replicaSchedulingType": "Divided"}


@dataclass(frozen=True, slots=True)
class Entry:
    """A binding, both whole and as the scheduler reads it."""

    body: Object
    binding: Binding
    running: Binding
    """As it was before the input's manifests or a what-if changed it: what the clusters hold now."""
    is_derived: bool = False
    """It does not exist yet, and comes from a workload and a policy."""

    def patched(self, patch: Object) -> "Entry":
        """After a change to its spec by someone other than the scheduler."""
        body = merge_patch(self.body, merge_patch(patch, {"metadata": {"generation": self.binding.generation + 1}}))
        return Entry(body, decode_binding(body), self.running, self.is_derived)


@dataclass(frozen=True, slots=True)
class State:
    clusters: dict[str, Cluster]
    entries: dict[Key, Entry]
    """In the order in which an API server lists them."""
    unbound: dict[Identity, str]
    """Why an object of the input has no binding."""
    metadata: Mapping[Reference, Observed]
    relabelled: frozenset[Key]
    """The bindings whose workload or namespace may get other labels or annotations from the input."""


def load(
    found: Iterable[Found],
    *,
    namespace: str,
    gates: frozenset[str],
    karmada: Version,
    findings: Findings,
    metadata_of: Iterable[Kind] = (),
    stored_metadata: Mapping[Reference, Observed] | None = None,
) -> State:
    """Raises BadInput with every fault. `namespace` is for objects that name none."""
    objects = inventory.take(found, namespace, findings)
    clusters = _decode(objects.clusters, _stored_cluster, cluster_api.decode_strictly, findings)
    derivation = detector.derive(objects, gates, karmada, findings)
    bindings = _decode(derivation.bindings, _stored_binding, binding_api.decode_strictly, findings)
    findings.raise_faults()
    if not clusters and not bindings and not derivation.unbound:
        raise BadInput("the input holds no Clusters, bindings or workloads")
    findings.notices += warnings.find(objects)
    given = {Key(each.identity.namespace, each.identity.name): each.body for each in objects.bindings}
    entries = (_entry(body, binding, given.get(binding.key)) for body, binding in bindings)
    known, changed = labels.collect(objects.templates, map(Reference.of, metadata_of), stored_metadata or {})
    return State(
        clusters={cluster.name: cluster for _, cluster in sorted(clusters, key=lambda each: each[1].name)},
        entries={entry.binding.key: entry for entry in sorted(entries, key=lambda entry: str(entry.binding.key))},
        unbound=derivation.unbound,
        metadata=known,
        relabelled=labels.relabelled((binding for _, binding in bindings), changed),
    )


def decode_binding(body: Object) -> Binding:
    return binding_api.decode(msgspec.json.encode(body))


def _entry(body: Object, binding: Binding, given: Object | None) -> Entry:
    if given is None or mapping_at(given, "spec") is mapping_at(body, "spec"):
        return Entry(body, binding, binding, is_derived=given is None)
    return Entry(body, binding, decode_binding(given))


def _stored_cluster(body: Object) -> Object:
    """Karmada's API server moves the old single zone into the list."""
    spec = mapping_at(body, "spec")
    if spec.get("zone") and not spec.get("zones"):
        return body | {"spec": spec | {"zones": [spec["zone"]]}}
    return body


def _stored_binding(body: Object) -> Object:
    """The one default of the bindings' schema that a decision reads."""
    scheduling = mapping_at(body, "spec", "placement").get("replicaScheduling")
    if not isinstance(scheduling, dict) or scheduling.get("replicaSchedulingType") is not None:
        return body
    defaulted: Object = merge_patch(body, {"spec": {"placement": {"replicaScheduling": _DIVIDED}}})
    return defaulted


def _decode(
    manifests: Iterable[Manifest],
    as_stored: Callable[[Object], Object],
    decode: Callable[[bytes | msgspec.Raw], _Decoded],
    findings: Findings,
) -> list[tuple[Object, _Decoded]]:
    decoded = []
    for manifest in manifests:
        body = as_stored(manifest.body)
        data = msgspec.json.encode(body)
        try:
            typed = wire.named_object(data, decode)
        except wire.UnreadableObject as error:
            findings.refuse(manifest.finding(str(error)))
            continue
        for path, message in wire.salvage(data, decode)[1] if typed.faults else ():
            findings.refuse(manifest.finding(message, path))
        decoded.append((body, typed))
    return decoded
