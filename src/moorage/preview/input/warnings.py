"""Notices about input that can be planned, but is probably not what its author meant."""

import functools
from collections.abc import Collection, Iterator
from typing import Any

from moorage.api import selectors
from moorage.preview.input.inventory import Inventory
from moorage.preview.input.manifests import Finding, Manifest
from moorage.schema import spelling
from moorage.schema.documents import FieldPath
from moorage.schema.trees import mapping_at

# Each suggestion compares a name with every cluster's.
_MOST_SUGGESTIONS = 20
_is_label_key = functools.lru_cache(maxsize=1024)(selectors.is_qualified_name)


def find(objects: Inventory) -> Iterator[Finding]:
    for manifest in (*objects.clusters, *objects.policies, *objects.templates):
        yield from _invalid_metadata(manifest)
    for cluster in objects.clusters:
        yield from _invalid_fields(cluster)
    yield from _bare_clusters(objects.clusters)
    if objects.clusters:
        yield from _unknown_clusters(objects.policies, {cluster.identity.name for cluster in objects.clusters})


def _invalid_metadata(manifest: Manifest) -> Iterator[Finding]:
    if (namespace := manifest.identity.namespace) and not selectors.is_namespace(namespace):
        message = f"{namespace[:200]!a} is not a valid namespace, so an API server would refuse it"
        yield manifest.finding(message, ("metadata", "namespace"))
    for key, value in mapping_at(manifest.metadata, "labels").items():
        if not (_is_label_key(key) and selectors.is_label_value(value or "")):
            message = f"{f'{key}={value}'[:200]!a} is not a valid label, so an API server would refuse it"
            yield manifest.finding(message, ("metadata", "labels", key))


def _invalid_fields(cluster: Manifest) -> Iterator[Finding]:
    for field in ("provider", "region", "zones"):
        written = mapping_at(cluster.body, "spec").get(field)
        for value in written if isinstance(written, list) else [written]:
            if isinstance(value, str) and not selectors.is_label_value(value):
                yield cluster.finding(f"{value[:200]!a} has characters that a label value cannot", ("spec", field))


def _bare_clusters(clusters: Collection[Manifest]) -> Iterator[Finding]:
    if not clusters:
        yield Finding("the input holds no Clusters; add them with -f, or use --kubeconfig")
    if bare := [cluster for cluster in clusters if not mapping_at(cluster.body, "status").get("apiEnablements")]:
        others = f" (or on {len(bare) - 1} more like it)" if len(bare) > 1 else ""
        advice = "" if bare[0].is_stored else "; copy the status of a similar cluster"
        yield bare[0].finding(f"no status.apiEnablements, so nothing new is placed on it{others}{advice}")


def _unknown_clusters(policies: Collection[Manifest], known: Collection[str]) -> Iterator[Finding]:
    suggestions = _MOST_SUGGESTIONS
    for policy in policies:
        for path, name in () if policy.is_stored else _cluster_names(policy.body.get("spec"), ("spec",)):
            if name not in known:
                suggestions -= 1
                hint = spelling.suggestion(name, known, 0.8) if suggestions >= 0 else ""
                yield policy.finding(f"there is no cluster {name!r}{hint}", path)


def _cluster_names(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _cluster_names(item, (*path, step))
    elif isinstance(value, str) and path[-2:-1] in (("clusterNames",), ("exclude",)):
        yield path, value
