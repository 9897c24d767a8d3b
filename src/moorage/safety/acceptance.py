"""The losses that the configuration accepts for whole kinds and namespaces."""

from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec

from moorage.api import kinds
from moorage.api.binding import Resource
from moorage.api.losses import Loss
from moorage.api.namespaces import Namespaces
from moorage.schema.decoding import Section

_Word = Literal["volumes", "running-work", "availability", "contents"]


class MayLose(Section, frozen=True):
    """Losses that are accepted for the objects of these `kinds` in these `namespaces`. One of the two is needed."""

    losses: Annotated[tuple[_Word, ...], msgspec.Meta(min_length=1)]
    kinds: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        Namespaces(self.namespaces)
        if not (self.kinds or self.namespaces):
            raise ValueError('name kinds or namespaces; namespaces: ["*"] stands for every object')
        if faults := [f"kinds: {fault}" for fault in map(kinds.fault, self.kinds) if fault]:
            raise ValueError("\n".join(faults))


class Acceptance:
    def __init__(self, rules: Iterable[MayLose] = ()) -> None:
        self._rules = [
            (
                kinds.Kinds(*each.kinds) if each.kinds else None,
                Namespaces(each.namespaces or ["*"]),
                frozenset(map(Loss, each.losses)),
            )
            for each in rules
        ]

    def of(self, resource: Resource) -> frozenset[Loss]:
        return frozenset(
            loss
            for listed, namespaces, losses in self._rules
            if (listed is None or resource in listed) and resource.namespace in namespaces
            for loss in losses
        )
