"""The queues as the configuration file writes them."""

import collections
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

import msgspec

from moorage import Args, Duration, Flavor, Kinds, LabelSelector, Namespaces, Quantity
from moorage.plugins.queues import tree

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")
_FLAVOR = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_RESOURCE = re.compile(
    r"cpu|memory|pods|ephemeral-storage|hugepages-\w+|(?!requests\.|limits\.)[-a-z0-9.]+/[-\w.]+", re.ASCII
)


class FlavorArgs(Args, frozen=True):
    name: str
    resource: str = ""
    device_class: str = ""
    """In place of a resource."""
    node_labels: dict[str, str] = {}
    cluster_labels: dict[str, str] = {}

    def __post_init__(self) -> None:
        if not _FLAVOR.fullmatch(self.name) or _RESOURCE.fullmatch(self.name):
            raise ValueError(f"name: {self.name!r} cannot name a flavor; take one such as h100, that no resource has")
        if bool(self.resource) == bool(self.device_class):
            raise ValueError("resource: give this or deviceClass, and not both")
        if not _RESOURCE.fullmatch(self.counted) or self.resource == "pods":
            field = "resource" if self.resource else "deviceClass"
            raise ValueError(f"{field}: no pod requests {self.resource or self.device_class!r}")
        for field, labels in (("nodeLabels", self.node_labels), ("clusterLabels", self.cluster_labels)):
            if fault := LabelSelector(labels).fault():
                raise ValueError(f"{field}: {fault}")

    @property
    def counted(self) -> str:
        return self.resource or f"deviceclass.resource.kubernetes.io/{self.device_class}"

    def as_flavor(self) -> Flavor:
        """Wherever its amounts are shown, its name has to tell their unit."""
        unit = "" if "/" in self.counted else " (millicores)" if self.counted == "cpu" else " (bytes)"
        return Flavor(self.name + unit, self.counted, self.node_labels, self.cluster_labels)


class QueueArgs(Args, frozen=True):
    name: str
    parent: str = ""
    namespaces: tuple[str, ...] = ()
    guaranteed: dict[str, Quantity] = {}
    limit: dict[str, Quantity] = {}
    lending_limit: dict[str, Quantity] = {}
    weight: Annotated[float, msgspec.Meta(gt=0, le=10**6)] = 1
    order: Literal["BestEffort", "Strict"] = "BestEffort"

    def __post_init__(self) -> None:
        Namespaces(self.namespaces)
        if faults := list(self._faults()):
            raise ValueError("\n".join(faults))

    @property
    def quantities(self) -> dict[str, Mapping[str, Quantity]]:
        return {"guaranteed": self.guaranteed, "limit": self.limit, "lendingLimit": self.lending_limit}

    def _faults(self) -> Iterator[str]:
        if not _NAME.fullmatch(self.name):
            yield f"name: {self.name!r} is not a name; it takes small letters, digits, - and . as in team-a"
        for key, quantities in self.quantities.items():
            for name, each in quantities.items():
                if each.nanos < 0:
                    yield f"{key}: {name} cannot be negative"
        for name, each in self.guaranteed.items():
            if name in self.limit and each.nanos > self.limit[name].nanos:
                yield f"guaranteed: {each} {name} is above the limit of {self.limit[name]}"


class TenantQueuesArgs(Args, frozen=True):
    queues: Annotated[tuple[QueueArgs, ...], msgspec.Meta(min_length=1)]
    flavors: tuple[FlavorArgs, ...] = ()
    reclaim: Literal["Guarantees", "FairShare"] = "Guarantees"
    """How much a queue may take back by preemption."""
    usage_half_life: Duration | None = None
    """With this, those who have lately used least borrow first."""
    gather_in: Annotated[int, msgspec.Meta(ge=0, le=100)] = 75
    """The percentage of a binding's clusters in which room may be gathered at once, rounded up."""
    hold_limit_after: Duration = msgspec.field(default_factory=lambda: Duration(30))
    """How long the first binding of a queue waits for the limit before those of its priority stop passing it."""
    admit_uncounted: tuple[str, ...] = ()
    """Kinds, such as CronJob, that a queue with a limit admits although their pods cannot be counted."""

    def __post_init__(self) -> None:
        names = collections.Counter(each.name for each in self.queues)
        owners = collections.defaultdict(list)
        for each in self.queues:
            for namespace in dict.fromkeys(each.namespaces):
                owners[namespace].append(each.name)
        faults = [f"queues: {count} are named {name}" for name, count in names.items() if count > 1]
        faults += [f"queues: {name} is in both {of[0]} and {of[1]}" for name, of in owners.items() if len(of) > 1]
        flavors = collections.Counter(each.name for each in self.flavors)
        faults += [f"flavors: {count} are named {name}" for name, count in flavors.items() if count > 1]
        faults += [
            f"queues.{at}.{key}: no pod requests {name!r}; write it as in cpu, memory or nvidia.com/gpu, "
            "or name it in flavors"
            for at, each in enumerate(self.queues)
            for key, quantities in each.quantities.items()
            for name in quantities
            if not (_RESOURCE.fullmatch(name) or name in flavors)
        ]
        faults += [f"admitUncounted: {fault}" for fault in map(Kinds.fault, self.admit_uncounted) if fault]
        faults += ["holdLimitAfter: cannot be negative"] if self.hold_limit_after < 0 else []
        if self.usage_half_life is not None and self.usage_half_life <= 0:
            faults.append("usageHalfLife: must be more than 0; leave it out to ignore past use")
        if faults := faults or list(tree.faults(self.queues)):
            raise ValueError("\n".join(faults))
