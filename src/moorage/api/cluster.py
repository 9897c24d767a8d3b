"""A member cluster, reduced to what scheduling reads."""

import collections
import itertools
from collections.abc import Mapping
from typing import Any

import msgspec

from moorage.api import declared_pools, frozen, resources, wire
from moorage.api.declared_pools import Declared
from moorage.api.inventory import Inventory
from moorage.api.pools import PODS_PER_NODE, Pool
from moorage.api.taints import Taint
from moorage.schema import quantity

API_VERSION = "cluster.karmada.io/v1alpha1"
PATH = f"/apis/{API_VERSION}/clusters"


class ModelNodes(msgspec.Struct, frozen=True, gc=False):
    """The nodes of one grade of a cluster's resource model, each with at least `capacity` free."""

    count: int
    capacity: Mapping[str, int]


class ResourceSummary(msgspec.Struct, frozen=True, gc=False):
    allocatable: Mapping[str, quantity.Quantity] = {}
    allocated: Mapping[str, quantity.Quantity] = {}
    allocating: Mapping[str, quantity.Quantity] = {}
    nodes: int = 0
    counts_devices: bool = False
    """Whether it has every device class that the cluster serves. Karmada's own has none."""

    def __post_init__(self) -> None:
        frozen.freeze_mappings(self, "allocatable", "allocated", "allocating")

    def left(self, resource: str) -> int:
        """What is neither in use nor promised: millicores for `cpu`, whole units for the rest. May be negative."""
        total = self.allocatable.get(resource)
        if total is None:
            return resources.UNCOUNTED if self.is_uncounted(resource) else 0
        nanos = total.nanos
        for taken in (self.allocated, self.allocating):
            if resource in taken:
                nanos -= taken[resource].nanos
        return quantity.amount(resource, nanos)

    def total(self, resource: str) -> int:
        if resource not in self.allocatable:
            return self.left(resource)
        return quantity.amount(resource, self.allocatable[resource].nanos)

    def is_uncounted(self, resource: str) -> bool:
        if resource in self.allocatable:
            return resources.is_device_class(resource) and self.total(resource) >= resources.UNCOUNTED
        return not self.counts_devices and resources.is_device_class(resource)

    def used(self, resource: str) -> int:
        nanos = sum(taken[resource].nanos for taken in (self.allocated, self.allocating) if resource in taken)
        return quantity.amount(resource, nanos)


