"""What the members' reports prove. None is dated, so each is compared with what its cluster was given."""

from collections.abc import Iterable, Mapping

from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.kinds import Kinds
from moorage.api.members import MemberStatus

# These leave out a count that is 0. Of other kinds, a missing count says nothing.
ALWAYS_COUNTING = Kinds("Deployment.apps", "StatefulSet.apps", "ReplicaSet.apps")


def by_cluster(binding: Binding) -> Mapping[str, MemberStatus]:
    return {member.cluster: member for member in binding.members}


def has_ready_count(binding: Binding) -> bool:
    """`Healthy` is no substitute: Karmada says so of every kind that it has no health interpreter for."""
    return binding.resource in ALWAYS_COUNTING or any(each.ready_replicas is not None for each in binding.members)


def is_up(cluster: Cluster | None) -> bool:
    """What a cluster last reported stays in the binding after the cluster has failed."""
    return cluster is not None and cluster.ready and not cluster.terminating


def ready(binding: Binding, clusters: Mapping[str, Cluster]) -> dict[str, int]:
    """The ready replicas of each target that is up and has any."""
    return {
        each.cluster: count
        for each in binding.members
        if (count := min(each.ready_replicas or 0, binding.targets.get(each.cluster, 0))) > 0
        if is_up(clusters.get(each.cluster))
    }


def in_order_of_worth(
    binding: Binding, held: Mapping[str, int], clusters: Iterable[Cluster | None]
) -> tuple[dict[str, int], dict[str, int]]:
    """The replicas `held` in those of these clusters that are up, and of them the ones that are ready or may be."""
    up, members = {each.name: held[each.name] for each in clusters if each and is_up(each)}, by_cluster(binding)
    if not has_ready_count(binding) or not any(each.ready_replicas for each in members.values()):
        return up, up
    counts = {
        name: (each.ready_replicas or 0) if each.has_status else up.get(name, 0) for name, each in members.items()
    }
    return up, {name: min(count, counts.get(name, 0)) for name, count in up.items()}


def may_serve(binding: Binding, cluster: str) -> bool:
    """Whether a copy has ready replicas, or may have: its report was cleared, or its kind reports no count."""
    member = by_cluster(binding).get(cluster)
    if member is None or member.has_status:
        return bool(member and member.ready_replicas) or not has_ready_count(binding)
    return True


def serves(member: MemberStatus | None, replicas: int) -> bool:
    """Health alone would not do: after a target's count changes, it stays `Healthy` until the member reports again."""
    if member is None or member.health != "Healthy":
        return False
    return member.ready_replicas == replicas and member.replicas in (None, replicas)


def outdated(binding: Binding) -> dict[str, int]:
    """The reports of more replicas than their cluster has been given, each with that count.

    Such a report is from before a reduction or an outage. Given more again, the cluster could seem ready at once.
    """
    return {
        each.cluster: count
        for each in binding.members
        if (count := max(each.replicas or 0, each.ready_replicas or 0)) > binding.targets.get(each.cluster, 0)
    }


def unchanged(binding: Binding, were_outdated: Mapping[str, int]) -> dict[str, int]:
    """Those of the reports that still show this many replicas, all ready."""
    members = by_cluster(binding)
    return {name: count for name, count in were_outdated.items() if serves(members.get(name), count)}
