"""The facts and labels of workloads for a plan: from the manifests, and else from the control plane or a snapshot."""

from collections.abc import Iterable

import msgspec

from moorage import placing
from moorage.api import facts, losses
from moorage.api.binding import Binding, Key
from moorage.api.counting import counter
from moorage.api.facts import Observed
from moorage.api.metadata import NAMESPACE, Kind, Reference
from moorage.api.resources import demand, is_device_class
from moorage.framework.workloads import Completed, WorkloadStore, workload_of
from moorage.preview.input.manifests import Findings, Manifest
from moorage.preview.input.readings import Readings
from moorage.schema.trees import mapping_at

_WHY_ABSENT = "it is not in the input"
_NAME_LABEL = "kubernetes.io/metadata.name"


def collect(
    manifests: Iterable[Manifest], metadata_of: Iterable[Reference], stored: Readings, findings: Findings
) -> tuple[Readings, set[Reference]]:
    """All that is known, and the objects that the input may relabel. Versions are left out: a plan has no race."""
    known = {reference: Observed(each.facts, each.metadata) for reference, each in stored.objects.items()}
    changed, labelled = set(), {each[:2] for each in metadata_of}
    wanted = labelled | {Reference.of(each)[:2] for each in (*facts.FOR_PREEMPTION, *facts.FOR_DEVICES)}
    for manifest in manifests:
        reference, kind = Reference(*manifest.identity), Kind(manifest.body["apiVersion"], manifest.body["kind"])
        if reference[:2] not in wanted and not facts.are_read(kind):
            continue
        if (before := known.get(reference)) and manifest.is_as_in_base:
            continue
        try:
            new = _of(manifest, kind, with_metadata=reference[:2] in labelled)
        except (ValueError, RecursionError) as error:
            findings.notices.append(manifest.unknown(f"what it could lose is not counted: {error}"))
            continue
        if fault := losses.parse(new.facts.may_lose)[1]:
            findings.refuse(manifest.finding(fault, ("metadata", "annotations", losses.MAY_LOSE)))
        if before and before.facts.has_fixed_count:  # Karmada may have added that label itself.
            new = Observed(msgspec.structs.replace(new.facts, has_fixed_count=True), new.metadata)
        known[reference] = new
        if manifest.is_written and reference[:2] in labelled and (before and before.metadata) != new.metadata:
            changed.add(reference)
    return Readings(known, stored.unread), changed


def as_stored(manifests: Iterable[Manifest], known: Readings, stored: Readings) -> Readings:
    """Of the workloads that were otherwise before the input's edits and deletions."""
    earlier = (it for each in manifests if each.edited_from is not None and (it := each.as_stored()))
    found = {**collect(earlier, (), Readings(), Findings())[0].objects, **stored.objects}
    differing = {
        key: each for key, each in found.items() if key not in known.objects or known.objects[key].facts != each.facts
    }
    return Readings(differing, known.unread)


def store_of(readings: Readings, store: WorkloadStore | None = None) -> WorkloadStore:
    store = store or WorkloadStore()
    store.unread, store.why_absent = dict(readings.unread), _WHY_ABSENT
    for reference, each in readings.objects.items():
        store.set(reference, each)
    return store


def say_what_is_counted(template: Manifest, sized: Completed, findings: Findings, *, is_read: bool) -> bool:
    """Whether the change to a workload is counted. `is_read` says that its stored facts are known."""
    binding = sized.binding
    if sized.of_pods and counter.knows(binding.resource):
        findings.notices.append(template.unknown(f"its pods cannot be counted: {sized.of_pods.why}"))
        return False
    stated, is_known = binding.as_stated(), is_read or template.as_stored() is not None
    if binding.targets and binding.is_workload and not stated.is_workload and not is_known:
        findings.notices.append(template.unknown("its size before the change is not known; give that with --base"))
        return False
    ours, theirs = (demand(each.pods(binding.replicas)) for each in (binding, stated))
    if stated.is_workload and (more := [name for name in ours if ours[name] > theirs.get(name, 0)]):
        words = [
            placing.amounts({name: each.get(name, 0) for name in more if name != "pods"}) for each in (ours, theirs)
        ]
        if words[0] and not any(map(is_device_class, more)):
            findings.notices.append(template.finding(f"its pods request {words[0]}, where Karmada counts {words[1]}"))
    return True


def relabelled(bindings: Iterable[Binding], changed: set[Reference]) -> frozenset[Key]:
    return frozenset(
        each.key
        for each in (bindings if changed else ())
        if workload_of(each) in changed or Reference.of(NAMESPACE, "", each.namespace) in changed
    )


def _of(manifest: Manifest, kind: Kind, *, with_metadata: bool) -> Observed:
    given = {
        part: {key: value for key, value in mapping_at(manifest.metadata, part).items() if value is not None}
        for part in ("labels", "annotations")
    }
    if kind == NAMESPACE:
        given["labels"][_NAME_LABEL] = manifest.identity.name  # as the API server adds it
    body = manifest.body | {"metadata": given | {"name": manifest.identity.name}}
    return facts.decode(kind, msgspec.json.encode(body), with_metadata=with_metadata)
