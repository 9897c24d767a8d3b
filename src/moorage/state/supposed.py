"""A cluster as it would report itself after some change, to be put into a snapshot."""

import collections
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from moorage.api.cluster import Cluster, ModelNodes
from moorage.api.pools import UNBOUNDED
from moorage.api.resources import Component, demand
from moorage.schema import quantity
from moorage.schema.quantity import Quantity
from moorage.state import packing
from moorage.state.growth import Growth


def with_more(cluster: Cluster, amounts: Mapping[str, int]) -> Cluster:
    return replace(cluster, summary=replace(cluster.summary, allocatable=_plus(cluster.summary.allocatable, amounts)))


def with_use(cluster: Cluster, amounts: Mapping[str, int]) -> Cluster:
    """Judged by its totals alone."""
    summary = replace(cluster.summary, allocated=_plus({}, amounts), allocating={})
    return replace(cluster, summary=summary, model_nodes=None)


def with_nodes_for(cluster: Cluster, pods: Sequence[Component]) -> Cluster:
    return replace(with_more(cluster, demand(pods)), model_nodes=(*_gaps(pods), *(cluster.model_nodes or ())))


def with_node(cluster: Cluster, amounts: Mapping[str, int]) -> Cluster:
    """More capacity, which a resource model counts as one empty node."""
    larger = with_more(cluster, amounts)
    if cluster.model_nodes is None:
        return larger
    node = ModelNodes(1, {**amounts, "pods": larger.summary.total("pods")})
    return replace(larger, model_nodes=(*cluster.model_nodes, node))


def with_new_nodes(cluster: Cluster, nodes: Sequence[int], pods: Sequence[Component]) -> Cluster:
    """Once its pools, which have these `nodes`, have grown for the pods."""
    growth, pools = Growth(cluster, nodes), list(cluster.pools)
    for each in pods:
        growth.add(each.pod, each.replicas)
    if cluster.model_nodes is None:
        # Its room so far stands as one node, so that what the new nodes have left over does not add up with it.
        names = frozenset({"pods", *cluster.summary.allocatable, *(name for it in pools for name in it.shape.node)})
        so_far = ModelNodes(1, {name: max(0, cluster.summary.left(name)) for name in names})
        cluster = replace(cluster, model_nodes=(so_far,), modelled_resources=names)
    for at, pool in enumerate(pools):
        if count := growth.opened(at):
            pools[at], node = replace(pool, min_nodes=nodes[at] + count), pool.shape.whole()
            # Of a resource whose amount nobody has declared, the new nodes have what their pods need.
            needs = demand(pods)
            added = {name: needs.get(name, 0) if n == UNBOUNDED else n * count for name, n in node.items()}
            cluster = with_more(
                cluster, {name: n for name, n in added.items() if not cluster.summary.is_uncounted(name)}
            )
            summary = replace(cluster.summary, nodes=cluster.summary.nodes and cluster.summary.nodes + count)
            cluster = replace(
                cluster, summary=summary, model_nodes=(*(cluster.model_nodes or ()), ModelNodes(count, node))
            )
    return replace(cluster, pools=tuple(pools))


def with_pods_moved(
    cluster: Cluster, leaving: Sequence[Component], coming: Sequence[Component], *, leaves_gaps: bool
) -> Cluster:
    """Unless it `leaves_gaps`, a resource model does not show the room of those that leave."""
    summary = replace(cluster.summary, allocated=_plus(cluster.summary.allocated, net_demand(leaving, coming)))
    if cluster.model_nodes is None:
        return replace(cluster, summary=summary)
    runs = [*_gaps(leaving if leaves_gaps else ()), *cluster.model_nodes]
    for component in coming:
        packing.place(runs, packing.node_needs(component.amounts), component.replicas)
    alike: collections.Counter[tuple[tuple[str, int], ...]] = collections.Counter()
    for run in runs:
        if run.capacity.get("pods"):
            alike[tuple(run.capacity.items())] += run.count
    nodes = tuple(ModelNodes(count, dict(capacity)) for capacity, count in alike.items())
    return replace(cluster, summary=summary, model_nodes=nodes)


def net_demand(leaving: Sequence[Component], coming: Sequence[Component]) -> collections.Counter[str]:
    net = collections.Counter(demand(coming))
    net.subtract(demand(leaving))
    return net


def _plus(quantities: Mapping[str, Quantity], amounts: Mapping[str, int]) -> dict[str, Quantity]:
    total = dict(quantities)
    for name, amount in amounts.items():
        had = quantity.amount(name, total[name].nanos) if name in total else 0
        total[name] = Quantity(f"{max(0, had + amount)}{'m' if name == 'cpu' else ''}")
    return total


def _gaps(pods: Sequence[Component]) -> list[ModelNodes]:
    """A model does not say which node a pod was on, only that it leaves a gap of its own size on some node."""
    return [ModelNodes(each.replicas, packing.node_needs(each.amounts)) for each in pods if each.replicas > 0]
