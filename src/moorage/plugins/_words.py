"""Pieces of the notes and failure messages that the placement plugins share."""

from collections.abc import Sequence

import numpy as np

from moorage import Candidates, Cycle, Ints, Mask, SchedulingError, Unschedulable

_LISTED = 10


def some(items: Sequence[str], count: int | None = None) -> str:
    """The first few of a list, or of `count` items that it is the beginning of."""
    more = (len(items) if count is None else count) - _LISTED
    return ", ".join(items[:_LISTED]) + (f" and {more} more" if more > 0 else "")


def by_cluster(cycle: Cycle, values: Ints, among: Mask) -> str:
    """`a 5, b 2`, greatest first."""
    rows = among.nonzero()[0]
    greatest = rows[np.argsort(-values[rows], kind="stable")[:_LISTED]].tolist()
    return some([f"{cycle.fleet.names[row]} {values[row]}" for row in greatest], len(rows))


def shortage(cycle: Cycle, clusters: Candidates, most: Ints) -> str:
    """What holds each cluster back: its capacity, or the most that it may get."""
    full = clusters.mask & (cycle.room < most)
    limited = clusters.mask & ~full & (most == cycle.most) & (most < cycle.binding.replicas)
    unweighted = clusters.mask & (most < cycle.most)
    parts = [
        f"Limited to at most: {by_cluster(cycle, most, limited)}." if limited.any() else "",
        f"No static weight: {some(clusters.within(unweighted).by_name().names)}." if unweighted.any() else "",
        clusters.within(full).describe_room() if full.any() else "",
    ]
    return " ".join(filter(None, parts))


def too_few_clusters(cycle: Cycle, message: str) -> SchedulingError:
    """The failure of a selection, which is for lack of room if that is why there were no more to choose from."""
    short = cycle.short_of_room
    if not short.any():
        return SchedulingError(message)
    names = [cluster.name for cluster in cycle.fleet.at(short)]
    return Unschedulable(f"{message}; left out for lack of room: {some(names)}")
