"""Pieces of the notes and failure messages that the placement plugins share."""

from collections.abc import Mapping, Sequence

import numpy as np

from moorage import Candidates, Cycle, Ints, Mask, SchedulingError, Unschedulable
from moorage.framework.failures import Unmet
from moorage.schema import quantity

_LISTED = 10


def some(items: Sequence[str], count: int | None = None) -> str:
    """The first few of a list, or of `count` items that it is the beginning of."""
    more = (len(items) if count is None else count) - _LISTED
    return ", ".join(items[:_LISTED]) + (f" and {more} more" if more > 0 else "")


def amounts(resources: Mapping[str, int]) -> str:
    """`500m cpu, 2Gi memory`."""
    return ", ".join(f"{quantity.format_amount(name, amount)} {name}" for name, amount in sorted(resources.items()))


def by_cluster(cycle: Cycle, values: Ints, among: Mask) -> str:
    """`a 5, b 2`, greatest first."""
    rows = among.nonzero()[0]
    greatest = rows[np.argsort(-values[rows], kind="stable")[:_LISTED]].tolist()
    return some([f"{cycle.fleet.names[row]} {values[row]}" for row in greatest], len(rows))


def too_little_room(cycle: Cycle, cause: Unmet | str, clusters: Candidates, most: Ints) -> Unschedulable:
    """A failure that says what holds each cluster back: its capacity, or the most that it may get."""
    full = clusters.mask & (cycle.room < most)
    limited = clusters.mask & ~full & (most == cycle.most) & (most < cycle.binding.replicas)
    unweighted = clusters.mask & (most < cycle.most)
    remark = f" Limited to at most: {by_cluster(cycle, most, limited)}." if limited.any() else ""
    remark += f" No static weight: {some(clusters.within(unweighted).by_name().names)}." if unweighted.any() else ""
    return Unschedulable(_with(cause, remark), shortage=clusters.within(full).shortage() if full.any() else None)


def too_few_clusters(cycle: Cycle, error: SchedulingError) -> SchedulingError:
    """The failure of a selection, turned into `Unschedulable` if lack of room left no more to choose from."""
    short = cycle.short_of_room
    if error.attributed or not short.any():
        return error
    names = some([cluster.name for cluster in cycle.fleet.at(short)])
    remark = f" Left out for lack of room: {names}." if error.shortage else f"; left out for lack of room: {names}"
    return Unschedulable(_with(error.args[0], remark), shortage=error.shortage)


def _with(cause: Unmet | str, remark: str) -> Unmet | str:
    return cause._replace(remark=remark) if isinstance(cause, Unmet) else cause + remark
