"""Sorts objects by their part in a plan. Of two with one identity, the later edits or replaces the other."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import msgspec

from moorage.api.merge import merge_patch
from moorage.api.metadata import LAST_APPLIED
from moorage.preview.input import kinds
from moorage.preview.input.files import Found
from moorage.preview.input.manifests import Findings, Identity, Manifest, is_within
from moorage.schema import decoding, spelling
from moorage.schema.trees import Object, mapping_at

_TEXTS = dict[str, str | None]
_METADATA = {"name": str, "namespace": str, "uid": str, "labels": _TEXTS, "annotations": _TEXTS}
_OBJECT = decoding.fields({"metadata": decoding.fields(_METADATA, complete=False)}, complete=False)
_TYPE_SYNTAX = {"apiVersion": re.compile(r"([a-z0-9.-]+/)?[a-z0-9-]+"), "kind": re.compile(r"[A-Za-z][A-Za-z0-9-]*")}
_CLUSTER = kinds.CLUSTER_GROUP, "Cluster"
_KARMADA_GROUPS = (kinds.CLUSTER_GROUP, kinds.POLICY_GROUP, kinds.WORK_GROUP)


@dataclass(slots=True)
class Inventory:
    clusters: list[Manifest] = field(default_factory=list)
    bindings: list[Manifest] = field(default_factory=list)
    policies: list[Manifest] = field(default_factory=list)
    templates: list[Manifest] = field(default_factory=list)
    """Everything else: what a policy may select, and what says how to read or change it."""
    deleted: list[Manifest] = field(default_factory=list)
    """What the base has and the input lacks. They are in none of the other lists, but for a Cluster."""

    def of_kind(self, group: str, *kinds: str) -> list[Manifest]:
        """Those of `templates` that are not being deleted."""
        alike = (each for each in self.templates if each.identity.kind in kinds and each.identity.group == group)
        return [each for each in alike if not each.metadata.get("deletionTimestamp")]

    def as_stored(self) -> "Inventory":
        """Without edits, additions and deletions. Stored policies are left out, as the bindings have what they say."""
        # A fleet of which no Cluster was saved from a server is a sketch of the fleet, not an addition to it.
        is_sketch = not any(each.is_stored or each.is_in_base for each in self.clusters)
        decided = (each for each in self.bindings if each.is_stored or _has_been_decided(each))
        others = [*self.policies, *self.templates, *self.deleted]
        found = _sorted(each for each in filter(None, map(Manifest.as_stored, others)) if each.identity[:2] != _CLUSTER)
        return Inventory(
            clusters=self.clusters if is_sketch else [*filter(None, map(Manifest.as_stored, self.clusters))],
            bindings=[each.as_stored() or each for each in decided],
            policies=found.policies if any(each.is_in_base for each in others) else [],
            templates=found.templates,
        )

    def changes_capacity(self) -> bool:
        clusters = self.clusters if any(each.is_stored for each in self.clusters) else []
        return any(each.may_change for each in (*clusters, *self.of_kind(kinds.POLICY_GROUP, kinds.QUOTA)))


def take(found: Iterable[Found], default_namespace: str, findings: Findings, base: Iterable[Found] = ()) -> Inventory:
    """`base` is what the written objects were before the change under review."""
    objects, before = list(found), list(base)
    cluster_scoped = kinds.CLUSTER_SCOPED | set(_cluster_scoped_custom_kinds([*objects, *before]))

    def usable(given: Iterable[Found], findings: Findings) -> Iterator[Manifest]:
        for each in given:
            is_namespaced = (kinds.group_of(each.body["apiVersion"]), each.body["kind"]) not in cluster_scoped
            manifest = _identify(each, default_namespace if is_namespaced else "")
            if _is_usable(manifest, findings):
                yield manifest

    # A fault in the base is not this change's, which may be there to mend it.
    in_base = {each.identity: each for each in usable(before, Findings())}
    by_identity, written = dict[Identity, Manifest](), set[Identity]()
    for manifest in usable(objects, findings):
        earlier, was = by_identity.get(manifest.identity), in_base.get(manifest.identity)
        by_identity[manifest.identity] = _combine(earlier, manifest, findings) if earlier else manifest
        if was and (manifest.is_written or was.is_stored):
            written.add(manifest.identity)
            by_identity[manifest.identity] = _since(was, earlier, manifest, by_identity[manifest.identity])
    deleted = []
    for identity, was in in_base.items():
        if identity not in written:
            stored = by_identity.pop(identity, was)
            deleted.append(Manifest(stored.body, identity, was.origin, stored.body, is_in_base=True))
            if identity[:2] == _CLUSTER:
                leaving = merge_patch(stored.body, {"metadata": {"deletionTimestamp": "1970-01-01T00:00:00Z"}})
                by_identity[identity] = replace(deleted[-1], body=leaving)
    return replace(_sorted(by_identity.values()), deleted=deleted)


def _since(base: Manifest, earlier: Manifest | None, written: Manifest, combined: Manifest) -> Manifest:
    """What is the same in both renders changes nothing, and a field that only the base has is removed."""
    stored = earlier.as_stored() if earlier and earlier.is_stored else None
    if stored is None:
        return replace(combined, edited_from=base.body, is_in_base=True)
    is_same = base.body == written.body
    body = stored.body if is_same else merge_patch(combined.body, _removals(base.body, written.body))
    return Manifest(body, written.identity, written.origin, stored.body, is_in_base=True)


def _removals(old: Object, new: Object) -> Object:
    inner = (key for key in old.keys() & new.keys() if isinstance(old[key], dict) and isinstance(new[key], dict))
    return dict.fromkeys(old.keys() - new.keys()) | {key: _removals(old[key], new[key]) for key in inner}


def _sorted(manifests: Iterable[Manifest]) -> Inventory:
    inventory = Inventory()
    by_group = {
        kinds.CLUSTER_GROUP: inventory.clusters,
        kinds.POLICY_GROUP: inventory.policies,
        kinds.WORK_GROUP: inventory.bindings,
    }
    for manifest in manifests:
        (by_group[manifest.identity.group] if _is_ours(manifest) else inventory.templates).append(manifest)
    return inventory


def _has_been_decided(binding: Manifest) -> bool:
    return bool(binding.body.get("status") or mapping_at(binding.body, "spec").get("clusters"))


def _cluster_scoped_custom_kinds(objects: Iterable[Found]) -> Iterable[tuple[str, str]]:
    for body, _ in objects:
        spec = mapping_at(body, "spec")
        if body["kind"] == "CustomResourceDefinition" and spec.get("scope") == "Cluster":
            yield str(spec.get("group")), str(mapping_at(spec, "names").get("kind"))


def _identify(found: Found, default_namespace: str) -> Manifest:
    """Settle the namespace as an API server would. `default_namespace` is empty for a cluster-scoped kind."""
    body, metadata = found.body, mapping_at(found.body, "metadata")
    stated = metadata.get("namespace") or ""
    # A stored object without a namespace is of a cluster-scoped kind, whether or not we know the kind.
    if kinds.is_custom(group := kinds.group_of(body["apiVersion"])) and "uid" in metadata and not stated:
        default_namespace = ""
    namespace = default_namespace and (stated or default_namespace)
    if metadata and namespace != stated:
        body = merge_patch(body, {"metadata": {"namespace": namespace or None}})
    return Manifest(body, Identity(group, body["kind"], str(namespace), str(metadata.get("name") or "")), found.origin)


def _is_ours(manifest: Manifest) -> bool:
    return (manifest.identity.kind, manifest.body["apiVersion"]) in kinds.KARMADA_VERSIONS.items()


def _is_usable(manifest: Manifest, findings: Findings) -> bool:
    group, kind, _, name = manifest.identity
    faults = [manifest.finding(message, path) for path, message in decoding.check(manifest.body, _OBJECT)[0]]
    # An object with a stray space in its kind would otherwise pass for one of an unrelated kind.
    if malformed := [key for key, syntax in _TYPE_SYNTAX.items() if not syntax.fullmatch(manifest.body[key])]:
        faults += (manifest.finding(f"{manifest.body[key][:100]!a} is not a valid {key}", (key,)) for key in malformed)
    elif not _is_ours(manifest):
        # Other projects have a Cluster too, but the longer names are Karmada's alone.
        if kind in kinds.KARMADA_VERSIONS and ("karmada" in manifest.body["apiVersion"] or kind.endswith("Policy")):
            faults.append(manifest.finding(f"must be {kinds.KARMADA_VERSIONS[kind]}", ("apiVersion",)))
        elif group in _KARMADA_GROUPS and (meant := spelling.nearest(kind, kinds.KARMADA_VERSIONS, cutoff=0.88)):
            faults.append(manifest.finding(f"unknown kind; did you mean {meant}?", ("kind",)))
        elif group == kinds.CLUSTER_GROUP:
            findings.notices.append(manifest.finding("not used: the only kind that is read from its group is Cluster"))
    if not name and not faults:
        if kind == "SchedulerConfiguration":
            findings.notices.append(manifest.finding("not used; name it with --config"))
        elif manifest.metadata.get("generateName") and not _is_ours(manifest):
            findings.notices.append(manifest.unknown("skipped: it has no name until it is created"))
        elif _is_ours(manifest) or "spec" in manifest.body:
            faults.append(manifest.finding("is required", ("metadata", "name")))
    for fault in faults:
        findings.refuse(fault)
    return bool(name) and not faults


def _was_last_applied(written: Manifest, stored: Manifest) -> bool:
    try:
        applied = msgspec.json.decode(mapping_at(stored.metadata, "annotations").get(LAST_APPLIED) or "")
    except msgspec.DecodeError:
        return False
    return "spec" in written.body and mapping_at(applied, "spec") == written.body["spec"]


def _combine(earlier: Manifest, later: Manifest, findings: Findings) -> Manifest:
    """A written object over a stored one is an edit, as by `kubectl apply`. Any other repeat replaces the first."""
    if not earlier.is_stored or later.is_stored:
        if earlier.body != later.body and not earlier.origin.is_live:
            notice = f"replaces a different object of the same name in {earlier.origin.source}"
            findings.notices.append(later.finding(notice))
        # A server gives each change a new version, so this is a saved object that someone has edited.
        versions = {each.metadata.get("resourceVersion") for each in (earlier, later)}
        is_edited_copy = earlier.is_stored and len(versions) == 1 and earlier.body != later.body
        return replace(later, edited_from=earlier.edited_from or earlier.body) if is_edited_copy else later
    body: Object = merge_patch(earlier.body, later.body)
    if is_within(body, earlier.body) and _was_last_applied(later, earlier):
        body = earlier.body  # They differ only in what the server has filled in.
    elif later.identity.group in (kinds.POLICY_GROUP, kinds.CONFIG_GROUP):
        # People keep whole policies in Git, so a part that the file leaves out has been removed.
        body["spec"] = later.body.get("spec")
    return Manifest(body, later.identity, later.origin, earlier.edited_from or earlier.body)
