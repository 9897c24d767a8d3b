"""What the plain division and the bounded one share: static weights, and Aggregated's choice of clusters."""

import numpy as np

from moorage import Candidates, Cycle, Ints, Mask


def static_weights(cycle: Cycle, selected: Candidates) -> Ints:
    """The greatest matching weight of each cluster of the fleet; 1 for all when no selected cluster has one."""
    weights = np.zeros(len(cycle.fleet), np.int64)
    for rule in cycle.placement.static_weights:
        np.maximum(weights, rule.weight, out=weights, where=cycle.fleet.matching(rule.target_cluster))
    return weights if cycle.placement.static_weights and weights[selected.mask].any() else np.ones_like(weights)


def fewest(clusters: Candidates, replicas: int, weights: Ints, *, first: Mask | None = None) -> Candidates:
    """The shortest run of the heaviest clusters that can hold the replicas, those in `first` leading.

    Equals keep their order. `weights` is 0 outside `clusters`.
    """
    if replicas < len(weights):
        # The run has at most one cluster for each replica, so the lighter ones need no ranking.
        heavy = weights >= max(1, np.partition(weights, -replicas)[-replicas])
        clusters = clusters.within(heavy if first is None else heavy | first)
    order = np.argsort(-weights[clusters.rows], kind="stable")
    if first is not None:
        order = order[np.argsort(~first[clusters.rows[order]], kind="stable")]
    length = int(weights[clusters.rows[order]].cumsum().searchsorted(replicas)) + 1
    return clusters[order[:length]]
