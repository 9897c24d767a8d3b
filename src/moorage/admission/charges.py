"""What a queue is charged beside the pods' own requests: flavors, and a device class under its other name.

The member chooses a pod's node. Until an estimator sees where it runs, it counts for each flavor that it could get.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from moorage.api import inventory, resources
from moorage.api import pools as pools_api
from moorage.api.affinity import Affinity
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.node_claims import NodeClaim
from moorage.api.pools import Shape
from moorage.api.resources import Component, Pod, demand, plus
from moorage.api.selectors import Requirement
from moorage.framework.sharing import Amounts, Flavor
from moorage.state import census
from moorage.state.store import FleetStore


class Charges:
    def __init__(
        self, clusters: FleetStore, flavors: Callable[[str], Sequence[Flavor]], served_as: Mapping[str, str]
    ) -> None:
        """`flavors` gives a namespace's. `served_as` is by the control plane's device classes."""
        self._clusters, self._flavors, self._served_as = clusters, flavors, served_as

    def of_target(self, binding: Binding, name: str, replicas: int) -> Amounts:
        """Of all that a binding has in one cluster."""
        cluster, pods = self._clusters.clusters.get(name), binding.pods(replicas)
        seen = (
            cluster.inventory.holders.get(inventory.holder(binding.resource), {})
            if cluster and cluster.inventory
            else {}
        )
        return self._extra(binding, cluster, pods, seen)

    def size(self, binding: Binding) -> Amounts:
        """What one replica, or a set, requests, and may get of each flavor. Only an edit of the workload changes it."""
        pods = binding.pods(1)
        size = demand(pods)
        for flavor in self._flavors(binding.namespace):
            allowed = (each for each in pods if _allows(each.pod, flavor))
            size[flavor.name] = demand(allowed).get(flavor.resource, 0)
        return size

    def of_more(self, binding: Binding, replicas: int, names: Iterable[str] = ()) -> Amounts:
        """What further replicas count for in each of these clusters, or else in each that its placement allows."""
        pods = binding.pods(replicas)
        if not (self._flavors(binding.namespace) or any(map(resources.is_device_class, demand(pods)))):
            return {}
        if clusters := list(filter(None, map(self._clusters.clusters.get, names))):
            return self._in_all(binding, clusters, pods)
        fleet, placement = self._clusters.current(), binding.placement
        terms: list[Affinity] = [
            it for each in (placement and placement.cluster_affinities) or () for it in (each, *each.overflow)
        ]
        terms += [placement.cluster_affinity] if placement and placement.cluster_affinity else []

        def work_out() -> Amounts:
            allowed = {each.name: each for term in terms for each in fleet.at(fleet.matching(term))}
            suited = (each for each in (allowed.values() if terms else fleet) if _could_run(each, pods))
            return self._in_all(binding, list(suited) or [None], pods)

        sizes = tuple((each.pod, each.replicas) for each in pods)
        names = tuple(each.name for each in self._flavors(binding.namespace))
        return fleet.cached((Charges, binding.verbatim.placement, sizes, names, *self._served_as.items()), work_out)

    def _in_all(self, binding: Binding, clusters: Sequence[Cluster | None], pods: Sequence[Component]) -> Amounts:
        common = self._extra(binding, clusters[0], pods, {})
        for cluster in clusters[1:]:
            if common:
                there = self._extra(binding, cluster, pods, {})
                common = {name: min(amount, there[name]) for name, amount in common.items() if name in there}
        return common

    def _extra(
        self, binding: Binding, cluster: Cluster | None, pods: Sequence[Component], seen: Mapping[int, int]
    ) -> dict[str, int]:
        """`seen` has the pods in each of the cluster's pools."""
        extra: dict[str, int] = {}
        for each in pods:
            aliases = self._aliases(cluster, each.amounts)
            extra, amounts = plus(extra, aliases, each.replicas), plus(each.amounts, aliases)
            for flavor in self._flavors(binding.namespace) if cluster else ():
                if cluster and flavor.resource in amounts and flavor.cluster_labels.items() <= cluster.labels.items():
                    count = _on_its_nodes(flavor, cluster, each, seen, pods)
                    extra = plus(extra, {flavor.name: amounts[flavor.resource] * count})
        return extra

    def _aliases(self, cluster: Cluster | None, amounts: Amounts) -> dict[str, int]:
        """A claim for a GPU of a class that also serves `nvidia.com/gpu` must not get round a limit on that."""
        aliases: dict[str, int] = {}
        own = cluster.inventory.served_as if cluster and cluster.inventory else {}
        for name, amount in amounts.items():
            if alias := own.get(name) or self._served_as.get(name):
                aliases = plus(aliases, {alias: amount})
            aliases |= {device_class: amount for device_class, alias in own.items() if alias == name}
        return aliases


def _on_its_nodes(
    flavor: Flavor, cluster: Cluster, component: Component, seen: Mapping[int, int], all_pods: Sequence[Component]
) -> int:
    """How many of a component's pods are on a flavor's nodes, or may be."""
    if not flavor.node_labels:
        return component.replicas
    if not _could_get(flavor, cluster, component.pod):
        return 0
    with_devices = sum(each.replicas for each in all_pods if any(map(resources.is_device, each.amounts)))
    elsewhere = sum(
        n for at, n in seen.items() if at < len(cluster.pools) and not _has(cluster.pools[at].shape, flavor)
    )
    return max(0, min(component.replicas, with_devices - elsewhere)) if with_devices else component.replicas


def _allows(pod: Pod, flavor: Flavor) -> bool:
    claim = pod.claim
    keys = {*dict(claim.selector), *(each.key for term in claim.affinity or () for each in term.labels)}
    of_any_sort = Shape({}, dict(flavor.node_labels), choices=tuple(Requirement(key, "NotIn") for key in keys))
    return of_any_sort.is_selected_by(claim)


def _could_get(flavor: Flavor, cluster: Cluster, pod: Pod) -> bool:
    if not _allows(pod, flavor):
        return False
    if not cluster.pools or census.take(cluster, {}, {}).rest.get(flavor.resource):
        return True
    return any(
        _has(each.shape, flavor) and each.shape.holds(pools_api.counted(pod, cluster.pools)) for each in cluster.pools
    )


def _has(shape: Shape, flavor: Flavor) -> bool:
    return shape.is_selected_by(NodeClaim(tuple(flavor.node_labels.items())))


def _could_run(cluster: Cluster, pods: Sequence[Component]) -> bool:
    if cluster.pools and not census.take(cluster, {}, {}).rest:
        known = (pools_api.counted(each.pod, cluster.pools) for each in pods)
        return all(any(pool.shape.holds(pod) for pool in cluster.pools) for pod in known)
    return all(census.at_its_largest(cluster, demand(pods)).values())
