"""The room in the fleet's pools, free and obtainable, in the fleet's row order.

Free room is an upper bound, beside the summary's: without an estimator, nothing tells where most pods are. Obtainable
room is a lower bound, since a pod that is sent beyond a ceiling never starts.
"""

import copy
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from moorage.api import resources
from moorage.api.cluster import Cluster
from moorage.api.node_claims import NodeClaim
from moorage.api.resources import Pod
from moorage.api.taints import Toleration
from moorage.state import census, growth
from moorage.state.arrays import Floats, Ints, Mask
from moorage.state.census import Amounts, Census
from moorage.state.choosy import ChoosyPods
from moorage.state.growth import Growth
from moorage.state.ledger import Ledger
from moorage.state.nodes import NodeTable
from moorage.state.shapes import Shapes

MOST = 2**31 - 2
_SORTS_OF_USE = 8


class Offer(NamedTuple):
    """What growing could add."""

    pods: Ints
    price: Floats
    """Of one pod in the cluster's cheapest pool. It is infinite if that is not known."""


class _Columns(dict[str, Floats]):
    """By resource. One that was never written is all 0."""

    def __init__(self, *shape: int) -> None:
        self._shape = shape

    def __missing__(self, resource: str) -> Floats:
        column = self[resource] = np.zeros(self._shape)
        return column

    def clear_row(self, row: int) -> None:
        for column in self.values():
            column[row] = 0

    def copy(self) -> "_Columns":
        other = _Columns(*self._shape)
        other.update({name: column.copy() for name, column in self.items()})
        return other


