"""What replicas ask for."""

import collections
import enum
import functools
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from moorage.api import frozen, node_claims, selectors, wire
from moorage.api.node_claims import NodeClaim
from moorage.schema import quantity

DEVICE_CLASS = "deviceclass.resource.kubernetes.io/"
"""With a class's name, what Kubernetes calls its devices as a resource."""
UNCOUNTED = 2**31
"""Stands for the number of devices where nothing has counted them, so that it limits nothing."""


def is_device(name: str) -> bool:
    """Such as `nvidia.com/gpu`, or a device class."""
    return "/" in name


def is_device_class(name: str) -> bool:
    return name.startswith(DEVICE_CLASS)


def main_resource(amounts: Iterable[str]) -> str:
    """What a pod or a node is measured by: its device, if it has one."""
    return min(filter(is_device, amounts), default="cpu")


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


class Pod(msgspec.Struct, frozen=True, cache_hash=True):
    """A pod as a node sees it: what it takes, and which nodes it may use."""

    needs: tuple[tuple[str, int], ...] = (("pods", 1),)
    claim: NodeClaim = node_claims.ANY_NODE

    @property
    def is_choosy(self) -> bool:
        """Whether it asks for particular nodes, or may use some that others may not."""
        return self.claim != node_claims.ANY_NODE or any(is_device(name) for name, _ in self.needs)


ANY_POD = Pod()


class ReplicaRequirements(msgspec.Struct, frozen=True, rename="camel", dict=True):
    """The needs of one replica. `node_claim` is the JSON object as stored."""

    requests: dict[str, quantity.Quantity] = msgspec.field(default={}, name="resourceRequest")
    node_claim: dict[str, Any] | None = None
    namespace: str = ""
    priority_class_name: str = ""
    devices: dict[str, int] = {}
    """What its resource claims ask for. A binding never has this: it is read from the workload."""

    def __post_init__(self) -> None:
        frozen.freeze_mappings(self, "requests", "devices")
        msgspec.structs.force_setattr(self, "node_claim", frozen.deeply(self.node_claim))

    @functools.cached_property
    def amounts(self) -> Mapping[str, int]:
        """The requests above zero and the devices, in millicores for `cpu` and whole units for the rest."""
        return frozen.FrozenDict(plus(amounts(self.requests), self.devices))

    @functools.cached_property
    def pod(self) -> "Pod":
        needs = sorted(each for each in self.amounts.items() if is_node_resource(each[0]))
        return Pod((*needs, ("pods", 1)), node_claims.parse(self.node_claim))


class Component(msgspec.Struct, frozen=True, rename="camel"):
    """One pod template of a workload, and how many pods it makes."""

    name: str = ""
    replicas: wire.Int32 = 0
    requirements: ReplicaRequirements | None = msgspec.field(default=None, name="replicaRequirements")

    @property
    def amounts(self) -> Mapping[str, int]:
        return self.requirements.amounts if self.requirements else {}

    @property
    def pod(self) -> Pod:
        return self.requirements.pod if self.requirements else ANY_POD


class Keeps(enum.IntEnum):
    """How far a member's estimator keeps other pods from the nodes that an assumed workload needs."""

    NOTHING = 0
    GATHERED = 1
    """Room is gathered for it, so it keeps what is short."""
    FREED = 2
    """It has evicted for them, so it keeps them whole."""


class AssumedWorkload(msgspec.Struct, frozen=True):
    """Pods that were placed on a cluster too recently for it to report them."""

    namespace: str
    components: tuple[Component, ...]
    growing: int = 0
    """How many of its pods wait for new nodes."""
    keeps: Keeps = Keeps.NOTHING
    surplus: Mapping[str, int] = frozen.FrozenDict()
    """What its victims free beyond its need. Where no estimator keeps its nodes, that is held for it too."""
    size: int = 1
    """How many pods make a replica."""

    @property
    def replicas(self) -> int:
        return sum(each.replicas for each in self.components) // self.size

    def split(self) -> tuple[tuple[Component, ...], tuple[Component, ...]]:
        """The pods for existing nodes, and those for new ones. A set may use both, so it counts in both."""
        if not self.growing:
            return self.components, ()
        if len(self.components) != 1:
            return self.components, self.components
        [all_pods] = self.components
        new = min(self.growing, all_pods.replicas)
        old_part, new_part = (msgspec.structs.replace(all_pods, replicas=n) for n in (all_pods.replicas - new, new))
        return (old_part,), (new_part,)


class Counts(dict[str, int]):
    """The estimators' answers, by cluster."""

    ceilings: Mapping[str, int] = frozen.FrozenDict()
    """The most that a member's quotas would admit, however many nodes it had."""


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
