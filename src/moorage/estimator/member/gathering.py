"""Keeps the nodes that a waiting binding needs. The member's scheduler picks a pod's node, and may pick one of those.

Say a pod of 8 GPUs waits, and one node has 5 free. No pod with a GPU is admitted that may run on that node. Once two
nodes are empty, one is.
"""

import functools
from collections.abc import Sequence

import numpy as np

from moorage.api.resources import Keeps
from moorage.estimator.member.demand import SLOTS, UNLIMITED
from moorage.estimator.member.nodes import Column, NodeTable, Rows
from moorage.estimator.member.packing import FreeCapacity
from moorage.estimator.member.question import PodGroup, Workload


def most_beside(nodes: NodeTable, assumed: Sequence[Workload], asked: Sequence[PodGroup]) -> int:
    """The most sets of the `asked` pods that leave the assumed workloads what they keep, wherever those pods land."""
    free, most = FreeCapacity(nodes.free), UNLIMITED
    coming = [group for each in assumed if not each.keeps for group in each.groups]
    for keeps, kept in (
        (each.keeps, group) for each in assumed if each.keeps for group in each.groups if group.replicas
    ):
        rows = nodes.large_enough(kept.demand, nodes.allowed(kept.claim))
        slots = free.fits(kept.demand, rows)
        spare = int(slots.sum()) - kept.replicas
        # Between pods of one size and one choice of nodes, the totals say all.
        rivals = [
            each for each in asked if each.replicas and each[:2] != kept[:2] and _lands(nodes, free, each, rows).any()
        ]
        if spare < 0:
            short = {name for name, size in kept.demand if free.fits(((name, size),), rows).sum() < kept.replicas}
            wanted = (short or dict(kept.demand).keys()) - {SLOTS}
            if any(keeps == Keeps.FREED or not wanted.isdisjoint(dict(each.demand)) for each in rivals):
                return 0
        elif rivals:
            others = [each for each in coming if _lands(nodes, free, each, rows[slots > 0]).any()]
            most = min(most, _most_harmless(nodes, free, kept, rows[slots > 0], spare, rivals, others))
        free.fill(kept.demand, rows, kept.replicas)
    return most


def _lands(nodes: NodeTable, free: FreeCapacity, group: PodGroup, rows: Rows) -> Column:
    """How many of its pods each of these nodes could take."""
    return free.fits(group.demand, rows) * nodes.mask(group.claim)[rows]


def _most_harmless(
    nodes: NodeTable,
    free: FreeCapacity,
    kept: PodGroup,
    rows: Rows,
    spare: int,
    asked: Sequence[PodGroup],
    coming: Sequence[PodGroup],
) -> int:
    """The sets that could all land on any one of these nodes and cost it no slot, or that spare slots cover."""
    reached = functools.reduce(np.logical_or, (_lands(nodes, free, each, rows) > 0 for each in asked))
    slots, beside = free.fits(kept.demand, rows), UNLIMITED
    for name, size in kept.demand if reached.any() else ():
        if for_a_set := _total(asked, name):
            slack = (free.on(name, rows) - slots * size)[reached].min() - _total(coming, name)
            beside = min(beside, int(slack) // for_a_set)
    return max(beside, (spare - _slots_spoilt(coming, kept)) // _slots_spoilt(asked, kept), 0)


def _total(groups: Sequence[PodGroup], resource: str) -> int:
    return sum(dict(each.demand).get(resource, 0) * each.replicas for each in groups)


def _slots_spoilt(groups: Sequence[PodGroup], kept: PodGroup) -> int:
    """At worst."""
    return sum(
        each.replicas * max(-(-dict(each.demand).get(name, 0) // size) for name, size in kept.demand) for each in groups
    )
