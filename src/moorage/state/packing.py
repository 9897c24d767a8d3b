"""First-fit packing of pods onto the nodes of a resource model. Equal nodes stay together as one run."""

import functools
import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from moorage.api import resources
from moorage.api.cluster import ModelNodes

MOST_PODS = 2**31


class Taken(NamedTuple):
    """`pods` pods with these `needs` on each of `nodes` nodes, from the cluster's node number `first` on."""

    first: int
    nodes: int
    pods: int
    needs: Mapping[str, int]


def node_needs(amounts: Mapping[str, int]) -> dict[str, int]:
    """What one pod takes from a model's node: a pod slot and the resources that nodes hand out."""
    needs = {name: amount for name, amount in amounts.items() if _is_modelled(name)}
    needs["pods"] = 1
    return needs


@functools.lru_cache(maxsize=1024)
def _is_modelled(name: str) -> bool:
    return resources.is_node_resource(name) and not resources.is_device_class(name)


def pods_per_node(run: ModelNodes, needs: Mapping[str, int]) -> int:
    return _fit(run.capacity, needs)


def _fit(capacity: Mapping[str, int], needs: Mapping[str, int]) -> int:
    fit = capacity["pods"] if "pods" in needs else MOST_PODS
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
    """How many whole sets of the components fit, if each pod of one set after another takes the first node it can.

    A node that refuses a pod refuses all later pods of that component. So the nodes can be filled one at a time, and
    all that passes from one to the next is the number of pods placed of each component. Along equal nodes those
    numbers soon advance in a pattern, whose repeats are skipped.
    """
    needs = [node_needs(each.amounts) for each in components if each.replicas > 0]
    replicas = [each.replicas for each in components if each.replicas > 0]
    if not replicas:
        return at_most
    placed = [0] * len(replicas)
    for run in nodes:
        placed = _fill_run(run, needs, replicas, placed, at_most)
    return min(at_most, *(pods // size for pods, size in zip(placed, replicas, strict=True)))


def largest_first(
    nodes: Iterable[ModelNodes], components: Sequence[resources.Component], free: Callable[[str], int]
) -> tuple[list[ModelNodes], list[resources.Component]]:
    """For counting sets as Karmada 1.16 does: no limit of pods on a node, and the greatest share of `free` first."""

    def size(component: resources.Component) -> tuple[float, int]:
        shares = (amount / free(name) if free(name) else math.inf for name, amount in component.amounts.items())
        return max(shares, default=0), sum(component.amounts.values())

    unlimited = [ModelNodes(run.count, {**run.capacity, "pods": MOST_PODS}) for run in nodes]
    return unlimited, sorted((each for each in components if each.amounts), key=size, reverse=True)


def _fill_run(
    run: ModelNodes, needs: Sequence[Mapping[str, int]], replicas: Sequence[int], placed: list[int], at_most: int
) -> list[int]:
    left, steps, most_steps = run.count, 0, 500 + 20_000 // len(replicas)
    first = mark = (placed, left)
    while left and any(pods < at_most * size for pods, size in zip(placed, replicas, strict=True)):
        previous = (placed, left)
        placed, left, steps = _fill_node(run.capacity, needs, replicas, placed), left - 1, steps + 1
        # With no pattern in sight, copy the nodes so far. That is no longer first fit, but what it counts does fit.
        gives_up = steps % most_steps == 0
        for start, left_then in (first,) if gives_up else (mark, previous):
            length = left_then - left
            if repeats := left // length if gives_up else _repeats(start, placed, replicas, left // length):
                placed = [now + repeats * (now - then) for then, now in zip(start, placed, strict=True)]
                left -= repeats * length
                break
        # A pattern of several nodes is looked for since a mark, which moves at doubling distances (Brent's method).
        if steps.bit_count() == 1 or mark[1] - left > left:
            mark = (placed, left)
        if gives_up:
            first = (placed, left)
    return placed


def _fill_node(
    capacity: Mapping[str, int], needs: Sequence[Mapping[str, int]], replicas: Sequence[int], before: Sequence[int]
) -> list[int]:
    """The pods placed of each component once one more node is full. Those of earlier sets choose first."""
    free, placed = dict(capacity), list(before)
    next_sets = sorted([(pods // replicas[index], index) for index, pods in enumerate(placed)])  # a heap
    while next_sets and free["pods"]:
        first, due = next_sets[0][0], []
        while next_sets and next_sets[0][0] == first:
            due.append(heapq.heappop(next_sets)[1])
        sets = next_sets[0][0] - first if next_sets else free["pods"]
        if sets > 1 and len(due) > 1:
            together: dict[str, int] = {}
            for index in due:
                for name, amount in needs[index].items():
                    together[name] = together.get(name, 0) + amount * replicas[index]
            sets = max(1, min(sets, _fit(free, together)))
        for index in due:
            wanted, fit = (first + sets) * replicas[index] - placed[index], _fit(free, needs[index])
            if wanted < fit:
                heapq.heappush(next_sets, (first + sets, index))
            if pods := min(wanted, fit):
                placed[index] += pods
                for name, amount in needs[index].items():
                    free[name] -= pods * amount
    return placed


def _repeats(start: Sequence[int], end: Sequence[int], replicas: Sequence[int], at_most: int) -> int:
    """How often the step from `start` to `end` recurs, as it does while any two components keep their order."""
    for a, b in itertools.pairwise(sorted(range(len(replicas)), key=lambda index: start[index] // replicas[index])):
        added_a, added_b = end[a] - start[a], end[b] - start[b]
        gain = added_b * replicas[a] - added_a * replicas[b]
        if gain == 0 and added_a % replicas[a] == 0:
            continue  # Both advance by the same number of whole sets.
        if gain >= 0 and start[b] * replicas[a] >= (end[a] + replicas[a]) * replicas[b]:
            continue  # `b` is a whole set ahead, and stays so.
        # Otherwise `a` may go on until it reaches the pod at which `b` started.
        gap = (start[b] // replicas[b] + (a < b)) * replicas[a] - 1 - end[a]
        if gap < added_a or not at_most:
            return 0
        if added_a:
            at_most = min(at_most, gap // added_a)
    return at_most
