"""Keeps the nodes that a waiting binding needs. The member's scheduler picks a pod's node, and may pick one of those.

Say a pod of 8 GPUs waits, and one node has 5 free. No pod with a GPU is admitted that may run on that node. Once two
nodes are empty, one more is.
"""

from collections.abc import Sequence

import numpy as np

from moorage.estimator.member.demand import SLOTS, UNLIMITED
from moorage.estimator.member.nodes import NodeTable
from moorage.estimator.member.packing import FreeCapacity
from moorage.estimator.member.question import PodGroup


def most_beside(
    nodes: NodeTable, free: FreeCapacity, claims: Sequence[Sequence[PodGroup]], asked: Sequence[PodGroup]
) -> int:
    """The most sets of the `asked` pods that leave the claims their nodes, wherever those pods land."""
    most = UNLIMITED
    for claimed in (each for groups in claims for each in groups if each.replicas):
        rows = nodes.allowed(claimed.claim)
        slots = free.fits(claimed.demand, rows)
        spare = int(slots.sum()) - claimed.replicas
        # Between pods of one size and one choice of nodes, the totals say all.
        for group in (each for each in asked if each.replicas and each[:2] != claimed[:2]):
            lands = nodes.mask(group.claim)[rows] & (free.fits(group.demand, rows) > 0)
            if spare >= 0:
                after = free.copy()
                after.take(group.demand, rows, lands.astype(np.int64))
                is_in_the_way = bool((after.fits(claimed.demand, rows) < slots).any())
            else:
                short = [
                    it for it in claimed.demand if free.fits((it,), rows).sum() < claimed.replicas
                ] or claimed.demand
                is_in_the_way = bool(lands.any()) and any(
                    name in dict(group.demand) and name != SLOTS for name, _ in short
                )
            if is_in_the_way:
                most = min(most, max(0, spare) // group.replicas)
        free.fill(claimed.demand, rows, claimed.replicas)
    return most
