"""Which nodes a pod may run on, as values that can be hashed."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from moorage.api import wire
from moorage.api.selectors import Requirement
from moorage.api.taints import Taint, Toleration


class Term(NamedTuple):
    labels: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()


class NodeClaim(NamedTuple):
    """No affinity (None) allows all nodes; an affinity without terms allows none."""

    selector: tuple[tuple[str, str], ...] = ()
    affinity: tuple[Term, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()

    @property
    def selects(self) -> bool:
        return bool(self.selector) or self.affinity is not None

    def tolerates(self, taints: Iterable[Taint]) -> bool:
        return not any(each.repels(self.tolerations) for each in taints)

    def is_met(self, can_hold: Callable[[Term], bool]) -> bool:
        """`can_hold` says whether one node can meet all of a term."""
        exact = tuple(Requirement(key, "In", (value,)) for key, value in self.selector)
        if self.affinity is None:
            return can_hold(Term(exact))
        # As in kube-scheduler, a term that is empty or malformed matches no node.
        terms = (
            each for each in self.affinity if any(each) and not any(r.fault(comparisons=True) for r in each.labels)
        )
        return any(can_hold(Term((*exact, *each.labels), each.fields)) for each in terms)


ANY_NODE = NodeClaim()


class _Term(wire.Wire, frozen=True):
    match_expressions: tuple[Requirement, ...] | None = None
    match_fields: tuple[Requirement, ...] | None = None


class _Affinity(wire.Wire, frozen=True):
    node_selector_terms: tuple[_Term, ...] | None = None


class _Stored(wire.Wire, frozen=True):
    node_selector: dict[str, str] | None = None
    hard_node_affinity: _Affinity | None = None
    tolerations: tuple[Toleration, ...] | None = None


def parse(stored: Mapping[str, Any] | None) -> NodeClaim:
    """A binding's `nodeClaim`. No member would take the pod of a malformed one, so it is not judged here."""
    try:
        given = msgspec.convert(stored or {}, _Stored)
    except msgspec.ValidationError:
        return ANY_NODE
    terms = None if given.hard_node_affinity is None else given.hard_node_affinity.node_selector_terms or ()
    return NodeClaim(
        tuple(sorted((given.node_selector or {}).items())),
        None if terms is None else tuple(Term(it.match_expressions or (), it.match_fields or ()) for it in terms),
        given.tolerations or (),
    )
