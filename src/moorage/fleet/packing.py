"""First-fit packing of pods onto the nodes of a resource model. Equal nodes stay together as one run."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from moorage.api import resources
from moorage.api.cluster import ModelNodes


class Taken(NamedTuple):
    """`pods` pods with these `needs` on each of `nodes` nodes, from the cluster's node number `first` on."""

    first: int
    nodes: int
    pods: int
    needs: Mapping[str, int]


def node_needs(amounts: Mapping[str, int]) -> dict[str, int]:
    """What one pod takes from a node: a pod slot and the resources that nodes hand out."""
    needs = {name: amount for name, amount in amounts.items() if resources.is_node_resource(name)}
    needs["pods"] = 1
    return needs


def pods_per_node(run: ModelNodes, needs: Mapping[str, int]) -> int:
    capacity = run.capacity
    fit = capacity["pods"]
    for name, amount in needs.items():
        free = capacity.get(name, 0)
        if free < amount:
            return 0
        fit = min(fit, free // amount)
    return fit


def place(
    runs: list[ModelNodes], needs: Mapping[str, int], pods: int, start: int = 0, taken: list[Taken] | None = None
) -> int | None:
    """Put pods on the earliest nodes with room from run `start` on, changing `runs` and adding to `taken`.

    Returns the first run that may have room for another, or None if not all fit; what fits stays placed.
    """
    at = start
    while pods > 0:
        if at == len(runs):
            return None
        run = runs[at]
        each = pods_per_node(run, needs)
        if each == 0:
            at += 1
            continue
        nodes = min(run.count, pods // each)
        if nodes == 0:
            nodes, each = 1, pods
        untouched = [ModelNodes(run.count - nodes, run.capacity)] if nodes < run.count else []
        runs[at : at + 1] = [ModelNodes(nodes, _less(run.capacity, needs, each)), *untouched]
        if taken is not None:
            taken.append(Taken(sum([earlier.count for earlier in runs[:at]]), nodes, each, needs))
        pods -= nodes * each
    return at


def give_back(runs: list[ModelNodes], taken: Taken) -> None:
    """Runs only ever split, so each lies wholly inside or outside the nodes that were taken from."""
    first = 0
    for at, run in enumerate(runs):
        if first >= taken.first + taken.nodes:
            return
        if first >= taken.first:
            runs[at] = ModelNodes(run.count, _less(run.capacity, taken.needs, -taken.pods))
        first += run.count


def _less(capacity: Mapping[str, int], needs: Mapping[str, int], pods: int) -> dict[str, int]:
    return {name: free - pods * needs.get(name, 0) for name, free in capacity.items()}


def count_sets(nodes: Iterable[ModelNodes], components: Sequence[resources.Component], at_most: int) -> int:
    """How many whole sets of the components fit, one set after another."""
    runs = list(nodes)
    needs = [node_needs(component.amounts) for component in components]
    # Nodes only fill up and runs only split, so a component never has to look back.
    cursors = [0] * len(components)
    for placed in range(at_most):
        for index, component in enumerate(components):
            cursor = place(runs, needs[index], component.replicas, cursors[index])
            if cursor is None:
                return placed
            cursors[index] = cursor
    return at_most
