"""Free capacity on every node: one column per resource, one row per node, each event rewriting a single row."""

import functools
import itertools
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from moorage.api.node_claims import NodeClaim
from moorage.api.taints import Taint
from moorage.estimator.member.demand import SLOTS, UNLIMITED, Demand, nanos_of
from moorage.estimator.member.eligibility import NodeIndex
from moorage.estimator.member.objects import Node
from moorage.schema.quantity import amount

Column = NDArray[np.int64]
Rows = NDArray[np.intp]

_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")
_LARGEST = 2**63 - 1
_REMEMBERED_CLAIMS = 256


@dataclass(slots=True)
class Listed:
    row: int
    labels: dict[str, str]
    taints: frozenset[Taint]
    zone: tuple[str, str]
    reported: Mapping[str, int] = field(default_factory=dict)
    """Its own allocatable."""
    capacity: Mapping[str, int] = field(default_factory=dict)
    served: Mapping[str, int] = field(default_factory=dict)
    """The free devices that ResourceSlices give it. Claims take those, and pods' requests do not."""


class NodeTable:
    def __init__(self) -> None:
        self.free: dict[str, Column] = {}
        self.version = 0
        """Moves with every change."""
        self.listing = 0
        """Moves when a node comes or goes, or its labels, taints or size change."""
        self.newest = 0.0
        """When the last node was created."""
        self._large_enough: dict[tuple[int, Demand], NDArray[np.bool_]] = {}
        self._devices: dict[str, Mapping[str, int]] = {}
        self._nodes: dict[str, Listed] = {}
        # Totals are exact integers, and kept by name: pods can be seen before their node, and outlive it.
        self._used: dict[str, dict[str, int]] = {}
        self._index = NodeIndex()
        self._height = 0
        self._spare_rows: list[int] = []
        self._order: Rows | None = None
        self._allowed: dict[NodeClaim, Rows] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def keys(self) -> list[str]:
        return list(self._nodes)

    @property
    def listed(self) -> Mapping[str, Listed]:
        return self._nodes

    def put(self, name: str, node: Node) -> None:
        reported = _amounts(tuple(node.status.allocatable.items()))
        taints = frozenset(taint for taint in node.spec.taints if taint.repels(()))
        if node.spec.unschedulable:
            taints |= {_CORDON}
        listed = self._nodes.get(name)
        if listed is None or (listed.labels, listed.taints) != (node.metadata.labels, taints):
            listed = self._list(name, node.metadata.labels, taints)
        if created := node.metadata.creation_timestamp:
            self.newest = max(self.newest, created.timestamp())
        listed.capacity = _amounts(tuple(node.status.capacity.items())) or reported
        if listed.reported != reported:
            self._blank(listed)
            listed.reported, self.listing = reported, self.listing + 1
            self._fill(name, listed)

    def put_devices(self, name: str, free: Mapping[str, int]) -> None:
        """A device plugin goes first, where a node has one for the same resource."""
        self._devices.pop(name, None)
        if free:
            self._devices[name] = free
        if listed := self._nodes.get(name):
            self._blank(listed)
            self._fill(name, listed)

    def remove(self, name: str) -> None:
        if listed := self._nodes.pop(name, None):
            self._index.remove(name, listed.labels, listed.taints)
            self._blank(listed)
            self._spare_rows.append(listed.row)
            self._order, self.listing = None, self.listing + 1
            self._allowed.clear()

    def charge(self, name: str, demand: Demand, pods: int) -> None:
        """Count pods as having arrived on a node or, if negative, as having left it."""
        used = self._used.setdefault(name, {})
        listed = self._nodes.get(name)
        for resource, size in demand:
            used[resource] = total = used.get(resource, 0) + pods * size
            if listed and resource in listed.reported and resource not in listed.served:
                self._write(listed, resource, listed.reported[resource] - total)
        if not used[SLOTS]:
            del self._used[name]

    def allowed(self, claim: NodeClaim) -> Rows:
        """The rows of the nodes that a claim allows, in the order in which pods are fitted to them."""
        rows = self._allowed.get(claim)
        if rows is None:
            if self._order is None:
                self._order = self._zones_in_turn()
            if len(self._allowed) >= _REMEMBERED_CLAIMS:
                del self._allowed[next(iter(self._allowed))]
            rows = self._allowed[claim] = self._order[self.mask(claim)[self._order]]
        return rows

    def large_enough(self, demand: Demand, rows: Rows) -> Rows:
        """Those of these nodes that could take such a pod if they were empty. Claimed devices are not looked at."""
        if (found := self._large_enough.get((self.listing, demand))) is None:
            if len(self._large_enough) >= _REMEMBERED_CLAIMS:
                self._large_enough.clear()
            found = self._large_enough[self.listing, demand] = np.zeros(self._height, bool)
            for each in self._nodes.values():
                found[each.row] = all(
                    each.reported.get(name, 0) >= size or name in each.served for name, size in demand
                )
        return rows[found[rows]]

    def mask(self, claim: NodeClaim) -> NDArray[np.bool_]:
        packed = self._index.allowed(claim).to_bytes(self._height // 8, "little")
        return np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little").view(np.bool_)

    def _list(self, name: str, labels: dict[str, str], taints: frozenset[Taint]) -> Listed:
        labels = {sys.intern(key): sys.intern(value) for key, value in labels.items()}
        zone = (_topology(labels, "region"), _topology(labels, "zone"))
        listed = self._nodes.get(name)
        if listed is None or listed.zone != zone:
            self._order = None
        if listed is None:
            listed = self._nodes[name] = Listed(self._take_row(), labels, taints, zone)
        else:
            self._index.remove(name, listed.labels, listed.taints)
            listed.labels, listed.taints, listed.zone = labels, taints, zone
        self._index.add(listed.row, name, labels, taints)
        self.version, self.listing = self.version + 1, self.listing + 1
        self._allowed.clear()
        return listed

    def _take_row(self) -> int:
        if not self._spare_rows:
            added = max(64, self._height // 32 * 8)
            self.free = {resource: np.pad(column, (0, added)) for resource, column in self.free.items()}
            self._spare_rows = list(reversed(range(self._height, self._height + added)))
            self._height += added
        return self._spare_rows.pop()

    def _fill(self, name: str, listed: Listed) -> None:
        used = self._used.get(name, {})
        listed.served = {each: n for each, n in self._devices.get(name, {}).items() if not listed.reported.get(each)}
        free = {each: amount - used.get(each, 0) for each, amount in listed.reported.items()} | dict(listed.served)
        for resource, left in free.items():
            if resource not in self.free:
                self.free[resource] = np.zeros(self._height, np.int64)
            self._write(listed, resource, left)

    def _write(self, listed: Listed, resource: str, free: int) -> None:
        self.version += 1
        # Capping the slots keeps any sum of pods over the nodes within 64 bits.
        self.free[resource][listed.row] = max(0, min(free, UNLIMITED if resource == SLOTS else _LARGEST))

    def _blank(self, listed: Listed) -> None:
        self.version += 1
        for resource in (*listed.reported, *listed.served):
            self.free[resource][listed.row] = 0

    def _zones_in_turn(self) -> Rows:
        """The order that Karmada's estimator has just after a start. Here it never depends on arrival."""
        zones: dict[tuple[str, str], list[int]] = {}
        for name in sorted(self._nodes):
            listed = self._nodes[name]
            zones.setdefault(listed.zone, []).append(listed.row)
        turns = itertools.chain.from_iterable(itertools.zip_longest(*zones.values()))
        return np.array([row for row in turns if row is not None], np.intp)


@functools.lru_cache(maxsize=1024)
def _amounts(texts: tuple[tuple[str, str], ...]) -> Mapping[str, int]:
    return {key: amount(key, nanos_of(text)) for key, text in texts}


def _topology(labels: dict[str, str], level: str) -> str:
    return labels.get(f"failure-domain.beta.kubernetes.io/{level}", labels.get(f"topology.kubernetes.io/{level}", ""))
