"""What a capacity question asks about, as hashable values that do not depend on the wire."""

from typing import NamedTuple

from moorage.api.selectors import Requirement
from moorage.api.taints import Toleration
from moorage.estimator.member.demand import SLOTS, Demand


class Term(NamedTuple):
    labels: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()


class Claim(NamedTuple):
    """Which nodes a pod may run on. No affinity (None) allows all; an affinity without terms allows none."""

    selector: tuple[tuple[str, str], ...] = ()
    affinity: tuple[Term, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()


class PodGroup(NamedTuple):
    """Some pods that are all alike."""

    demand: Demand = ((SLOTS, 1),)
    claim: Claim = Claim()
    priority_class: str = ""
    replicas: int = 1
    requested: frozenset[str] = frozenset()
    """The resources that the request names, even with an amount of zero."""


class Workload(NamedTuple):
    """One set of pods. A single replica is a set of one."""

    namespace: str
    groups: tuple[PodGroup, ...]
