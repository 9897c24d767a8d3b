"""Fewer replicas without a decision, for a workload that is held where it is."""

from collections.abc import Mapping

from moorage.api import reports
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.state.division import by_name, surplus


def to(replicas: int, held: Mapping[str, int], binding: Binding, clusters: Mapping[str, Cluster]) -> dict[str, int]:
    """Those that do not serve go first. Every cluster stays, if only with none."""
    kept = dict(held)
    for worth in (*reports.in_order_of_worth(binding, held, map(clusters.get, held)), {}):
        among = surplus(kept, worth)
        if (too_many := min(sum(kept.values()) - replicas, sum(among.values()))) > 0:
            for name, count in by_name(too_many, among).items():
                kept[name] -= count
    return kept
