"""What a capacity question asks about, as hashable values that do not depend on the wire."""

from typing import NamedTuple

from moorage.api.node_claims import ANY_NODE, NodeClaim
from moorage.api.resources import Keeps, Pod
from moorage.estimator.member.demand import SLOTS, Demand


class PodGroup(NamedTuple):
    """Some pods that are all alike."""

    demand: Demand = ((SLOTS, 1),)
    claim: NodeClaim = ANY_NODE
    priority_class: str = ""
    replicas: int = 1
    requested: frozenset[str] = frozenset()
    """The resources that the request names, even with an amount of zero."""

    @classmethod
    def of(cls, pod: Pod, replicas: int) -> "PodGroup":
        return cls(tuple(sorted(pod.needs)), pod.claim, "", replicas, frozenset(dict(pod.needs)))


class Workload(NamedTuple):
    """One set of pods. A single replica is a set of one."""

    namespace: str
    groups: tuple[PodGroup, ...]
    keeps: int = Keeps.NOTHING
    """Of an assumed one."""
