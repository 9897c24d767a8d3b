"""Where a move comes from, and the way back."""

import datetime
from collections.abc import Mapping

from moorage.api import move as records
from moorage.api import reports
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.move import Intent, Move
from moorage.api.placement import Strategy
from moorage.decision import shrinking
from moorage.state.division import by_name

Clusters = Mapping[str, Cluster]


def begin(
    binding: Binding, intent: Intent, goal: Mapping[str, int], now: datetime.datetime, clusters: Clusters
) -> Move:
    proven = dict(binding.targets)
    if goal and sum(proven.values()) > sum(goal.values()):
        # Some replicas go without a replacement, so those that stay have to be ready.
        proven |= {name: count for name, count in ready(binding, clusters).items() if name in goal}
    return Move(
        api_version="moorage/v1alpha1",
        state="Moving",
        intent=intent,
        since=now,
        origin=dict(binding.targets),
        proven=proven,
    )


def ready(binding: Binding, clusters: Clusters) -> dict[str, int]:
    """Of every target."""
    return dict.fromkeys(binding.targets, 0) | reports.ready(binding, clusters)


def way_back(binding: Binding, move: Move, clusters: Clusters, *, grows: bool) -> dict[str, int]:
    """The origin; or, once a cluster of it has failed, what runs now. `grows` follows a scale-up that failed."""
    barred = {*binding.evicting, *move.intent.avoid}
    is_lost = any(name in barred or not reports.is_up(clusters.get(name)) for name in move.origin)
    held = records.relied_on(binding, move) if is_lost else move.origin
    held = {name: count for name, count in held.items() if name in clusters and not clusters[name].terminating}
    if not binding.is_counted or binding.placement is None:
        return held
    is_divided, replicas = binding.placement.strategy is not Strategy.DUPLICATED, binding.replicas
    had, aimed_at = (
        sum(each.values()) if is_divided else max(each.values(), default=0) for each in (held, move.goal or {})
    )
    size = min(replicas, had if is_lost else replicas if grows else max(had, aimed_at))
    if size == had:
        return held
    if is_divided and size < had:
        return {name: count for name, count in shrinking.to(size, held, binding, clusters).items() if count}
    return by_name(size, held) if is_divided else dict.fromkeys(held if size else (), size)
