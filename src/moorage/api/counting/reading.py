"""What an interpreter makes of an object, and the means to read one so that each fault names its field."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from moorage.schema import decoding, quantity
from moorage.schema.documents import FieldPath
from moorage.schema.faults import Fault
from moorage.schema.quantity import Quantity
from moorage.schema.trees import Object


class Reading(NamedTuple):
    """In the form of a binding's spec."""

    replicas: int = 0
    requirements: Object | None = None
    components: Sequence[Object] = ()
    states_replicas: bool = True
    """False for a workload that leaves its count to an autoscaler."""
    omissions: Sequence[Fault] = ()
    """What the object asks for, and neither Karmada nor we count."""

    def as_spec(self) -> Object:
        return {
            "replicas": self.replicas or None,
            "replicaRequirements": self.requirements,
            "components": list(self.components) or None,
        }


class Unreadable(Exception):
    def __init__(self, *faults: Fault) -> None:
        super().__init__(*faults)
        self.faults = faults


class Amount:
    """A quantity that is not negative, for `decoding.fields`."""

    @classmethod
    def from_written(cls, value: object) -> "Amount":
        if quantity.decode_hook(Quantity, value).nanos < 0:
            raise ValueError("must not be negative")
        return cls()


AMOUNTS = dict[str, Amount | None]


@dataclass(frozen=True, slots=True)
class Field:
    """A place in an object, which is false if nothing is there. Each way to read it raises Unreadable."""

    value: Any
    path: FieldPath = ()

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Field":
        mapping = self.value if isinstance(self.value, dict) else self.checked(dict | None) or {}
        return Field(mapping.get(key), (*self.path, key))

    def __iter__(self) -> Iterator["Field"]:
        return (Field(item, (*self.path, at)) for at, item in enumerate(self.checked(list | None) or ()))

    def entries(self) -> list[tuple[str, "Field"]]:
        return [(key, self[key]) for key in self.checked(dict | None) or ()]

    def checked(self, shape: Any) -> Any:
        found, unknown = decoding.check(self.value, shape)
        if faults := [*found, *(Fault(path, "unknown field") for path in unknown)]:
            raise Unreadable(*(Fault((*self.path, *path), message) for path, message in faults))
        return self.value

    def text(self, default: str = "") -> str:
        return self.checked(str | None) or default

    def number(self, default: float) -> float:
        """Operators keep some numbers as text."""
        if self.value in (None, ""):
            return default
        try:
            number = float(self.checked(int | float | str))
        except (ValueError, OverflowError):
            number = math.nan
        if not 0 <= number < 2**31:
            raise Unreadable(self.fault("must not be negative" if number < 0 else "must be a number below 2^31"))
        return number

    def count(self, default: int) -> int:
        if (number := self.number(default)) % 1:
            raise Unreadable(self.fault("must be a whole number"))
        return int(number)

    def quantity(self) -> Quantity | None:
        return None if self.checked(Amount | None) is None else Quantity(self.value)

    def fault(self, message: str) -> Fault:
        return Fault(self.path, message)


def component(name: str, replicas: int, requirements: Object | None) -> Object:
    return {"name": name, "replicas": replicas} | present({"replicaRequirements": requirements})


def present(parts: Object) -> Object:
    return {key: value for key, value in parts.items() if value}
