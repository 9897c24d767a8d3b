"""The queues as the configuration file writes them."""

import collections
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

import msgspec

from moorage import Args, Duration, Namespaces, Quantity, Queue

DEFAULT = "default"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")
_RESOURCE = re.compile(
    r"cpu|memory|pods|ephemeral-storage|hugepages-\w+|(?!requests\.|limits\.)[-a-z0-9.]+/[-\w.]+", re.ASCII
)


class QueueArgs(Args, frozen=True):
    name: str
    namespaces: tuple[str, ...] = ()
    guaranteed: dict[str, Quantity] = {}
    limit: dict[str, Quantity] = {}
    weight: Annotated[float, msgspec.Meta(gt=0, le=10**6)] = 1
    order: Literal["BestEffort", "Strict"] = "BestEffort"

    def __post_init__(self) -> None:
        Namespaces(self.namespaces)
        if faults := list(self._faults()):
            raise ValueError("\n".join(faults))

    def as_queue(self) -> Queue:
        return Queue(self.name, _amounts(self.guaranteed), _amounts(self.limit), self.weight, self.order == "Strict")

    def _faults(self) -> Iterator[str]:
        if not _NAME.fullmatch(self.name):
            yield f"name: {self.name!r} is not a name; it takes small letters, digits, - and . as in team-a"
        if not self.namespaces and self.name != DEFAULT:
            yield f"namespaces: is needed, but for the queue named {DEFAULT}"
        for key, quantities in (("guaranteed", self.guaranteed), ("limit", self.limit)):
            for name, each in quantities.items():
                if not _RESOURCE.fullmatch(name):
                    yield f"{key}: no pod requests {name!r}; write it as in cpu, memory or nvidia.com/gpu"
                elif each.nanos < 0:
                    yield f"{key}: {name} cannot be negative"
        for name, each in self.guaranteed.items():
            if name in self.limit and each.nanos > self.limit[name].nanos:
                yield f"guaranteed: {each} {name} is above the limit of {self.limit[name]}"


class TenantQueuesArgs(Args, frozen=True):
    queues: Annotated[tuple[QueueArgs, ...], msgspec.Meta(min_length=1)]
    gather_in: Annotated[int, msgspec.Meta(ge=0, le=100)] = 75
    """The percentage of a binding's clusters in which room may be gathered at once, rounded up."""
    hold_limit_after: Duration = msgspec.field(default_factory=lambda: Duration(30))
    """How long the first binding of a queue waits for the limit before those of its priority stop passing it."""

    def __post_init__(self) -> None:
        names = collections.Counter(each.name for each in self.queues)
        owners = collections.defaultdict(list)
        for each in self.queues:
            for namespace in dict.fromkeys(each.namespaces):
                owners[namespace].append(each.name)
        faults = [f"queues: {count} are named {name}" for name, count in names.items() if count > 1]
        faults += [f"queues: {name} is in both {of[0]} and {of[1]}" for name, of in owners.items() if len(of) > 1]
        if faults := faults + (["holdLimitAfter: cannot be negative"] if self.hold_limit_after < 0 else []):
            raise ValueError("\n".join(faults))


def _amounts(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return {name: each.milli if name == "cpu" else each.units for name, each in quantities.items()}
