"""What replicas ask for."""

import functools
from collections.abc import Mapping
from typing import Any

import msgspec

from moorage.api import selectors, wire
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

    @functools.cached_property
    def amounts(self) -> Mapping[str, int]:
        """The requests above zero, in millicores for `cpu` and whole units for the rest."""
        return amounts(self.requests)


class Component(msgspec.Struct, frozen=True, rename="camel"):
    """One pod template of a workload, and how many pods it makes."""

    name: str = ""
    replicas: wire.Int32 = 0
    requirements: ReplicaRequirements | None = msgspec.field(default=None, name="replicaRequirements")

    @property
    def amounts(self) -> Mapping[str, int]:
        return self.requirements.amounts if self.requirements else {}