class Cluster(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """A member cluster."""

    name: str
    uid: str = ""
    generation: int = 0
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    terminating: bool = False
    provider: str = ""
    region: str = ""
    zones: tuple[str, ...] = ()
    taints: tuple[Taint, ...] = ()
    sync_mode: str = ""
    ready: bool = False
    down: bool = False
    """Its Ready condition is False or Unknown. One that has no such condition yet is neither ready nor down."""
    apis: frozenset[tuple[str, str]] = frozenset()
    """The (apiVersion, kind) pairs that the cluster serves."""
    summary: ResourceSummary = ResourceSummary()
    model_nodes: tuple[ModelNodes, ...] | None = None
    """In rising grade order; None when the cluster has no usable resource model."""
    modelled_resources: frozenset[str] = frozenset()
    second_grade: Mapping[str, int] = frozen.FrozenDict()
    """What a node needs to be above the lowest grade."""
    faults: tuple[str, ...] = ()
    """Fields that could not be read. Such a cluster keeps its workloads and gets no new ones."""
    pools: tuple[Pool, ...] = ()
    """From its estimator, or else from its annotation. Empty if only its totals are known."""
    inventory: Inventory | None = None

    def __post_init__(self) -> None:
        frozen.freeze_mappings(self, "labels", "annotations")

    @property
    def declared(self) -> Declared:
        return declared_pools.parse(self.annotations.get(declared_pools.ANNOTATION, ""))


def with_inventory(cluster: Cluster, found: Inventory) -> Cluster:
    """The cluster as decoded, with what its estimator sees. Its resource models go, since they round each node down."""
    summary = cluster.summary
    if found.devices is not None:
        total, used = ({name: quantity.Quantity(each[at]) for name, each in found.devices.items()} for at in (0, 1))
        allocatable, allocated = {**summary.allocatable, **total}, {**summary.allocated, **used}
        summary = msgspec.structs.replace(summary, allocatable=allocatable, allocated=allocated, counts_devices=True)
    return msgspec.structs.replace(cluster, summary=summary, model_nodes=None, pools=found.pools, inventory=found)


def decode(data: bytes | msgspec.Raw) -> Cluster:
    return wire.named_object(data, decode_strictly)


class _Range(wire.Wire, frozen=True):
    name: str = ""
    min: quantity.Quantity = quantity.Quantity(0)


class _Model(wire.Wire, frozen=True):
    grade: int = 0
    ranges: tuple[_Range, ...] = ()


class _GradeCount(wire.Wire, frozen=True):
    grade: int = 0
    count: wire.Int32 = 0


class _Summary(wire.Wire, frozen=True):
    allocatable: dict[str, quantity.Quantity] = {}
    allocated: dict[str, quantity.Quantity] = {}
    allocating: dict[str, quantity.Quantity] = {}
    allocatable_modelings: tuple[_GradeCount, ...] = ()


class _Kind(wire.Wire, frozen=True):
    kind: str = ""


class _Api(wire.Wire, frozen=True):
    group_version: str = ""
    resources: tuple[_Kind, ...] = ()


class _Condition(wire.Wire, frozen=True):
    type: str = ""
    status: str = ""


class _Spec(wire.Wire, frozen=True):
    provider: str = ""
    region: str = ""
    zones: tuple[str, ...] = ()
    taints: tuple[Taint, ...] = ()
    sync_mode: str = ""
    resource_models: msgspec.Raw = wire.ABSENT


class _Nodes(wire.Wire, frozen=True):
    total_num: Any = None


class _Status(wire.Wire, frozen=True):
    node_summary: _Nodes = _Nodes()
    api_enablements: msgspec.Raw = wire.ABSENT
    resource_summary: _Summary = _Summary()
    conditions: tuple[_Condition, ...] = ()


class _Cluster(wire.Wire, frozen=True):
    metadata: wire.Metadata = wire.Metadata()
    spec: _Spec = _Spec()
    status: _Status = _Status()


def _served_kinds(apis: tuple[_Api, ...] | None, _: bytes) -> frozenset[tuple[str, str]]:
    return frozenset((api.group_version, each.kind) for api in apis or () for each in api.resources)


def _capacity_by_grade(models: tuple[_Model, ...] | None, _: bytes) -> tuple[dict[int, dict[str, int]], frozenset[str]]:
    in_order = sorted(models or (), key=lambda model: model.grade)
    grades: dict[int, dict[str, int]] = {
        model.grade: frozen.FrozenDict(
            resources.amounts({each.name: each.min for each in model.ranges}), pods=PODS_PER_NODE
        )
        for model in in_order
    }
    return grades, frozenset(each.name for model in in_order for each in model.ranges)


_READY = _Condition("Ready", "True")
_decode_object = wire.decoder(_Cluster)
_decode_apis = wire.part_decoder(tuple[_Api, ...] | None, "status.apiEnablements", _served_kinds)
_decode_grades = wire.part_decoder(tuple[_Model, ...] | None, "spec.resourceModels", _capacity_by_grade)


def _model_nodes(grades: dict[int, dict[str, int]], counts: tuple[_GradeCount, ...]) -> tuple[ModelNodes, ...] | None:
    if not grades or not counts or any(each.count < 0 for each in counts):
        return None
    totals: dict[int, int] = collections.defaultdict(int)
    for each in counts:
        totals[each.grade] += each.count
    return tuple(ModelNodes(totals[grade], capacity) for grade, capacity in grades.items() if totals[grade])


def decode_strictly(data: bytes | msgspec.Raw) -> Cluster:
    stored = _decode_object(data)
    metadata, spec, summary = stored.metadata, stored.spec, stored.status.resource_summary
    grades, modelled = _decode_grades(spec.resource_models)
    nodes = stored.status.node_summary.total_num
    return Cluster(
        name=metadata.name,
        uid=metadata.uid,
        generation=metadata.generation,
        labels=wire.compact(metadata.labels),
        annotations=wire.compact(metadata.annotations),
        terminating=metadata.deletion_timestamp is not None,
        provider=spec.provider,
        region=spec.region,
        zones=spec.zones,
        taints=spec.taints,
        sync_mode=spec.sync_mode,
        ready=_READY in stored.status.conditions,
        down=any(each.type == _READY.type and each != _READY for each in stored.status.conditions),
        apis=_decode_apis(stored.status.api_enablements),
        summary=ResourceSummary(
            summary.allocatable, summary.allocated, summary.allocating, nodes if type(nodes) is int else 0
        ),
        model_nodes=_model_nodes(grades, summary.allocatable_modelings),
        modelled_resources=modelled,
        second_grade=next(itertools.islice(grades.values(), 1, None), frozen.FrozenDict()),
        pools=declared_pools.parse(metadata.annotations.get(declared_pools.ANNOTATION, "")).pools,
    )
