"""What is sure to fit on a cluster's nodes once some pods have gone, when nothing tells which nodes they were on."""

import math
from collections.abc import Collection, Sequence

from moorage.api.cluster import ModelNodes
from moorage.api.resources import Component, ReplicaRequirements
from moorage.state import packing


def sure_to_fit(gone: Sequence[Component], wanted: Sequence[Component], scarce: Collection[str], nodes: int) -> int:
    """How often the `wanted` pods fit in the gaps, going by the `scarce` resources. `nodes` is 0 if it is not known."""
    wanted = [each for each in (_only(each, scarce) for each in wanted) if each.amounts and each.replicas] or [
        Component("", sum(each.replicas for each in wanted))
    ]
    gone = [each for each in gone if may_follow(wanted, [each])]
    slots = 1 if "pods" in scarce else packing.MOST_PODS
    runs = [ModelNodes(each.replicas, {**each.amounts, "pods": slots}) for each in gone if each.replicas]
    if len(wanted) > 1:
        return packing.count_sets(runs, wanted, 1)
    needs = packing.node_needs(wanted[0].amounts)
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


def _only(component: Component, resources: Collection[str]) -> Component:
    needs = component.requirements or ReplicaRequirements()
    requests = {name: each for name, each in needs.requests.items() if name in resources}
    return Component(component.name, component.replicas, ReplicaRequirements(requests, needs.node_claim))


def _may_follow(pod: Component, earlier: Component) -> bool:
    ours, theirs = ((each.requirements and each.requirements.node_claim) or {} for each in (pod, earlier))
    return (
        (ours.get("nodeSelector") or {}).items() <= (theirs.get("nodeSelector") or {}).items()
        and (not ours.get("hardNodeAffinity") or ours["hardNodeAffinity"] == theirs.get("hardNodeAffinity"))
        and all(each in (ours.get("tolerations") or ()) for each in theirs.get("tolerations") or ())
    )
