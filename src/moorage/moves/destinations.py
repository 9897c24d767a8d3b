"""The clusters that a move must not give replicas to, though the scheduler's filters may let them pass."""

from collections.abc import Mapping

from moorage.api import move as records
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.move import Intent
from moorage.fleet.fleet import Fleet


def is_draining(cluster: Cluster, binding: Binding | None = None) -> bool:
    """For a binding, only if it does not tolerate the taint: it would come straight back."""
    tolerations = binding.placement.cluster_tolerations if binding and binding.placement else ()
    return any(taint.key == records.DRAIN_TAINT and taint.repels(tolerations) for taint in cluster.taints)


def unfit(cluster: Cluster, binding: Binding, *, minds_taints: bool = True) -> str | None:
    """Karmada's filter passes a tainted cluster that is a target already. Only `minds_taints` does not."""
    tolerations = binding.placement.cluster_tolerations if binding.placement else ()
    if not cluster.ready or cluster.faults:
        return "is not ready"
    for taint in cluster.taints:
        if (minds_taints or taint.effect == "NoExecute") and taint.repels(tolerations):
            return f"has the taint {taint}"
        if taint.evicts_in_time(tolerations):
            return f"has the taint {taint}, which is tolerated only for a while"
    return None


def caps(binding: Binding, intent: Intent, held: Mapping[str, int], fleet: Fleet) -> dict[str, tuple[int, str]]:
    """Such a cluster may keep what it has `held`, and one that is being drained nothing."""
    found = {}
    suspects = fleet.cached(caps, lambda: [each for each in fleet if each.taints or each.faults or not each.ready])
    for cluster in (*filter(None, map(fleet.get, intent.avoid)), *suspects):
        name = cluster.name
        if intent.cause == records.DRAIN and is_draining(cluster, binding):
            found[name] = 0, "is being drained"
        elif name in held and not binding.is_counted:
            continue
        elif why := unfit(cluster, binding, minds_taints=intent.was_asked or name not in held):
            found[name] = held.get(name, 0), why
        elif name in intent.avoid:
            found[name] = held.get(name, 0), "has failed to run it lately"
    return found
