"""Whether a binding needs deciding. Answering yes too often is what moves running workloads."""

import enum
from collections.abc import Mapping

from moorage.api import applied, jobs, move, sets, versions
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.placement import Placement, Strategy


class Need(enum.Enum):
    """Why a binding is decided, or why it is not."""

    FAULTY = "it makes no sense as written"
    MOVING = "it is moving"
    PLACEMENT_CHANGED = "its placement is new or has changed"
    REPLICAS_CHANGED = "its targets do not add up to its replicas"
    FRESH = "a reschedule was asked for"
    FOLLOWS_FLEET = "its clusters are chosen again whenever the fleet changes"
    TARGET_LEAVING = "one of its clusters is leaving"
    UNPLACED = "it has not been placed"
    UNSUITED = "one of its clusters no longer suits it"
    SPREAD_UNMET = "it runs in fewer groups than its policy asks"
    OUTGROWN = "its pods ask for more than its queue's limit allows"

    SETTLED = "it is placed as its policy asks"
    FINISHED = "it has finished, and would run again in another cluster"
    DELETING = "it is being deleted"
    NO_PLACEMENT = "it has no placement"

    @property
    def decides(self) -> bool:
        return self not in (Need.SETTLED, Need.FINISHED, Need.DELETING, Need.NO_PLACEMENT)


def assess(binding: Binding, clusters: Mapping[str, Cluster], gates: frozenset[str], karmada: versions.Version) -> Need:
    placement = binding.placement
    if binding.deleting:
        return Need.DELETING
    if fault(binding):
        return Need.FAULTY
    if placement is None:
        return Need.NO_PLACEMENT
    if move.needs_attention(binding):
        return Need.MOVING
    if jobs.is_finished(binding):
        return Need.FINISHED
    if applied.differs(binding):
        return Need.PLACEMENT_CHANGED
    if _replicas_changed(binding, placement, sets.has_sets(binding, gates, karmada)):
        return Need.REPLICAS_CHANGED
    if binding.is_fresh:
        return Need.FRESH
    if follows_fleet(binding):
        return Need.FOLLOWS_FLEET
    failed_last = binding.scheduled is not None and not binding.is_scheduled
    for name in binding.targets:
        # If the move off a terminating cluster failed, it is still owed once that cluster is gone.
        if clusters[name].terminating if name in clusters else failed_last:
            return Need.TARGET_LEAVING
    if not binding.targets and not binding.is_scheduled:
        return Need.UNPLACED
    return Need.SETTLED


def follows_fleet(binding: Binding) -> bool:
    """Whether a change to the clusters alone can change its targets."""
    placement = binding.placement
    if placement is None:
        return False
    # Karmada sends what it cannot count whole to every cluster, whatever the strategy.
    is_whole = not (binding if sets.is_one_cluster(placement) else binding.as_stated()).is_workload
    return is_whole or placement.strategy is Strategy.DUPLICATED


def fault(binding: Binding) -> str | None:
    """Why no decision can be made for the binding as it is written."""
    if binding.faults:
        return "; ".join(binding.faults)
    if binding.placement is None:
        return None
    if binding.replicas < 0:
        return f"spec.replicas: {binding.replicas} is negative"
    for at, component in enumerate(binding.components):
        if component.replicas < 0:
            return f"spec.components[{at}].replicas: {component.replicas} is negative"
    if binding.placement.cluster_affinities == ():
        return "spec.placement.clusterAffinities: is empty; give it a term, or leave it out to allow every cluster"
    return None


def _replicas_changed(binding: Binding, placement: Placement, has_sets: bool) -> bool:
    scheduling = placement.replica_scheduling
    if scheduling is None:
        return False
    if has_sets and not binding.targets:
        return True
    if scheduling.type == "Duplicated":
        return any(replicas != binding.replicas for replicas in binding.targets.values())
    return scheduling.type == "Divided" and sum(binding.targets.values()) != binding.replicas
