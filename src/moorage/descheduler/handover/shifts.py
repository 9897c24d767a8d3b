"""The cap on replicas that move without grace, beside a scheduler that makes no moves.

Karmada keeps a copy running only for a cluster that loses all its replicas. Any other is scaled down at once, while
the replacements are still starting. A scheduler cannot be asked to go part of the way, so a shift beyond the cap is
written as a complete placement between the present one and the scheduler's.
"""

from collections.abc import Mapping

from moorage.fleet.division import by_name, surplus


def allowance(replicas: int, percent: int) -> int:
    return max(1, replicas * percent // 100)


def shifted(present: Mapping[str, int], goal: Mapping[str, int]) -> dict[str, int]:
    """What the clusters that keep some replicas give up."""
    return {cluster: count for cluster, count in surplus(present, goal).items() if goal.get(cluster)}


def towards(
    present: Mapping[str, int], goal: Mapping[str, int], allowed: int, least: Mapping[str, int]
) -> dict[str, int] | None:
    """Targets with the same total, each between its present count and its goal, that shift at most `allowed`.

    A cluster that has no replicas yet gets none or its `least`. None when that cannot be.
    """
    owed = shifted(present, goal)
    given_up = by_name(min(allowed, sum(owed.values())), owed)
    targets = {cluster: present[cluster] - given_up.get(cluster, 0) for cluster in goal if cluster in present}
    targets = {cluster: count if goal[cluster] else 0 for cluster, count in targets.items()}
    loose = sum(present.values()) - sum(targets.values())
    # New clusters come first, since spread is the usual reason for having them.
    new = [cluster for cluster, count in goal.items() if count and not targets.get(cluster)]
    for cluster in sorted(new, key=lambda cluster: -goal[cluster]):
        if (first := min(goal[cluster], max(1, least.get(cluster, 0)))) <= loose:
            targets[cluster] = first
            loose -= first
    lacking = {cluster: count for cluster, count in surplus(goal, targets).items() if targets.get(cluster)}
    if loose > sum(lacking.values()):
        return None
    for cluster, count in by_name(loose, lacking).items():
        targets[cluster] += count
    return targets
