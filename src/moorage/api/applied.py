"""The applied-placement annotation, byte for byte as Karmada writes it."""

import functools
from typing import Any

import msgspec

from moorage.api import placement, wire
from moorage.api.binding import Binding

ANNOTATION = "policy.karmada.io/applied-placement"

_AFFINITY = ("labelSelector", "fieldSelector", "clusterNames", "exclude")
_TERM = ("affinityName", *_AFFINITY, "overflowAffinities")
# The keys of each object in written order, by the key that holds the object.
_KEYS = {
    "placement": (
        "clusterAffinity",
        "clusterAffinities",
        "clusterTolerations",
        "spreadConstraints",
        "replicaScheduling",
        "workloadAffinity",
    ),
    "clusterAffinity": _AFFINITY,
    "targetCluster": _AFFINITY,
    "clusterAffinities": _TERM,
    "overflowAffinities": _TERM,
    "labelSelector": ("matchLabels", "matchExpressions"),
    "fieldSelector": ("matchExpressions",),
    "matchExpressions": ("key", "operator", "values"),
    "clusterTolerations": ("key", "operator", "value", "effect", "tolerationSeconds"),
    "spreadConstraints": ("spreadByField", "spreadByLabel", "maxGroups", "minGroups"),
    "replicaScheduling": ("replicaSchedulingType", "replicaDivisionPreference", "weightPreference"),
    "weightPreference": ("staticWeightList", "dynamicWeight"),
    "staticWeightList": ("targetCluster", "weight"),
    "workloadAffinity": ("affinity", "antiAffinity"),
    "affinity": ("groupByLabelKey",),
    "antiAffinity": ("groupByLabelKey",),
}
_ALWAYS_WRITTEN: dict[str, dict[str, Any]] = {
    "clusterAffinities": {"affinityName": ""},
    "overflowAffinities": {"affinityName": ""},
    "matchExpressions": {"key": "", "operator": ""},
    "staticWeightList": {"targetCluster": {}, "weight": 0},
    "affinity": {"groupByLabelKey": ""},
    "antiAffinity": {"groupByLabelKey": ""},
}
_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}
_decode = wire.decoder(placement.Placement)


@functools.lru_cache(maxsize=4096)
def render(placement_json: bytes) -> str:
    """The annotation for a stored `spec.placement`. Keys of newer Karmada versions follow the known ones."""
    document = _as_karmada_writes("placement", msgspec.json.decode(placement_json))
    return msgspec.json.encode(document).decode().translate(_GO_ESCAPES)


@functools.lru_cache(maxsize=4096)
def parse(annotation: str) -> placement.Placement | None:
    """None when the text is no placement."""
    try:
        parsed, faults = wire.salvage(annotation.encode(), _decode)
    except (ValueError, RecursionError):
        return None
    return None if faults else parsed


def differs(binding: Binding) -> bool:
    """Whether the placement has changed, in a way that counts, since the targets were decided."""
    annotation, now = binding.annotations.get(ANNOTATION), binding.placement
    if not annotation or now is None:
        return True
    before = parse(annotation)
    if before is None or before == now:
        return False
    if _apart_from_terms(before) != _apart_from_terms(now):
        return True
    # An edit of terms that are not in use leaves the workload where it is.
    term = now.term(binding.observed_term) if binding.observed_term else None
    return term is None or term != before.term(binding.observed_term)


def _apart_from_terms(rules: placement.Placement) -> object:
    return rules.cluster_affinity, rules.cluster_tolerations, rules.spread_constraints, rules.replica_scheduling


def _as_karmada_writes(holder: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_as_karmada_writes(holder, item) for item in value]
    if not isinstance(value, dict):
        return value
    if holder == "matchLabels":
        return dict(sorted(value.items()))
    known, always = _KEYS[holder], _ALWAYS_WRITTEN.get(holder, {})
    present = always | {key: item for key, item in value.items() if item is not None}
    written = {
        key: _as_karmada_writes(key, present[key])
        for key in known
        if key in present and (present[key] or key in always or key == "tolerationSeconds" or _is_object(key, present))
    }
    return written | {key: item for key, item in present.items() if key not in known}


def _is_object(key: str, holder: dict[str, Any]) -> bool:
    """An empty object is written, unlike an empty list or map."""
    return isinstance(holder[key], dict) and key != "matchLabels"
