"""Whether a binding may be touched at all, and whether its members run what it asks for."""

from collections.abc import Mapping

from moorage.api.binding import Binding, MemberStatus
from moorage.decision.decider import Decider
from moorage.decision.need import Need
from moorage.descheduler.moves import Held, Reason

# These leave out a count that is 0. Of other kinds, a missing count says nothing.
_ALWAYS_COUNTING = ("Deployment", "StatefulSet", "ReplicaSet")


def require_settled(binding: Binding, decider: Decider) -> None:
    if binding.deleting:
        raise Held(Reason.DELETING)
    if binding.suspended or binding.dispatch_suspended:
        raise Held(Reason.SUSPENDED)
    if why := unsettled(binding, decider):
        raise Held(Reason.UNSETTLED, why)


def unsettled(binding: Binding, decider: Decider) -> str | None:
    """What its scheduler still has to do for it, if anything."""
    if (need := decider.assess(binding)) not in (Need.SETTLED, Need.FOLLOWS_FLEET):
        return str(need.value)
    if binding.scheduled is not None and not binding.is_scheduled:
        return f"its last decision failed with {binding.scheduled.reason}"
    if binding.observed_generation != binding.generation:
        return "its scheduler has not seen its latest change"
    return None


def members(binding: Binding) -> Mapping[str, MemberStatus]:
    return {member.cluster: member for member in binding.members}


def not_serving(binding: Binding) -> list[str]:
    """The targets that do not report all their replicas as ready.

    Health alone would not do: after a target's count changes, it stays `Healthy` until the member reports again.
    """
    reports, resource = members(binding), binding.resource
    counts = resource.api_version.startswith("apps/") and resource.kind in _ALWAYS_COUNTING
    return [
        cluster
        for cluster, replicas in binding.targets.items()
        if replicas and not _serves(reports.get(cluster), replicas, always_counts=counts)
    ]


def _serves(member: MemberStatus | None, replicas: int, *, always_counts: bool) -> bool:
    if member is None or member.health != "Healthy":
        return False
    counts = (member.replicas, member.ready_replicas)
    return all(count == replicas or (count is None and not always_counts) for count in counts)
