"""The clusters that a placement may use, by Karmada's own filters. No plugin is asked, so it may be too many."""

from collections.abc import Iterable, Sequence

import numpy as np

from moorage.api.affinity import Affinity
from moorage.api.placement import Placement
from moorage.api.resources import Pod
from moorage.state.arrays import Mask
from moorage.state.fleet import Fleet


def terms_from(placement: Placement, in_use: str) -> list[Sequence[Affinity]]:
    """The affinities of the term in use, and of each later one."""
    if placement.cluster_affinity is not None or not (terms := placement.cluster_affinities):
        return [[placement.cluster_affinity] if placement.cluster_affinity else []]
    first = next((at for at, each in enumerate(terms) if each.name == in_use), 0)
    return [(each, *each.overflow) for each in terms[first:]]


def matching(fleet: Fleet, affinities: Sequence[Affinity]) -> Mask:
    found: Mask = np.logical_or.reduce([fleet.matching(each) for each in affinities or [Affinity()]])
    return found


def open_to(fleet: Fleet, placement: Placement, api: tuple[str, str], pods: Iterable[Pod]) -> Mask:
    """Those that are up, serve its kind, have no taint that repels it, and have nodes for its pods."""
    tolerations = placement.cluster_tolerations
    found = fleet.serving(*api) & fleet.cached(
        (open_to, tolerations),
        lambda: fleet.where(
            lambda each: not (each.down or each.terminating or any(it.repels(tolerations) for it in each.taints))
        ),
    )
    for pod in pods:
        if fleet.pools:
            found &= fleet.pools.could_hold(pod) & ~fleet.pools.lacks_labels(pod)
    return found
