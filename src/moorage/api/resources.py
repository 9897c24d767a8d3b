"""What replicas ask for."""

import collections
import functools
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from moorage.api import frozen, selectors, wire
from moorage.schema import quantity


@functools.lru_cache(maxsize=1024)
def is_node_resource(name: str) -> bool:
    """Whether nodes hand this resource out to pods, unlike `pods` or `storage`."""
    return (
        name in ("cpu", "memory", "ephemeral-storage")
        or name.startswith(("hugepages-", "attachable-volumes-"))
        or "kubernetes.io/" in name
        or ("/" in name and not name.startswith("requests.") and selectors.is_qualified_name(f"requests.{name}"))
    )


def amounts(quantities: Mapping[str, quantity.Quantity]) -> dict[str, int]:
    """The entries above zero, in millicores for `cpu` and whole units for the rest."""
    return {name: quantity.amount(name, each.nanos) for name, each in quantities.items() if each.nanos > 0}


class ReplicaRequirements(msgspec.Struct, frozen=True, rename="camel", dict=True):
    """The needs of one replica. `node_claim` is the JSON object as stored."""

    requests: dict[str, quantity.Quantity] = msgspec.field(default={}, name="resourceRequest")
    node_claim: dict[str, Any] | None = None
    namespace: str = ""
    priority_class_name: str = ""

    def __post_init__(self) -> None:
        frozen.freeze_mappings(self, "requests")
        msgspec.structs.force_setattr(self, "node_claim", frozen.deeply(self.node_claim))

    @functools.cached_property
    def amounts(self) -> Mapping[str, int]:
        """The requests above zero, in millicores for `cpu` and whole units for the rest."""
        return frozen.FrozenDict(amounts(self.requests))


class Component(msgspec.Struct, frozen=True, rename="camel"):
    """One pod template of a workload, and how many pods it makes."""

    name: str = ""
    replicas: wire.Int32 = 0
    requirements: ReplicaRequirements | None = msgspec.field(default=None, name="replicaRequirements")

    @property
    def amounts(self) -> Mapping[str, int]:
        return self.requirements.amounts if self.requirements else {}


class AssumedWorkload(msgspec.Struct, frozen=True):
    """Pods that were placed on a cluster too recently for it to report them."""

    namespace: str
    components: tuple[Component, ...]


def demand(components: Iterable[Component]) -> dict[str, int]:
    """The total of each resource that the components ask for, with their number of `pods`."""
    totals: dict[str, int] = collections.defaultdict(int)
    for component in components:
        for name, amount in {**component.amounts, "pods": 1}.items():
            totals[name] += amount * component.replicas
    return {name: total for name, total in totals.items() if total > 0}


def plus(amounts: Mapping[str, int], more: Mapping[str, int], times: int = 1) -> dict[str, int]:
    """Without zeros."""
    total = dict(amounts)
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount * times
    return {name: amount for name, amount in total.items() if amount}
