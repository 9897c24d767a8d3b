"""Kubernetes label selectors."""

import re
from collections.abc import Mapping

import msgspec

from moorage.api import frozen, wire

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_INTEGER = re.compile(r"[+-]?[0-9]{1,63}")
_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def is_qualified_name(text: str) -> bool:
    """Whether `text` is a valid label key or resource name: `name` or `some.domain/name`."""
    domain, slash, name = text.rpartition("/")
    if slash and not (len(domain) <= 253 and all(map(_DNS_LABEL.fullmatch, domain.split(".")))):
        return False
    return bool(_NAME.fullmatch(name))


def is_namespace(text: str) -> bool:
    return len(text) <= 63 and bool(_DNS_LABEL.fullmatch(text))


def is_label_value(text: str) -> bool:
    return not text or bool(_NAME.fullmatch(text))


class Requirement(wire.Wire, frozen=True):
    """One entry of `matchExpressions`."""

    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()

    def holds_for(self, value: str | None) -> bool:
        """Whether a valid requirement accepts this value of its key; None stands for a missing key."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        number = _integer(value)
        if number is None:
            return False
        return number > int(self.values[0]) if self.operator == "Gt" else number < int(self.values[0])

    def fault(self, *, comparisons: bool = False) -> str | None:
        """Why Kubernetes would refuse this requirement. `Gt` and `Lt` are valid only with `comparisons`."""
        if not is_qualified_name(self.key):
            return f"{self.key!r} is not a valid key"
        if comparisons and self.operator in ("Gt", "Lt"):
            if len(self.values) != 1 or _integer(self.values[0]) is None:
                return f"{self.operator} needs exactly one integer"
        elif self.operator not in _SET_OPERATORS:
            return f"{self.operator!r} is not an operator"
        elif bool(self.values) != (self.operator in ("In", "NotIn")):
            return f"{self.operator} takes no values" if self.values else f"{self.operator} needs values"
        return next((f"{value!r} is not a valid value" for value in self.values if not is_label_value(value)), None)

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return f"{self.key} {self.operator}" + (f" ({', '.join(self.values)})" if self.values else "")


class LabelSelector(msgspec.Struct, frozen=True, rename="camel"):
    """`matchLabels` and `matchExpressions`, all of which must hold. An empty selector matches everything."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def __post_init__(self) -> None:
        frozen.freeze_mappings(self, "match_labels")

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        exact = (Requirement(key, "In", (value,)) for key, value in self.match_labels.items())
        return (*exact, *self.match_expressions)

    def fault(self) -> str | None:
        """Why Kubernetes would refuse this selector."""
        return next(filter(None, (requirement.fault() for requirement in self.requirements)), None)

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Whether the labels satisfy the selector. An invalid selector matches nothing."""
        return not self.fault() and all(each.holds_for(labels.get(each.key)) for each in self.requirements)


def _integer(text: str | None) -> int | None:
    if text is None or not _INTEGER.fullmatch(text):
        return None
    return int(text) if -(2**63) <= int(text) < 2**63 else None
