"""A minimum and a maximum of replicas per cluster, by rules that match workloads and clusters."""

import fnmatch
import re
from typing import Annotated

import msgspec
import numpy as np

from moorage import Affinity, Args, Binding, Bounds, Cycle, Handle, LabelSelector, Plugin, placing

_MOST = 2**31 - 1
_NAME = re.compile(r"[-a-z0-9.:*?]+")
_KIND = re.compile(r"[A-Z][A-Za-z0-9]*")

Count = Annotated[int, msgspec.Meta(ge=0, le=_MOST)]


# The API's own selector types pass over unknown fields. Here a misspelt one would widen a rule to everything.
class Expression(Args, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Labels(Args, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Expression, ...] = ()


class Fields(Args, frozen=True):
    match_expressions: tuple[Expression, ...] = ()

    def __post_init__(self) -> None:
        for each in self.match_expressions:
            if each.key not in ("provider", "region", "zone"):
                raise ValueError(f"matchExpressions: the key is provider, region or zone, not {each.key!r}")
            if each.operator not in ("In", "NotIn") or not each.values:
                raise ValueError(f"matchExpressions: {each.key} needs the operator In or NotIn, and values")


class Clusters(Args, frozen=True):
    """As a policy's `clusterAffinity`."""

    cluster_names: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    label_selector: Labels | None = None
    field_selector: Fields | None = None

    def __post_init__(self) -> None:
        if fault := self.as_affinity().fault:
            raise ValueError(fault)

    def as_affinity(self) -> Affinity:
        return msgspec.convert(msgspec.to_builtins(self), Affinity)


class Workloads(Args, frozen=True):
    """Every part that is given must hold. `*` and `?` are wildcards in namespaces and names."""

    namespaces: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    binding_selector: Labels = Labels()
    """For the labels of the binding, which does not carry the workload's."""

    def __post_init__(self) -> None:
        # An entry that no object can match would turn its rule off without a word.
        faults = [
            f"{key}: {entry!r} can match nothing; write it as in {example}"
            for key, entries, form, example in (
                ("namespaces", self.namespaces, _NAME, "shop or team-*"),
                ("kinds", self.kinds, _KIND, "Deployment"),
                ("names", self.names, _NAME, "web or web-*"),
            )
            for entry in entries
            if not form.fullmatch(entry)
        ]
        if fault := self.as_selector().fault():
            faults.append(f"bindingSelector is invalid: {fault}")
        if faults:
            raise ValueError("\n".join(faults))

    def as_selector(self) -> LabelSelector:
        return msgspec.convert(msgspec.to_builtins(self.binding_selector), LabelSelector)


class Rule(Args, frozen=True):
    """Limits for each matching cluster's share of each matching workload."""

    workloads: Workloads = Workloads()
    clusters: Clusters = Clusters()
    min_replicas: Count | None = None
    max_replicas: Count | None = None

    def __post_init__(self) -> None:
        if self.min_replicas is None and self.max_replicas is None:
            raise ValueError("give minReplicas, maxReplicas or both")
        if self.max_replicas is not None and (self.min_replicas or 0) > self.max_replicas:
            raise ValueError(f"minReplicas {self.min_replicas} is above maxReplicas {self.max_replicas}")


class ReplicaLimitsArgs(Args, frozen=True):
    rules: Annotated[tuple[Rule, ...], msgspec.Meta(min_length=1)]
    """Where several match, the highest minimum and the lowest maximum hold."""


class ReplicaLimits(Plugin):
    """Keeps each cluster's share of a workload between a minimum and a maximum."""

    def __init__(self, args: ReplicaLimitsArgs, handle: Handle) -> None:
        self._name = handle.name
        self._rules = [(rule, rule.workloads.as_selector(), rule.clusters.as_affinity()) for rule in args.rules]

    def filter_fleet(self, cycle: Cycle) -> Bounds | None:
        if not (cycle.binding.is_counted and cycle.binding.replicas):
            return None
        least, most = np.zeros(len(cycle.fleet), np.int64), np.full(len(cycle.fleet), _MOST)
        applies = False
        for number, (rule, selector, affinity) in enumerate(self._rules):
            if not _is_about(rule.workloads, selector, cycle.binding):
                continue
            clusters = cycle.fleet.matching(affinity) & cycle.feasible
            if not clusters.any():
                continue
            applies = True
            np.maximum(least, rule.min_replicas or 0, out=least, where=clusters)
            np.minimum(most, _MOST if rule.max_replicas is None else rule.max_replicas, out=most, where=clusters)
            if cycle.tracing:
                names = placing.some([cluster.name for cluster in cycle.fleet.at(clusters)])
                cycle.note(f"{self._name}: rules[{number}] allows {_range(rule)} replica(s) in each of {names}")
        return Bounds("cluster(s) could not meet their replica limits", least=least, most=most) if applies else None


def _is_about(workloads: Workloads, selector: LabelSelector, binding: Binding) -> bool:
    resource = binding.resource
    parts = (
        (workloads.namespaces, binding.namespace),
        (workloads.kinds, resource.kind),
        (workloads.names, resource.name),
    )
    return all(_is_listed(value, listed) for listed, value in parts if listed) and selector.matches(binding.labels)


def _is_listed(value: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch.fnmatchcase(value, each) for each in patterns)


def _range(rule: Rule) -> str:
    if rule.max_replicas is None:
        return f"at least {rule.min_replicas}"
    return f"{rule.min_replicas} to {rule.max_replicas}" if rule.min_replicas else f"at most {rule.max_replicas}"
