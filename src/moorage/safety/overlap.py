"""Which workloads may run in an old and a new cluster at once, and can show when the new copy is ready."""

from moorage.api import reports
from moorage.api.binding import Binding
from moorage.api.facts import RETAIN_REPLICAS, Facts


def obstacle(binding: Binding, facts: Facts, *, opted_in: bool) -> str | None:
    """Why a workload is not surged."""
    if why := obstacle_to_any_move(binding):
        return why
    if binding.is_job:
        return "it is a job, which would start over"
    if facts.has_fixed_count:
        return f"each member keeps its own count of replicas, under the label {RETAIN_REPLICAS}"
    if not binding.is_workload:
        return "Karmada has no interpreter that counts its replicas"
    if binding.failover.purges_directly:
        return "its policy has purgeMode Directly, so it must not run twice"
    if not binding.is_counted:
        return "it has several pod templates, and no one count of replicas"
    if not reports.has_ready_count(binding):
        return "its members report no readyReplicas"
    if binding.resource.kind == "StatefulSet" and not opted_in:
        return "it is a StatefulSet, which additionalKinds does not list"
    return None


def obstacle_to_any_move(binding: Binding) -> str | None:
    """Why nothing but its own policy or a failover should move it."""
    if binding.failover.preserves_state:
        return "its policy has statePreservation, and only Karmada's failover carries that state along"
    return None
