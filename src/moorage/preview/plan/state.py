"""The clusters and bindings that a control plane would hold once the input had been applied to it."""

import dataclasses
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from moorage.api import binding as binding_api
from moorage.api import cluster as cluster_api
from moorage.api import wire
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.merge import merge_patch
from moorage.api.metadata import Kind, Reference
from moorage.api.usage import Recent
from moorage.api.versions import Version
from moorage.framework.workloads import WorkloadStore, workload_of
from moorage.preview.derive import copies, detector
from moorage.preview.derive.copies import Copies
from moorage.preview.input import inventory, readings, records, warnings
from moorage.preview.input.files import Found
from moorage.preview.input.inventory import Inventory
from moorage.preview.input.manifests import BadInput, Findings, Identity, Manifest
from moorage.preview.input.readings import Readings
from moorage.preview.interpret.interpreters import Interpreters
from moorage.preview.plan import deletions, quotas, workloads
from moorage.preview.plan.deletions import Deletion
from moorage.schema.trees import Object, mapping_at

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
    is_uncounted: bool = False
    """The input may change it in a way that a plan cannot count."""
    copies: Copies | None = None
    running_copies: Copies | None = None
    workloads: WorkloadStore | None = None
    """Gives its binding the size that its workload has."""

    def _decoded(self, body: Object) -> Binding:
        return self.workloads.completed(decode_binding(body)).binding if self.workloads else decode_binding(body)

    def patched(self, patch: Object) -> "Entry":
        """After a change to its spec by someone other than the scheduler."""
        body = merge_patch(self.body, merge_patch(patch, {"metadata": {"generation": self.binding.generation + 1}}))
        return dataclasses.replace(self, body=body, binding=self._decoded(body))

    def resized(self, replicas: int, without: Container[str]) -> "Entry":
        """What `patched` gives for another count and fewer targets, several times faster."""
        old, spec = self.binding, dict(self.body["spec"])
        spec["replicas"] = replicas
        spec["clusters"] = [each for each in spec.get("clusters") or () if each["name"] not in without]
        spec = {key: value for key, value in spec.items() if value or key not in ("replicas", "clusters")}
        body = self.body | {"metadata": self.body["metadata"] | {"generation": old.generation + 1}, "spec": spec}
        binding = replace(
            old,
            generation=old.generation + 1,
            replicas=replicas,
            targets={name: count for name, count in old.targets.items() if name not in without},
            verbatim=replace(old.verbatim, targets=msgspec.json.encode(spec.get("clusters"))),
        )
        rest = self.is_derived, self.is_uncounted, self.copies, self.running_copies, self.workloads
        return Entry(body, binding, self.running, *rest)

    def applied(self, body: Object) -> "Entry":
        """Once the clusters run this."""
        binding = self.binding if body is self.body else self._decoded(body)
        return dataclasses.replace(self, body=body, binding=binding, running=binding, running_copies=self.copies)


@dataclass(frozen=True, slots=True)
class State:
    clusters: dict[str, Cluster]
    entries: Mapping[Key, Entry]
    """In the order in which an API server lists them."""
    unbound: dict[Identity, str]
    """Why an object of the input has no binding."""
    workloads: Readings
    relabelled: frozenset[Key]
    """The bindings whose workload or namespace may get other labels or annotations from the input."""
    dependencies: Mapping[Key, set[Identity]]
    """What each binding takes along, if its workload is in the input and we can tell."""
    quotas: list[quotas.Quota]
    changes_capacity: bool
    """Whether the input edits or adds a Cluster or a quota."""
    as_stored: Callable[[], "State"]
    """Without what the input edits or adds."""
    leases: Sequence[Object] = ()
    recent: Sequence[Recent] = ()
    workloads_before: Readings = dataclasses.field(default_factory=Readings)
    """Those that the input changes or deletes, as they are stored."""
    deletions: Sequence[Deletion] = ()
    """Their bindings are not among the `entries`."""
    objects: Mapping[Identity, Manifest] = dataclasses.field(default_factory=dict)
    """The workloads, and whatever else a policy may select."""
    changed: frozenset[Key] = frozenset()
    """The bindings whose workload or placement the input may change."""
    cluster_bodies: Mapping[str, Object] = dataclasses.field(default_factory=dict)


