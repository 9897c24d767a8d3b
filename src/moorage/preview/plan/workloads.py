"""The facts and labels of workloads for a plan: from the manifests, and else from the control plane or a snapshot."""

from collections.abc import Iterable

import msgspec

from moorage.api import facts, losses
from moorage.api.binding import Binding, Key
from moorage.api.facts import Observed
from moorage.api.metadata import NAMESPACE, Kind, Reference
from moorage.framework.workloads import workload_of
from moorage.preview.input.manifests import Findings, Manifest, mapping_at
from moorage.preview.input.readings import Readings

WHY_ABSENT = "it is not in the input"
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
        before = known.get(reference)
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