class PoolRoom:
    def __init__(self, clusters: Sequence[Cluster], ledger: Ledger, choosy: ChoosyPods) -> None:
        self._clusters, self._ledger, self.choosy = clusters, ledger, choosy
        self.shapes, size = Shapes(clusters), len(clusters)
        self._least, self._likely, self._most, self._ceiling = np.zeros((4, len(self.shapes.rows)))
        self._census: dict[int, tuple[Cluster, Census]] = {}
        self._rest, self._use, self._used_pools = (
            _Columns(size),
            _Columns(size, _SORTS_OF_USE),
            np.zeros((size, _SORTS_OF_USE), np.int64),
        )
        self._choosy_cpu = np.zeros(size)
        self._new_nodes: NodeTable | None = None
        self._unsized = _Columns(size, 2)
        """What pods of unknown size wait for, in pools without devices and in those with."""
        self._stale: set[int] = set()
        """The rows whose new nodes have to be worked out again."""
        self.refresh((), self.shapes.is_known.nonzero()[0].tolist())

    def copy(self, clusters: Sequence[Cluster], ledger: Ledger, choosy: ChoosyPods) -> "PoolRoom":
        """For equal clusters, ledger and pods, which may then change."""
        if self._new_nodes:
            self._grown()
        other = copy.copy(self)
        shared = ("_clusters", "_ledger", "choosy", "shapes")
        vars(other).update(
            {name: each.copy() for name, each in vars(self).items() if name not in shared and each is not None}
        )
        other._clusters, other._ledger, other.choosy = clusters, ledger, choosy
        return other

    def refresh(self, rows: Iterable[int], with_other_pods: Iterable[int]) -> None:
        """For the clusters whose summary or assumptions have changed, and those whose choosy pods have."""
        for row in with_other_pods:
            if self._clusters[row].pools:
                self._count(row)
        for row in rows:
            if row in self._census:
                self._stale.add(row)
                if self._census[row][0] is not self._clusters[row]:
                    self._count(row)

    def census(self, row: int) -> Census:
        return self._census[row][1] if row in self._census else Census((), (), (), {}, {})

    def could_hold(self, pod: Pod) -> Mask:
        """The clusters that have a node, or could add one, that would take the pod if it were empty."""
        in_pools = self.shapes.by_cluster(self.shapes.fit(pod).per_node * self._ceiling)
        could: Mask = ~self.shapes.is_known | (in_pools + self._in_rest(pod) >= 1)
        return could

    def lacks_labels(self, pod: Pod) -> Mask:
        """The clusters in which an estimator sees no node, and no way to get one, that the pod's selectors match."""
        if not pod.claim.selects:
            return np.zeros(len(self._clusters), bool)
        lacking: Mask = self.shapes.is_complete & (self.shapes.by_cluster(self.shapes.selected_by(pod.claim)) == 0)
        return lacking

    def free(self, pod: Pod, used_cpu: Ints) -> Ints:
        """The most that existing nodes of the right pools can take; -1 for a cluster without pools."""
        shapes, fit, main = self.shapes, self.shapes.fit(pod), resources.main_resource(needs := dict(pod.needs))
        room = shapes.by_cluster(fit.per_node * self._most) + self._in_rest(pod)
        if main in needs and fit.is_narrowed.any():
            has = shapes.by_cluster(shapes.column(main) * self._most * (fit.per_node > 0)) + self._rest[main]
            if main in self._use:
                has -= np.einsum("ij,ij->i", self._use[main], (self._used_pools & ~fit.suited[:, None]) == 0)
            if main == "cpu":
                has -= np.maximum(used_cpu - self._choosy_cpu, 0) * fit.takes_plain
            room = np.where(fit.is_narrowed, np.minimum(room, np.floor(has / needs[main])), room)
        return np.where(shapes.is_known, np.clip(room, 0, MOST), -1).astype(np.int64)

    def obtainable(self, pod: Pod) -> Offer:
        shapes, per_node, needs = self.shapes, self.shapes.fit(pod).per_node, dict(pod.needs)
        counted = {name: need for name, need in needs.items() if not resources.is_device_class(name)}
        pods = self._grown().pods_that_fit(counted) * (per_node > 0)
        if len(counted) < len(needs):
            is_counted = shapes.column(resources.main_resource(needs.keys() - counted.keys())) < resources.UNCOUNTED
            pods = np.where(is_counted, self._grown().pods_that_fit(needs) * (per_node > 0), pods)
        # Nodes that were taken to be in a pool that the pod cannot use may really be in one that it can.
        sorts = 2 * shapes.rows + shapes.has_devices
        size = 2 * len(self._clusters)
        in_doubt = np.bincount(sorts, (self._likely > self._least) & (per_node == 0), size) > 0
        pods = np.maximum(pods - (self._most - self._likely) * per_node * in_doubt[sorts], 0)
        if shapes.groups is not None:
            order = np.lexsort((pods, shapes.groups))
            pods[order[:-1][np.diff(shapes.groups[order]) == 0]] = 0  # Of alternatives, only the best counts.
        by_sort = np.bincount(sorts, pods, size).reshape(-1, 2)
        displaced = [np.ceil(self._unsized[name] / need) for name, need in needs.items() if name in self._unsized]
        total = np.maximum(by_sort - np.max(displaced, axis=0), 0) if displaced else by_sort
        return Offer(np.minimum(total[:, 0] + total[:, 1], MOST).astype(np.int64), shapes.prices(pod, pods > 0))

    def growth(self, row: int) -> Growth:
        """A new one each time, for the caller to add pods to."""
        cluster = self._clusters[row]
        found, unsized = growth.after_backlog(cluster, self.census(row).likely, self._ledger.assumed(cluster.name))
        for has_devices, amounts in enumerate(self._by_sort(cluster, unsized)):
            if amount := amounts.get(main := resources.main_resource(amounts)):
                tolerations = (Toleration(operator="Exists"),) if has_devices else ()
                unit = 1 if has_devices else 100
                found.add(Pod(((main, unit),), NodeClaim(tolerations=tolerations)), -(-amount // unit))
        return found

    def _in_rest(self, pod: Pod) -> Floats:
        """Nodes that no pool describes may be of any sort."""
        needs = dict(pod.needs)
        main = resources.main_resource(name for name in needs if not resources.is_device_class(name))
        return np.floor(self._rest[main] / needs.get(main, 1))

    def _count(self, row: int) -> None:
        cluster, entries = self._clusters[row], slice(self.shapes.first[row], self.shapes.first[row + 1])
        found = census.take(cluster, self.choosy.on(cluster.name), self.shapes.masks.setdefault(row, {}))
        earlier, self._census[row] = self._census.get(row), (cluster, found)
        self._stale.add(row)
        if earlier and earlier[1] == found and earlier[0].pools == cluster.pools:
            return
        self._least[entries], self._likely[entries], self._most[entries] = found.least, found.likely, found.most
        self._ceiling[entries], self._choosy_cpu[row] = [each.max_nodes for each in cluster.pools], found.choosy_cpu
        self._rest.clear_row(row)
        for name, amount in found.rest.items():
            self._rest[name][row] = amount
        self._use.clear_row(row)
        # Pods that may use few pools say most.
        for at, mask in enumerate(sorted(filter(None, found.use), key=int.bit_count)[:_SORTS_OF_USE]):
            self._used_pools[row, at] = mask
            for name, amount in found.use[mask].items():
                if name == "cpu" or resources.is_device(name):
                    self._use[name][row, at] = amount

    def _grown(self) -> NodeTable:
        """With a row for each entry."""
        if self._new_nodes is None:
            self._new_nodes = NodeTable([()] * len(self.shapes.rows))
        for row in self._stale:
            cluster, nodes = self._clusters[row], self.census(row).likely
            found, unsized = growth.after_backlog(cluster, nodes, self._ledger.assumed(cluster.name))
            for entry, runs in enumerate(found.runs, self.shapes.first[row]):
                self._new_nodes.replace(entry, runs)
            self._unsized.clear_row(row)
            for has_devices, amounts in enumerate(self._by_sort(cluster, unsized)):
                for name, amount in amounts.items():
                    self._unsized[name][row, has_devices] = amount
        self._stale.clear()
        return self._new_nodes

    @staticmethod
    def _by_sort(cluster: Cluster, unsized: Amounts) -> tuple[Amounts, Amounts]:
        """What waits for nodes without devices, and for nodes with. Devices bring their share of a node's CPUs."""
        if not unsized:
            return {}, {}
        shapes = {each.shape.main: each.shape for each in cluster.pools if each.can_grow}
        if "cpu" not in shapes:
            return {}, unsized
        plain = {name: amount for name, amount in unsized.items() if name in ("cpu", "memory")}
        devices = {name: amount for name, amount in unsized.items() if resources.is_device(name)}
        for device in devices.keys() & shapes.keys():
            node = shapes[device].node
            plain = {name: n - devices[device] * node.get(name, 0) // node[device] for name, n in plain.items()}
        return {name: amount for name, amount in plain.items() if amount > 0}, devices
