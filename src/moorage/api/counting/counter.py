"""From an object to its count. The scheduler and the previews both use this."""

import msgspec

from moorage.api import natures
from moorage.api.counting import native, newer, pods, third_party
from moorage.api.counting.count import TEACH, Count
from moorage.api.counting.reading import Field, Reading, Unreadable, component
from moorage.api.kinds import Typed
from moorage.api.metadata import Reference
from moorage.api.natures import Nature
from moorage.schema.trees import Object, mapping_at, mappings

_REPLICAS = {**native.REPLICAS, **third_party.REPLICAS}
# Karmada has a rule for these, which sees none of their requests.
_UNSEEN = (("argoproj.io", "Workflow"), ("apps.kruise.io", "SidecarSet"))


def knows(kind: Typed) -> bool:
    key, of = (kind.api_version, kind.kind), Reference.of(kind)[:2]
    return of in newer.RULES or (of not in _UNSEEN and (key in _REPLICAS or key in third_party.COMPONENTS))


def count(kind: Typed, body: Object) -> Count | None:
    """None if it runs no pods, or if Karmada's own count is right."""
    try:
        return _known(kind, Field(body)) if knows(kind) else _unknown(kind, body)
    except Unreadable as error:
        return Count(doubt=f"it cannot be read: {error.faults[0]}")


def _known(kind: Typed, body: Field) -> Count | None:
    key = kind.api_version, kind.kind
    by_replicas = _REPLICAS.get(key)
    stated = _one_replica(by_replicas(body, pods.Way())) if by_replicas else None
    if rule := newer.RULES.get(Reference.of(kind)[:2]):
        found = rule(body["spec"])
    elif by_components := third_party.COMPONENTS.get(key):
        found = Count(pods=newer.as_components(by_components(body, newer.EXACT).components))
    else:
        found = _one_replica(_REPLICAS[key](body, newer.EXACT))
        # A Deployment with no replicas may be the template of a Rollout.
        if found == stated and (found.replicas or kind.kind != "Deployment"):
            return None
    return msgspec.structs.replace(found, karmadas=dict(stated.pods[0].amounts)) if stated else found


def _one_replica(reading: Reading) -> Count:
    return Count(pods=newer.as_components([component("", 1, reading.requirements)]), replicas=reading.replicas)


def _unknown(kind: Typed, body: Object) -> Count | None:
    nature, asks = natures.of(kind), pods.asked_for(body)
    has_pods = bool(pods.specs_within(body)) or any(
        "image" in mapping_at(each, key) for _, each in mappings(body.get("spec")) for key in ("container", "script")
    )
    if not (nature.runs_pods or has_pods or (nature is Nature.UNKNOWN and asks)):
        return None
    # An operator that we do not know may add to what its templates ask for.
    is_open = nature is Nature.UNKNOWN and has_pods
    return Count(
        doubt=f"nothing counts the pods of a {kind.kind}; {TEACH}", asks=None if is_open else (*sorted(asks), "pods")
    )
