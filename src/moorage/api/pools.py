"""Node pools: what a cluster's nodes are like, how many it has, and how many it could have."""

import functools
from collections.abc import Iterable, Sequence

import msgspec

from moorage.api import frozen, resources
from moorage.api.node_claims import NodeClaim, Term
from moorage.api.resources import Pod
from moorage.api.selectors import Requirement
from moorage.api.taints import Taint

PRICE_LABEL = "moorage/price"
MOST_POOLS = 50
PODS_PER_NODE = 110
UNBOUNDED = 2**48
"""Of a resource that every node has, when nobody has said how much."""
NODE_SECONDS = 900.0
"""How long a new node may take. Both Karpenter and the cluster autoscaler give up after that."""
REST_SECONDS = 600.0
"""How long a pool gets no work after its growth has failed."""

_ON_EVERY_NODE = ("cpu", "memory", "ephemeral-storage")
# The kubelet or the cloud sets these on every node, so a pool that does not list them may have any value.
_SET_BY_THE_NODE = frozenset(
    f"{domain}kubernetes.io/{name}"
    for domain, names in {
        "": "arch os",
        "beta.": "arch os instance-type",
        "node.": "instance-type",
        "topology.": "region zone",
        "failure-domain.beta.": "region zone",
    }.items()
    for name in names.split()
)
_ANOTHER_VALUE = "\0"


class Shape(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """What each node of a pool is like."""

    node: dict[str, int]
    """Its allocatable, in millicores for `cpu` and whole units for the rest."""
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    choices: tuple[Requirement, ...] = ()
    """For labels that differ between its nodes. `NotIn` with no values stands for any value, or none."""

    def __post_init__(self) -> None:
        frozen.freeze_mappings(self, "node", "labels")

    @functools.cached_property
    def main(self) -> str:
        return resources.main_resource(self.node)

    @property
    def has_devices(self) -> bool:
        return self.main != "cpu"

    def amount(self, resource: str) -> int:
        if (given := self.node.get(resource)) is not None:
            return given
        return PODS_PER_NODE if resource == "pods" else UNBOUNDED if resource in _ON_EVERY_NODE else 0

    def whole(self) -> dict[str, int]:
        return {name: self.amount(name) for name in (*self.node, *_ON_EVERY_NODE, "pods")}

    def holds(self, pod: Pod) -> int:
        """How many such pods an empty node takes."""
        return min(self.amount(name) // need for name, need in pod.needs) if self.allows(pod.claim) else 0

    def allows(self, claim: NodeClaim) -> bool:
        return claim.tolerates(self.taints) and self.is_selected_by(claim)

    def is_selected_by(self, claim: NodeClaim) -> bool:
        return not claim.selects or claim.is_met(self._can_hold)

    def _can_hold(self, term: Term) -> bool:
        # Only nodes that exist have names, and only an estimator knows which.
        is_named = any(each.key == "kubernetes.io/hostname" for each in self.choices) or (
            "kubernetes.io/hostname" in self.labels
        )
        if not is_named and any(each.operator == "In" for each in term.fields):
            return False
        keys = {each.key for each in term.labels}
        return all(self._can_meet(key, [each for each in term.labels if each.key == key]) for key in keys)

    def _can_meet(self, key: str, wanted: Sequence[Requirement]) -> bool:
        if key in self.labels:
            return all(each.holds_for(self.labels[key]) for each in wanted)
        own = [each for each in self.choices if each.key == key]
        if not own and key not in _SET_BY_THE_NODE:
            return all(each.holds_for(None) for each in wanted)
        both = (*own, *wanted)
        return any(all(each.holds_for(value) for each in both) for value in _values_to_try(both))


class Pool(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    """Nodes of one shape. An estimator lists the nodes that exist apart from those that can be added.

    Entries of one name that can grow are alternatives, and share one ceiling.
    """

    name: str
    shape: Shape
    min_nodes: int = 0
    """Those that are known to exist."""
    max_nodes: int = 0
    price: float | None = None
    """Of one node."""
    resting: str = ""
    """Why it is given no work that needs a new node, for now."""

    @property
    def can_grow(self) -> bool:
        return self.max_nodes > self.min_nodes


def counted(pod: Pod, pools: Iterable[Pool]) -> Pod:
    """Without the device classes that none of these pools lists, since nothing is known of those."""
    if not any(resources.is_device_class(name) for name, _ in pod.needs):
        return pod
    listed = {name for each in pools for name in each.shape.node}
    return Pod(
        tuple(each for each in pod.needs if each[0] in listed or not resources.is_device_class(each[0])), pod.claim
    )


def _values_to_try(requirements: Sequence[Requirement]) -> list[str | None]:
    """If any value meets them all, one of these does."""
    values: list[str | None] = [None, _ANOTHER_VALUE]
    for each in requirements:
        values += each.values
        if each.operator in ("Gt", "Lt"):
            values.append(str(int(each.values[0]) + (1 if each.operator == "Gt" else -1)))
    return values
