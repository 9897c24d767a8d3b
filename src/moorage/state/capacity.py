"""How much each cluster can take, by its own status: array arithmetic in exact integers."""

import functools
from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np

from moorage.api import versions
from moorage.api.cluster import Cluster, ModelNodes
from moorage.api.resources import Component, ReplicaRequirements, demand
from moorage.schema import quantity
from moorage.state import arrays, exact, nodes, packing, pausing
from moorage.state.account import Account
from moorage.state.arrays import Ints, Mask
from moorage.state.ledger import Ledger


class Limit(msgspec.Struct, frozen=True):
    """What bounds an estimate for one cluster."""

    resource: str
    detail: str


class Capacity:
    """Free capacity in the fleet's row order. Columns are built when first read and then kept up to date."""

    def __init__(self, clusters: Sequence[Cluster], ledger: Ledger, karmada: versions.Version) -> None:
        self._clusters, self.ledger, self.karmada = clusters, ledger, karmada
        self._in_models: dict[str, Mask] = {}
        self._left: dict[str, Ints] = {}
        self._totals: dict[str, Ints] = {}
        self._nodes: nodes.NodeTable | None = None
        self._exact: Capacity | None = None
        self._is_exact = False

    def copy(self, clusters: Sequence[Cluster], ledger: Ledger) -> "Capacity":
        """For equal clusters and an equal ledger, which may then change."""
        other = Capacity(clusters, ledger, self.karmada)
        other._left = {resource: column.copy() for resource, column in self._left.items()}
        other._totals = {resource: column.copy() for resource, column in self._totals.items()}
        other._nodes = self._nodes and self._nodes.copy()
        other._modelled = self._modelled.copy()
        other._exact, other._is_exact = self._exact and self._exact.copy(clusters, ledger), self._is_exact
        return other

    @property
    def exact(self) -> "Capacity":
        """The same, but the summaries fill in what the resource models leave out."""
        if self._is_exact:
            return self
        if self._exact is None:
            self._exact = Capacity(self._clusters, self.ledger, self.karmada)
            self._exact._is_exact = True
        return self._exact

    def left(self, resource: str) -> Ints:
        """What each cluster has free, less assumptions: millicores for `cpu`, whole units for the rest."""
        return arrays.read_only(self._column(resource).view())

    def used(self, resource: str) -> Ints:
        """With assumptions, and no more than each cluster has."""
        return self._total(resource) - self._column(resource)

    def replicas(self, requirements: ReplicaRequirements | None, *, models: bool) -> Ints:
        """How many more replicas each cluster can take. With `models`, resource models count where usable."""
        pods = self._column("pods")
        if requirements is None:
            return pods.copy()
        amounts = requirements.amounts
        usable = self._usable_models(amounts) if models else None
        if usable is None or not (modelled := np.count_nonzero(usable)):
            return self._by_summary(pods.copy(), amounts)
        by_model = np.minimum(pods, self._node_table().pods_that_fit(self._node_needs(amounts)))
        if self._is_exact:
            return self._by_summary(by_model if modelled == len(pods) else np.where(usable, by_model, pods), amounts)
        return by_model if modelled == len(pods) else np.where(usable, by_model, self._by_summary(pods, amounts))

    def sets(self, components: Sequence[Component], among: Mask, *, models: bool) -> Ints:
        """How many more whole sets of the components each cluster in `among` can take."""
        fit = self._by_summary(self._column("pods").copy(), demand(components))
        if models and any(component.replicas > 0 for component in components):
            sizes = {id(each): msgspec.json.encode((each.replicas, each.amounts)) for each in components}
            for row in np.flatnonzero(among & self._modelled & (fit > 0)).tolist():
                (runs, ordered), at_most = self._to_pack(self._clusters[row], components), int(fit[row])
                # Clusters that are alike are packed once.
                alike = msgspec.json.encode((runs, at_most)), *map(sizes.__getitem__, map(id, ordered))
                fit[row] = pausing.once(alike, functools.partial(packing.count_sets, runs, ordered, at_most))
        return fit

    def _roomiest(self, rows: Ints, free: Ints, needs: Mapping[str, int]) -> Ints:
        left, size = np.ones(len(rows)), np.full(len(rows), np.inf)
        for name, need in {"pods": 1, **needs}.items():
            if not size.any():
                break  # Each new column costs a pass over the fleet.
            left = np.minimum(left, self._column(name)[rows] / float(need))
            size = np.minimum(size, self._total(name)[rows] / float(need))
        ranked, has_all = np.lexsort((-size * (free == 0), -left, -free)), (size > 0) | (free > 0)
        return rows[ranked[has_all[ranked]] if has_all.any() else ranked]

    def replica_limit(self, cluster: Cluster, requirements: ReplicaRequirements | None, *, models: bool) -> Limit:
        """What bounds `replicas` for one cluster."""
        free = self.ledger.account(cluster)
        amounts = requirements.amounts if requirements else {}
        is_covered = self.karmada >= versions.REPLICAS_PACKED or amounts.keys() <= cluster.modelled_resources
        by_summary = {"pods": 1, **amounts}
        if models and requirements and (runs := self._runs(free)) is not None and is_covered:
            needs, by_summary = self._node_needs(amounts), by_summary if self._is_exact else {"pods": 1}
            if all(_pods_on(runs, needs) < free.left(name) // amount for name, amount in by_summary.items()):
                return _model_limit(runs, needs)
        return _summary_limit(cluster, free, by_summary, "replica")

    def set_limit(self, cluster: Cluster, components: Sequence[Component], *, models: bool) -> Limit:
        """What bounds `sets` for one cluster."""
        free, needs = self.ledger.account(cluster), demand(components) or {"pods": 1}
        by_summary = min(free.left(name) // amount for name, amount in needs.items())
        runs, ordered = self._to_pack(cluster, components)
        if models and free.nodes is not None and packing.count_sets(runs, ordered, by_summary) < by_summary:
            tightest = min(
                (each for each in ordered if each.replicas > 0),
                key=lambda each: _pods_on(runs, packing.node_needs(each.amounts)) / each.replicas,
            )
            limit = _model_limit(runs, packing.node_needs(tightest.amounts))
            return Limit(limit.resource, f"component {tightest.name}: {limit.detail}")
        return _summary_limit(cluster, free, needs, "set")

    def refresh(self, rows: Sequence[int]) -> None:
        if self._exact:
            self._exact.refresh(rows)
        if not (self._left or self._totals or self._nodes or "_modelled" in vars(self)):
            return  # No column has been read.
        for row in rows:
            free = self.ledger.account(self._clusters[row])
            for resource, column in self._left.items():
                column[row] = arrays.clamp(free.left(resource))
            for resource, column in self._totals.items():
                column[row] = arrays.clamp(self._clusters[row].summary.total(resource))
            self._modelled[row] = free.nodes is not None
            if self._nodes:
                self._nodes.replace(row, self._runs(free) or ())

    def _runs(self, free: Account) -> Sequence[ModelNodes] | None:
        return exact.nodes(free) if self._is_exact else free.nodes

    @functools.cached_property
    def _modelled(self) -> Mask:
        return np.array([cluster.model_nodes is not None for cluster in self._clusters], bool)

    def _usable_models(self, amounts: Mapping[str, int]) -> Mask:
        """An older Karmada takes the summary where the models lack one of the resources."""
        usable = self._modelled
        for name in amounts if self.karmada < versions.REPLICAS_PACKED else ():
            if name not in self._in_models:
                if not usable.any():
                    break
                self._in_models[name] = np.array([name in each.modelled_resources for each in self._clusters], bool)
            usable = usable & self._in_models[name]
        return usable

    def _node_needs(self, amounts: Mapping[str, int]) -> Mapping[str, int]:
        """An older Karmada knows no limit of pods on a node."""
        return amounts if self.karmada < versions.REPLICAS_PACKED else packing.node_needs(amounts)

    def _to_pack(
        self, cluster: Cluster, components: Sequence[Component]
    ) -> tuple[Sequence[ModelNodes], Sequence[Component]]:
        free = self.ledger.account(cluster)
        if self.karmada < versions.SETS_PACKED_IN_ORDER:
            return packing.largest_first(self._runs(free) or (), components, free.left)
        return self._runs(free) or (), components

    def _column(self, resource: str) -> Ints:
        column = self._left.get(resource)
        if column is None:
            amounts = [arrays.clamp(self.ledger.account(cluster).left(resource)) for cluster in self._clusters]
            column = self._left[resource] = np.array(amounts, np.int64)
        return column

    def _total(self, resource: str) -> Ints:
        if resource not in self._totals:
            amounts = [arrays.clamp(cluster.summary.total(resource)) for cluster in self._clusters]
            self._totals[resource] = np.array(amounts, np.int64)
        return self._totals[resource]

    def _by_summary(self, fit: Ints, amounts: Mapping[str, int]) -> Ints:
        for resource, amount in amounts.items():
            if resource not in self._left and not fit.any():
                break  # Each new column costs a pass over the fleet.
            fit = np.minimum(fit, arrays.how_many_fit(self._column(resource), amount))
        return fit

    def _node_table(self) -> nodes.NodeTable:
        if self._nodes is None:
            self._nodes = nodes.NodeTable([self._runs(self.ledger.account(each)) or () for each in self._clusters])
        return self._nodes


def roomiest(capacity: Capacity, rows: Ints, free: Ints, needs: Mapping[str, int]) -> Ints:
    """The rows by their `free`. Of full clusters, those come first that are closest to `needs` in what they lack most.

    A cluster that has none of some resource is left out, unless all are such.
    """
    return capacity._roomiest(rows, free, needs)


def having(capacity: Capacity, resources: Iterable[str]) -> Mask:
    """The clusters that have some of each resource, free or not."""
    found = np.ones(len(capacity._clusters), bool)
    for name in resources:
        if found.any():
            found &= capacity._total(name) > 0
    return found


def _pods_on(runs: Iterable[ModelNodes], needs: Mapping[str, int]) -> int:
    return sum(run.count * packing.pods_per_node(run, needs) for run in runs)


def _summary_limit(cluster: Cluster, free: Account, needs: Mapping[str, int], unit: str) -> Limit:
    if not cluster.summary.allocatable:
        return Limit("reported capacity", "the cluster reports no resource summary")
    resource = min(needs, key=lambda name: free.left(name) // needs[name])
    if resource not in cluster.summary.allocatable:
        return Limit(resource, f"the cluster has no {resource}")
    left, need = (quantity.format_amount(resource, amount) for amount in (free.left(resource), needs[resource]))
    return Limit(resource, f"{left} {resource} left, and a {unit} needs {need}")


def _model_limit(runs: Sequence[ModelNodes], needs: Mapping[str, int]) -> Limit:
    if not runs:
        return Limit("nodes", "the resource models count no nodes")
    resource = min(needs, key=lambda name: (_pods_on(runs, {name: needs[name]}), name != "pods"))
    need = quantity.format_amount(resource, needs[resource])
    largest = max(run.capacity.get(resource, -1) for run in runs)
    if largest < 0:
        return Limit(resource, f"no node in the resource models has any {resource}, and a replica needs {need}")
    if largest >= needs[resource]:
        total = quantity.format_amount(resource, sum(run.count * run.capacity.get(resource, 0) for run in runs))
        nodes = sum(run.count for run in runs)
        return Limit(
            resource, f"the resource models count {total} {resource} on {nodes} node(s), and a replica needs {need}"
        )
    free = quantity.format_amount(resource, largest)
    return Limit(
        resource, f"by the resource models the emptiest node has {free} {resource}, and a replica needs {need}"
    )
