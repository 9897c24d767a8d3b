"""A cluster's model nodes, with what the models leave out filled in from its summary."""

from moorage.api.cluster import ModelNodes
from moorage.state.account import Account


def nodes(free: Account) -> list[ModelNodes] | None:
    """Any node may have all of a resource that the models do not list, so the summary has to bound the total.

    The lowest grade begins at 0. Its nodes share evenly what the others do not account for, up to the next grade.
    """
    cluster, runs = free.cluster, free.nodes
    if runs is None:
        return None
    listed = cluster.modelled_resources - {"pods"}
    unlisted = {name: free.left(name) for name in cluster.summary.allocatable.keys() - listed - {"pods"}}
    is_lowest = [not any(map(run.capacity.get, listed)) for run in runs]
    if not (unlisted or any(is_lowest)):
        return runs
    small = {}
    if count := sum(run.count for run, lowest in zip(runs, is_lowest, strict=True) if lowest):
        for name in listed:
            spare = max(0, free.left(name) - sum(run.count * run.capacity.get(name, 0) for run in runs)) // count
            small[name] = min(spare, cluster.second_grade.get(name, spare + 1) - 1)
    return [
        ModelNodes(run.count, {**run.capacity, **unlisted, **(small if lowest else {})})
        for run, lowest in zip(runs, is_lowest, strict=True)
    ]
