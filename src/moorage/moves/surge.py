"""The arithmetic of one step: take away what has been replaced, and add what the surge allows.

A replica is `proven` if its cluster had it before the move, or has reported it ready since. A step never leaves fewer
proven replicas than the goal has, unless there were fewer already.
"""

import collections
from collections.abc import Mapping
from typing import NamedTuple

from moorage.api import reports
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.move import Move
from moorage.state.division import by_name, surplus

Counts = Mapping[str, int]


class Position(NamedTuple):
    """Where a move stands before the step's own surge."""

    targets: Counts
    proven: Counts
    stale: Counts
    has_progressed: bool
    allowed: int
    """How many replicas the surge has left."""
    open: Counts
    """What each destination lacks, of those that do not wait for replicas to become ready."""


def position(binding: Binding, move: Move, goal: Counts, clusters: Mapping[str, Cluster]) -> Position:
    members, ready, total = reports.by_cluster(binding), reports.ready(binding, clusters), sum(goal.values())
    stale = reports.unchanged(binding, move.stale)
    present = {name: count for name, count in binding.targets.items() if name in goal or _exists(clusters.get(name))}
    targets = collections.Counter({name: min(count, binding.replicas) for name, count in present.items()})
    before = targets & collections.Counter(move.proven)
    proven = before.copy()
    for name in ready.keys() - stale.keys():
        if reports.serves(members[name], binding.targets[name]):
            proven[name] = targets[name]
    has_progressed = proven != before

    # Unproven replicas that the goal has no use for may be ready by now. Only those that are surplus go.
    unwanted = surplus(targets, proven | collections.Counter(goal))
    proven.update(_up_to(total - proven.total(), unwanted))
    targets &= proven | collections.Counter(goal)

    for first in (surplus(proven, collections.Counter(ready) | collections.Counter(goal)), None):
        taken = _up_to(proven.total() - total, surplus(proven, goal) if first is None else first)
        proven.subtract(taken)
        targets.subtract(taken)

    # Replicas that run nowhere are replaced all at once.
    down = sum(count for name, count in surplus(targets, goal).items() if name not in ready)
    most = total + move.intent.surge(binding.replicas) + down
    targets.subtract(_up_to(targets.total() - most, surplus(targets, proven | collections.Counter(move.origin))))
    waiting = () if down else surplus(targets, proven)
    # A failover or a scale-up waits for nothing.
    owed = _up_to(total - targets.total(), surplus(goal, targets))
    targets.update(owed)
    stale |= {name: count for name, count in reports.outdated(binding).items() if name in owed}
    lacking = {name: count for name, count in surplus(goal, targets).items() if name not in waiting}
    return Position(+targets, +proven, stale, has_progressed, max(0, most - targets.total()), lacking)


def add(at: Position, room: Counts, most: int) -> Counts:
    return _up_to(min(most, at.allowed), {name: min(count, room[name]) for name, count in at.open.items()})


def _up_to(replicas: int, most: Counts) -> Counts:
    return most if replicas >= sum(most.values()) else by_name(replicas, most)


def _exists(cluster: Cluster | None) -> bool:
    return cluster is not None and not cluster.terminating
