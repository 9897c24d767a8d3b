"""What is sure to fit on a cluster's nodes once some pods have gone, when nothing tells which nodes they were on."""

import math
from collections.abc import Collection, Mapping, Sequence

from moorage.api import resources
from moorage.api.cluster import Cluster, ModelNodes
from moorage.api.pools import UNBOUNDED
from moorage.api.resources import Component, ReplicaRequirements, demand
from moorage.state import census, packing


def sure_to_fit(gone: Sequence[Component], wanted: Sequence[Component], scarce: Collection[str], nodes: int) -> int:
    """How often the `wanted` pods fit in the gaps, going by the `scarce` resources. `nodes` is 0 if it is not known."""
    wanted = [each for each in (_only(each, scarce) for each in wanted) if each.amounts and each.replicas] or [
        Component("", sum(each.replicas for each in wanted))
    ]
    slots = 1 if "pods" in scarce else packing.MOST_PODS
    runs = [ModelNodes(each.replicas, {**each.amounts, "pods": slots}) for each in gone if each.replicas]
    if len(wanted) > 1:
        return packing.count_sets(runs, wanted, 1)
    needs = {**wanted[0].amounts, "pods": 1}
    pods = sum(run.count * packing.pods_per_node(run, needs) for run in runs)
    if nodes and len(wanted[0].amounts) == 1 and "pods" not in scarce:
        # However the gaps are spread, each node wastes less than one pod's worth.
        [(name, need)] = wanted[0].amounts.items()
        sizes = [run.capacity.get(name, 0) for run in runs]
        freed = sum(run.count * size for run, size in zip(runs, sizes, strict=True))
        pods = max(pods, -((nodes * (need - math.gcd(need, *sizes)) - freed) // need))
    return pods // wanted[0].replicas


def may_follow(pods: Sequence[Component], earlier: Sequence[Component]) -> bool:
    """Whether every node that could run one of the earlier pods can run these."""
    return all(_may_follow(pod, each) for pod in pods for each in earlier)


def may_follow_in(cluster: Cluster, pods: Sequence[Component], earlier: Sequence[Component]) -> bool:
    """The same by the cluster's pools, if they describe all its nodes that the earlier pods could be on."""
    if not cluster.pools:
        return False
    rest, shapes = census.take(cluster, {}, {}).rest, [each.shape for each in cluster.pools]
    return all(
        resources.main_resource(each.amounts) not in rest
        and all(shape.allows(pod.pod.claim) for shape in shapes if shape.holds(each.pod) for pod in pods)
        for each in earlier
    )


def has_several_nodes(cluster: Cluster) -> bool:
    return cluster.summary.nodes > 1 or (bool(cluster.pools) and sum(census.take(cluster, {}, {}).most) > 1)


def sure_to_fit_now(cluster: Cluster, pods: Sequence[Component], free: Mapping[str, int]) -> int:
    """How many replicas fit however the cluster's free room is spread over its nodes."""
    if len(pods) != 1 or not (needs := pods[0].amounts):
        return 0
    main = resources.main_resource(needs)
    is_everywhere = all(each.shape.allows(pods[0].pod.claim) for each in cluster.pools if each.shape.amount(main))
    if main not in needs or not is_everywhere or not (nodes := nodes_for(cluster, pods)):
        return 0
    count = -((nodes * (needs[main] - 1) - free[main]) // needs[main])
    others = (_on_every_node(cluster, name) // need for name, need in needs.items() if name != main)
    return max(0, int(min([count, *others]))) // pods[0].replicas


def nodes_for(cluster: Cluster, pods: Sequence[Component]) -> int:
    """The most nodes that there can be of those that the pods may use. 0 if that is not known."""
    main = resources.main_resource(demand(pods))
    if not cluster.pools or main in (found := census.take(cluster, {}, {})).rest:
        return cluster.summary.nodes
    counts = zip(cluster.pools, found.most, strict=True)
    return sum(
        n for pool, n in counts if pool.shape.amount(main) and any(pool.shape.allows(it.pod.claim) for it in pods)
    )


def may_run_short(
    cluster: Cluster, gone: Sequence[Component], wanted: Sequence[Component], scarce: Collection[str], times: int
) -> list[str]:
    """The resources that the cluster has enough of, but perhaps not on the nodes of the gaps.

    Say a victim leaves 1 GPU and 2Gi, and a pod wants 1 GPU and 8Gi. Then every node has to have 6Gi free.
    """
    lacking: dict[str, float] = {}
    for pod in wanted:
        short = [name for name in pod.amounts if name in scarce]
        main = (
            resources.main_resource(short)
            if "cpu" in short or any(map(resources.is_device, short))
            else min(short, default="")
        )
        gaps = [each.amounts for each in gone if each.amounts.get(main)]
        for name, need in pod.amounts.items() if gaps else ():
            comes_along = pod.amounts[main] * min(each.get(name, 0) / each[main] for each in gaps)
            lacking[name] = lacking.get(name, 0) + max(0, need - comes_along) * pod.replicas * times
    return [name for name, amount in lacking.items() if name not in scarce and amount > _on_every_node(cluster, name)]


def _on_every_node(cluster: Cluster, resource: str) -> int:
    """What is sure to be free. A cluster of which only totals are known is one node."""
    summary, bounds = cluster.summary, []
    if cluster.model_nodes and resource in cluster.modelled_resources:
        bounds.append(min(run.capacity.get(resource, 0) for run in cluster.model_nodes))
    if cluster.pools:
        bounds.append(min(each.shape.amount(resource) for each in cluster.pools) - summary.used(resource))
    elif summary.nodes > 1:
        bounds.append(summary.total(resource) // summary.nodes - summary.used(resource))
    return max(0, *bounds) if bounds else UNBOUNDED


def _only(component: Component, names: Collection[str]) -> Component:
    needs = component.requirements or ReplicaRequirements()
    requests = {name: each for name, each in needs.requests.items() if name in names}
    devices = {name: count for name, count in needs.devices.items() if name in names}
    return Component(component.name, component.replicas, ReplicaRequirements(requests, devices=devices))


def _may_follow(pod: Component, earlier: Component) -> bool:
    ours, theirs = ((each.requirements and each.requirements.node_claim) or {} for each in (pod, earlier))
    return (
        (ours.get("nodeSelector") or {}).items() <= (theirs.get("nodeSelector") or {}).items()
        and (not ours.get("hardNodeAffinity") or ours["hardNodeAffinity"] == theirs.get("hardNodeAffinity"))
        and all(each in (ours.get("tolerations") or ()) for each in theirs.get("tolerations") or ())
    )