def load(
    found: Iterable[Found],
    *,
    namespace: str,
    gates: frozenset[str],
    karmada: Version,
    findings: Findings,
    metadata_of: Iterable[Kind] = (),
    stored_workloads: Readings | None = None,
    base: Iterable[Found] = (),
) -> State:
    """Raises BadInput with every fault. `namespace` is for objects that name none."""
    found, stored = readings.take_out(found, stored_workloads or Readings(), findings)
    found, recent = records.take_out(found, Recent, findings)
    objects = inventory.take(found, namespace, findings, base)
    loader = _Loader(gates, karmada, tuple(map(Reference.of, metadata_of)), stored, recent)
    state = loader.state(objects, findings)
    findings.raise_faults()
    if not state.clusters and not state.entries and not state.unbound and not state.deletions:
        raise BadInput("the input holds no Clusters, bindings or workloads")
    findings.notices += warnings.find(objects)
    return state


@dataclass(frozen=True, slots=True)
class _Loader:
    gates: frozenset[str]
    karmada: Version
    metadata_of: tuple[Reference, ...]
    stored: Readings
    recent: Sequence[Recent]

    def state(self, objects: Inventory, findings: Findings) -> State:
        clusters = _decode(objects.clusters, _stored_cluster, cluster_api.decode_strictly, findings)
        interpreters = Interpreters(objects, self.gates, self.karmada, findings)
        derivation = detector.derive(objects, interpreters, self.gates, self.karmada, findings)
        bindings = _decode(derivation.bindings, _stored_binding, binding_api.decode_strictly, findings)
        by_binding = copies.by_binding(objects, derivation, interpreters, self.karmada, findings)
        given = {each.identity: each.edited_from or each.body for each in objects.bindings}
        manifests = [*objects.templates, *objects.policies]
        known, changed = workloads.collect(manifests, self.metadata_of, self.stored, findings)
        before = workloads.as_stored([*manifests, *objects.deleted], known, self.stored)
        store = workloads.store_of(known)
        store_before = workloads.store_of(before, workloads.store_of(known)) if before.objects else store
        entries = []
        for identity, body, binding in bindings:
            running = _running(binding, body, given[identity]) if identity in given else binding
            sized, ran = store.completed(binding), store_before.completed(running).binding
            is_counted = identity not in derivation.uncounted
            if identity in derivation.changed:
                template, is_read = derivation.templates[identity], workload_of(binding) in self.stored.objects
                is_counted &= workloads.say_what_is_counted(template, sized, findings, is_read=is_read)
            running_copies, its_copies = by_binding.get(identity, (None, None))
            entry = Entry(
                body, sized.binding, ran, identity not in given, not is_counted, its_copies, running_copies, store
            )
            # Karmada notes each edit of a workload in its binding, also one that it does not count.
            is_resized = running is binding and ran.pods(1) != sized.binding.pods(1)
            entries.append(entry.patched({}) if is_resized else entry)
        deleted = deletions.find(objects.deleted, (each.running for each in entries))
        entries = [each for each in entries if each.binding.key not in deleted]
        needs = {Key(identity.namespace, identity.name): each for identity, each in derivation.dependencies.items()}
        # A plugin may need the labels of an object whose stored form the input lacks.
        earlier = dataclasses.replace(self, stored=known._replace(objects={**known.objects, **self.stored.objects}))
        return State(
            clusters={cluster.name: cluster for *_, cluster in sorted(clusters, key=lambda each: each[2].name)},
            entries={entry.binding.key: entry for entry in sorted(entries, key=lambda entry: str(entry.binding.key))},
            unbound=derivation.unbound | _following(derivation.unbound, needs),
            workloads=known,
            relabelled=workloads.relabelled((each.binding for each in entries), changed),
            dependencies=needs,
            quotas=quotas.read(objects, self.gates, findings),
            changes_capacity=objects.changes_capacity(),
            as_stored=lambda: earlier.state(objects.as_stored(), Findings()),
            leases=[each.body for each in objects.of_kind("coordination.k8s.io", "Lease")],
            recent=self.recent,
            workloads_before=before,
            deletions=sorted(deleted.values(), key=lambda each: (each.identity.namespace, each.identity)),
            objects={each.identity: each for each in objects.templates},
            changed=frozenset(Key(each.namespace, each.name) for each in derivation.changed),
            cluster_bodies={cluster.name: body for _, body, cluster in clusters},
        )


def _following(unbound: Mapping[Identity, str], needs: Mapping[Key, set[Identity]]) -> dict[Identity, str]:
    return {
        identity: f"it goes where {key} goes, under propagateDeps"
        for key, needed in needs.items()
        for identity in needed
        if identity in unbound
    }


def decode_binding(body: Object) -> Binding:
    return binding_api.decode(msgspec.json.encode(body))


def _running(binding: Binding, body: Object, given: Object) -> Binding:
    return binding if mapping_at(given, "spec") is mapping_at(body, "spec") else decode_binding(given)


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
) -> list[tuple[Identity, Object, _Decoded]]:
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
        decoded.append((manifest.identity, body, typed))
    return decoded
