"""Workloads' and namespaces' metadata for a plan: from the manifests, and else from the control plane."""

from collections.abc import Iterable, Mapping

import msgspec

from moorage.api import metadata
from moorage.api.binding import Binding, Key
from moorage.api.metadata import NAMESPACE, Observed, Reference
from moorage.framework.metadata import workload_of
from moorage.preview.input.manifests import Manifest, mapping_at

WHY_ABSENT = "it is not in the input"
_NAME_LABEL = "kubernetes.io/metadata.name"


def collect(
    templates: Iterable[Manifest], kinds: Iterable[Reference], stored: Mapping[Reference, Observed]
) -> tuple[dict[Reference, Observed], set[Reference]]:
    """All that is known, and the objects that the input may relabel. Versions are left out: a plan has no race."""
    known, changed = {reference: Observed(each.metadata) for reference, each in stored.items()}, set()
    wanted = {each[:2] for each in kinds}
    for manifest in templates:
        if (reference := Reference(*manifest.identity))[:2] in wanted:
            before, known[reference] = known.get(reference), Observed(_of(manifest, reference))
            if manifest.is_written and before != known[reference]:
                changed.add(reference)
    return known, changed


def relabelled(bindings: Iterable[Binding], changed: set[Reference]) -> frozenset[Key]:
    return frozenset(
        each.key
        for each in (bindings if changed else ())
        if workload_of(each) in changed or Reference.of(NAMESPACE, "", each.namespace) in changed
    )


def _of(manifest: Manifest, reference: Reference) -> metadata.Metadata:
    given = {
        part: {key: value for key, value in mapping_at(manifest.metadata, part).items() if value is not None}
        for part in ("labels", "annotations")
    }
    if reference[:2] == Reference.of(NAMESPACE)[:2]:
        given["labels"][_NAME_LABEL] = reference.name  # as the API server adds it
    return metadata.decode(msgspec.json.encode({"metadata": given})).metadata
