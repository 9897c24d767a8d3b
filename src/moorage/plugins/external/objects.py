"""Clusters and bindings in their Kubernetes form, as expressions and extenders see them.

They are made from the fields that the scheduler keeps. Every field is present, empty if the object does not set it.
Users write against these names, so fields may be added but never changed.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import msgspec

import moorage

T = TypeVar("T")
Strings = Mapping[str, str]


class _Object(msgspec.Struct, frozen=True, rename="camel"):
    pass


class Metadata(_Object, frozen=True):
    name: str
    namespace: str
    uid: str
    labels: Strings
    annotations: Strings


class Taint(_Object, frozen=True):
    key: str
    value: str
    effect: str


class ClusterSpec(_Object, frozen=True):
    provider: str
    region: str
    zones: tuple[str, ...]
    taints: list[Taint]
    sync_mode: str


class Condition(_Object, frozen=True):
    type: str
    status: str


class ResourceSummary(_Object, frozen=True):
    allocatable: Strings
    allocated: Strings
    allocating: Strings


class ClusterStatus(_Object, frozen=True):
    conditions: list[Condition]
    resource_summary: ResourceSummary


class Cluster(_Object, frozen=True):
    api_version: str
    kind: str
    metadata: Metadata
    spec: ClusterSpec
    status: ClusterStatus


class Resource(_Object, frozen=True):
    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str


class Requirements(_Object, frozen=True):
    resource_request: Strings
    priority_class_name: str


class Component(_Object, frozen=True):
    name: str
    replicas: int
    replica_requirements: Requirements


class Target(_Object, frozen=True):
    name: str
    replicas: int


class Priority(_Object, frozen=True):
    priority: int


class BindingSpec(_Object, frozen=True):
    resource: Resource
    replicas: int
    replica_requirements: Requirements
    components: list[Component]
    placement: moorage.Placement
    clusters: list[Target]
    scheduler_name: str
    schedule_priority: Priority


class Binding(_Object, frozen=True):
    api_version: str
    kind: str
    metadata: Metadata
    spec: BindingSpec


class Labels(_Object, frozen=True):
    labels: Strings
    annotations: Strings


class Labelled(_Object, frozen=True):
    """A workload or a namespace."""

    metadata: Labels


LABELLED = ("workload", "namespaceObject")
"""Their names. `namespace` is a reserved word in CEL."""


def labelled(cycle: moorage.Cycle, names: Iterable[str]) -> dict[str, Labelled]:
    """Ends the decision if one is not known."""
    found = {name: cycle.workload if name == "workload" else cycle.namespace for name in names}
    return {name: Labelled(Labels(each.labels, each.annotations)) for name, each in found.items()}


def of_cluster(cluster: moorage.Cluster) -> Cluster:
    taints, summary = [Taint(each.key, each.value, each.effect) for each in cluster.taints], cluster.summary
    return Cluster(
        "cluster.karmada.io/v1alpha1",
        "Cluster",
        Metadata(cluster.name, "", cluster.uid, cluster.labels, cluster.annotations),
        ClusterSpec(cluster.provider, cluster.region, cluster.zones, taints, cluster.sync_mode),
        ClusterStatus(
            [Condition("Ready", str(cluster.ready))],
            ResourceSummary(_texts(summary.allocatable), _texts(summary.allocated), _texts(summary.allocating)),
        ),
    )


def of_binding(cycle: moorage.Cycle) -> Binding:
    binding, resource = cycle.binding, cycle.binding.resource
    return Binding(
        "work.karmada.io/v1alpha2",
        binding.key.kind,
        Metadata(binding.name, binding.namespace, binding.uid, binding.labels, binding.annotations),
        BindingSpec(
            Resource(resource.api_version, resource.kind, resource.namespace, resource.name, resource.uid),
            binding.replicas,
            _requirements(binding.requirements),
            [Component(each.name, each.replicas, _requirements(each.requirements)) for each in binding.components],
            cycle.placement,
            [Target(name, replicas) for name, replicas in binding.targets.items()],
            binding.scheduler_name,
            Priority(binding.priority),
        ),
    )


def converted(fleet: moorage.Fleet, clusters: list[moorage.Cluster], convert: Callable[[Cluster], T]) -> list[T]:
    """`convert` of each cluster's Kubernetes form, worked out again only for those that have changed."""
    known: dict[str, tuple[moorage.Cluster, T]] = fleet.cached(convert, dict)
    for cluster in clusters:
        if cluster.name not in known or known[cluster.name][0] is not cluster:
            known[cluster.name] = cluster, convert(of_cluster(cluster))
    return [known[cluster.name][1] for cluster in clusters]


def _requirements(needs: Any) -> Requirements:
    return Requirements(_texts(needs.requests), needs.priority_class_name) if needs else Requirements({}, "")


def _texts(quantities: Mapping[str, moorage.Quantity]) -> Strings:
    return {name: str(each) for name, each in quantities.items()}
