"""Which nodes a claim allows.

A set of nodes is an integer with one bit per row, so a selector costs a few bitwise operations however many nodes
there are, and a label that only one node carries costs a few hundred bytes rather than a column.
"""

import functools
from collections.abc import Iterable, Mapping
from typing import TypeVar

from moorage.api.node_claims import NodeClaim, Term
from moorage.api.selectors import Requirement
from moorage.api.taints import Taint

_Key = TypeVar("_Key")


class NodeIndex:
    def __init__(self) -> None:
        self._all = 0
        self._rows: dict[str, int] = {}
        self._labelled: dict[str, dict[str, int]] = {}
        self._tainted: dict[Taint, int] = {}

    def add(self, row: int, name: str, labels: Mapping[str, str], taints: frozenset[Taint]) -> None:
        bit = 1 << row
        self._all |= bit
        self._rows[name] = row
        for key, value in labels.items():
            values = self._labelled.setdefault(key, {})
            values[value] = values.get(value, 0) | bit
        for taint in taints:
            self._tainted[taint] = self._tainted.get(taint, 0) | bit

    def remove(self, name: str, labels: Mapping[str, str], taints: frozenset[Taint]) -> None:
        """Undo `add`, given the same labels and taints."""
        bit = 1 << self._rows.pop(name)
        self._all ^= bit
        for key, value in labels.items():
            _clear(self._labelled[key], value, bit)
            if not self._labelled[key]:
                del self._labelled[key]
        for taint in taints:
            _clear(self._tainted, taint, bit)

    def allowed(self, claim: NodeClaim) -> int:
        nodes = self._all
        for key, value in claim.selector:
            nodes &= self._labelled.get(key, {}).get(value, 0)
        if claim.affinity is not None:
            in_some_term = 0
            for term in claim.affinity:
                in_some_term |= self._matching(term)
            nodes &= in_some_term
        for taint, tainted in self._tainted.items():
            if taint.repels(claim.tolerations):
                nodes &= ~tainted
        return nodes

    def _matching(self, term: Term) -> int:
        nodes = self._all if term.labels or term.fields else 0
        for requirement in term.labels:
            nodes &= self._matching_label(requirement)
        for requirement in term.fields:
            nodes &= self._matching_field(requirement)
        return nodes

    def _matching_label(self, requirement: Requirement) -> int:
        """A malformed requirement matches no node, and so voids its term, as in kube-scheduler."""
        if _is_malformed(requirement):
            return 0
        by_value = self._labelled.get(requirement.key, {})
        values: Iterable[str] = by_value
        if requirement.operator in ("In", "NotIn"):
            values = requirement.values
        elif requirement.operator in ("Gt", "Lt"):
            values = filter(requirement.holds_for, by_value)
        nodes = 0
        for value in values:
            nodes |= by_value.get(value, 0)
        return ~nodes if requirement.operator in ("NotIn", "DoesNotExist") else nodes

    def _matching_field(self, requirement: Requirement) -> int:
        if requirement.operator not in ("In", "NotIn") or len(requirement.values) != 1:
            return 0
        row = self._rows.get(requirement.values[0]) if requirement.key == "metadata.name" else None
        named = 0 if row is None else 1 << row
        return named if requirement.operator == "In" else ~named


@functools.lru_cache(maxsize=256)
def _is_malformed(requirement: Requirement) -> bool:
    """Remembered, since one question may go to every member."""
    return bool(requirement.fault(comparisons=True))


def _clear(sets: dict[_Key, int], key: _Key, bit: int) -> None:
    sets[key] ^= bit
    if not sets[key]:
        del sets[key]
