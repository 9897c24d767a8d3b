"""Whether given targets meet a placement's spread constraints."""

from collections.abc import Iterable, Iterator, Mapping

from moorage.api import affinity
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.placement import SpreadConstraint, Strategy

UNMET = "SpreadUnmet"
ANNOTATION = "moorage/spread-unmet"
"""Says how targets fall short that were written anyway. While it is there, the scheduler looks for better ones."""


def groups(constraint: SpreadConstraint, clusters: Iterable[Cluster]) -> set[str]:
    if constraint.label:
        return {each.labels[constraint.label] for each in clusters if constraint.label in each.labels}
    if constraint.field in ("", "cluster"):
        return {each.name for each in clusters}
    return {value for each in clusters for value in affinity.field_values(each, constraint.field)}


def too_few(binding: Binding, targets: Mapping[str, int], clusters: Mapping[str, Cluster]) -> Iterator[str]:
    """No more groups are expected than there are replicas to divide."""
    if (placement := binding.placement) is None or (binding.is_counted and not binding.replicas):
        return
    running = _running(binding, targets, clusters)
    is_divided = binding.is_counted and placement.strategy is not Strategy.DUPLICATED
    for each in placement.spread_constraints:
        found = len(groups(each, running))
        if found < (min(each.min_groups, binding.replicas) if is_divided else each.min_groups):
            yield f"the spread by {_name(each)} needs {each.min_groups} group(s), and it runs in {found}"


def faults(binding: Binding, targets: Mapping[str, int], clusters: Mapping[str, Cluster]) -> Iterator[str]:
    yield from too_few(binding, targets, clusters)
    running = _running(binding, targets, clusters)
    for each in binding.placement.spread_constraints if binding.placement else ():
        if 0 < each.max_groups < (found := len(groups(each, running))):
            yield f"the spread by {_name(each)} allows {each.max_groups} group(s), and it runs in {found}"
        if outside := [cluster.name for cluster in running if not groups(each, [cluster])]:
            yield f"{outside[0]} has no {_name(each)} to be spread by"


def _running(binding: Binding, targets: Mapping[str, int], clusters: Mapping[str, Cluster]) -> list[Cluster]:
    named = (clusters.get(name) for name, count in targets.items() if count or not binding.is_counted)
    return [each for each in named if each and not each.terminating]


def _name(constraint: SpreadConstraint) -> str:
    return f"label {constraint.label}" if constraint.label else constraint.field or "cluster"
