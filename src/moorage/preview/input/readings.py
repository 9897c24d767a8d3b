"""The facts that were read from a control plane's workloads, and the object in which a snapshot keeps them."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import msgspec

from moorage.api import wire
from moorage.api.facts import Facts, Observed
from moorage.api.metadata import Reference
from moorage.preview.input.files import Found
from moorage.preview.input.manifests import Finding, Findings
from moorage.schema import quantity
from moorage.schema.trees import Object

KIND = "WorkloadFacts"


class Readings(NamedTuple):
    objects: Mapping[Reference, Observed] = {}
    unread: Mapping[Reference, str] = {}
    """Why the objects of a kind are not known."""


class _Item(wire.Wire, frozen=True, omit_defaults=True):
    group: str
    kind: str
    namespace: str = ""
    name: str = ""
    facts: Facts = Facts()
    unread: str = ""
    """Set, with no name, for a kind that could not be read."""


class _Saved(wire.Wire, frozen=True):
    api_version: Literal["moorage/v1alpha1"]
    kind: str
    metadata: dict[str, str]
    objects: tuple[_Item, ...]


def saved(readings: Readings) -> list[Object]:
    """For a snapshot. Nothing if there is nothing to keep."""
    items = [_Item(*reference, each.facts) for reference, each in readings.objects.items()]
    items += [_Item(*reference, unread=why) for reference, why in readings.unread.items()]
    whole = _Saved("moorage/v1alpha1", KIND, {"name": "workloads"}, tuple(items))
    return [msgspec.json.decode(msgspec.json.encode(whole, enc_hook=str))] if items else []


def take_out(found: Iterable[Found], given: Readings, findings: Findings) -> tuple[list[Found], Readings]:
    """The other objects, and what snapshots add to the `given` readings."""
    others, objects, unread = [], dict(given.objects), dict(given.unread)
    for each in found:
        if each.body["kind"] != KIND or not each.body["apiVersion"].startswith("moorage/"):
            others.append(each)
            continue
        try:
            items = msgspec.convert(each.body, _Saved, dec_hook=quantity.decode_hook).objects
        except msgspec.ValidationError as error:
            findings.refuse(Finding(str(error), each.origin, KIND))
            continue
        for item in items:
            reference = Reference(item.group, item.kind, item.namespace, item.name)
            if item.unread:
                unread[reference] = item.unread
            else:
                objects[reference] = Observed(item.facts)
    return others, Readings(objects, unread)
