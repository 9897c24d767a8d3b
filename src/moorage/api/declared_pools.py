"""The Cluster's annotation `moorage/node-pools`."""

import collections
import functools
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple

import msgspec

from moorage.api import pools, resources, selectors
from moorage.api.pools import Pool, Shape
from moorage.api.taints import Taint
from moorage.schema import decoding, documents
from moorage.schema.faults import Fault
from moorage.schema.quantity import Quantity

ANNOTATION = "moorage/node-pools"
INVALID = "InvalidNodePools"
_FIELD = ("metadata", "annotations", ANNOTATION)
_LONGEST, _MOST_FAULTS = 65536, 5
_Nodes = Annotated[int, msgspec.Meta(ge=0, le=100_000)]


class Declared(NamedTuple):
    pools: tuple[Pool, ...] = ()
    fault: str = ""
    """It names the field. One fault voids the whole list, since a part would misdescribe the cluster."""


class _Taint(decoding.Section, frozen=True):
    key: Annotated[str, msgspec.Meta(min_length=1)]
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str = ""


class _Pool(decoding.Section, frozen=True):
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=253)]
    node: dict[str, Quantity]
    max_nodes: _Nodes
    min_nodes: _Nodes = 0
    labels: dict[str, str] = {}
    taints: tuple[_Taint, ...] = ()
    price: Annotated[float, msgspec.Meta(ge=0)] | None = None

    def __post_init__(self) -> None:
        if faults := list(self._faults()):
            raise ValueError("\n".join(faults))

    def _faults(self) -> Iterator[str]:
        if not self.name.isprintable():
            yield "name: has a character that cannot be printed"
        if self.min_nodes > self.max_nodes:
            yield f"minNodes: is above maxNodes, {self.max_nodes}"
        for name, each in self.node.items():
            if name != "pods" and not (resources.is_node_resource(name) and selectors.is_qualified_name(name)):
                yield f"node: no node has {name!r}; write it as in cpu, memory or nvidia.com/gpu"
            elif each.nanos < 0 or each.units > pools.UNBOUNDED // (1000 if name == "cpu" else 1):
                yield f"node: {each} is no amount of {name} for a node"
        if resources.main_resource(amounts := resources.amounts(self.node)) not in amounts:
            yield "node: needs cpu, or a device such as nvidia.com/gpu"
        for key, value in self.labels.items():
            if not (selectors.is_qualified_name(key) and selectors.is_label_value(value)):
                yield f"labels: {key!r}: {value!r} is no valid label"

    def as_pool(self) -> Pool:
        taints = tuple(Taint(each.key, each.value, each.effect) for each in self.taints)
        shape = Shape(resources.amounts(self.node), self.labels, taints)
        return Pool(self.name, shape, self.min_nodes, self.max_nodes, self.price)


class _Annotation(decoding.Section, frozen=True):
    pools: Annotated[tuple[_Pool, ...], msgspec.Meta(max_length=pools.MOST_POOLS)]


@functools.lru_cache(maxsize=8192)
def parse(text: str) -> Declared:
    if len(text) > _LONGEST:
        return _faulty([Fault((), f"is longer than {_LONGEST} characters")])
    found, unreadable = documents.read_documents(text.encode(errors="replace"), any_yaml=True)
    if unreadable or len(found) > 1:
        return _faulty(
            [Fault((), f"is neither JSON nor YAML: {each}") for each in unreadable] or [Fault((), "has ---")]
        )
    if not found:
        return Declared()
    decoded = decoding.decode({"pools": found[0].value}, _Annotation)
    if decoded.faults or decoded.value is None:
        return _faulty([Fault(each.path[1:], each.text) for each in decoded.faults])
    names = collections.Counter(each.name for each in decoded.value.pools)
    twice = [Fault((), f"has {count} pools with the name {name!r}") for name, count in names.items() if count > 1]
    return _faulty(twice) if twice else Declared(tuple(each.as_pool() for each in decoded.value.pools))


def _faulty(faults: list[Fault]) -> Declared:
    return Declared((), "; ".join(str(Fault((*_FIELD, *each.path), each.text)) for each in faults[:_MOST_FAULTS]))
