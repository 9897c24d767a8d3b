"""How many more sets of pods the ResourceQuotas of a namespace would admit."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from moorage.api.resources import is_node_resource
from moorage.estimator.member.demand import UNLIMITED, nanos_of
from moorage.estimator.member.namespaced import Namespaced
from moorage.estimator.member.objects import ResourceQuota, Scope
from moorage.estimator.member.question import PodGroup, Workload
from moorage.schema.quantity import amount


class Quota(NamedTuple):
    scopes: tuple[Scope, ...]
    left: dict[str, int]

    def charge_for(self, groups: Iterable[PodGroup]) -> Counter[str]:
        charge: Counter[str] = Counter()
        for group in groups:
            if group.replicas and all(_in_scope(group, scope) for scope in self.scopes):
                charge.update({resource: size * group.replicas for resource, size in group.demand})
        return charge


def reduce_quota(quota: ResourceQuota) -> Quota:
    left: dict[str, int] = {}
    for entry in quota.status.hard.keys() & quota.status.used.keys():
        resource = entry.removeprefix("requests.")
        if is_node_resource(resource):
            amount_left = amount(resource, nanos_of(quota.status.hard[entry]) - nanos_of(quota.status.used[entry]))
            left[resource] = min(amount_left, left.get(resource, amount_left))
    return Quota((*map(Scope, quota.spec.scopes), *quota.spec.scope_selector.match_expressions), left)


class Quotas(Namespaced[Quota]):
    def limit(self, workload: Workload, assumed: Sequence[Workload]) -> int:
        limit = UNLIMITED
        neighbours = [group for other in assumed if other.namespace == workload.namespace for group in other.groups]
        for quota in self.within(workload.namespace).values():
            promised = quota.charge_for(neighbours)
            for resource, size in quota.charge_for(workload.groups).items():
                if resource in quota.left:
                    limit = min(limit, (quota.left[resource] - promised[resource]) // size)
        return max(0, limit)


def _in_scope(group: PodGroup, scope: Scope) -> bool:
    """A request does not show deadlines or pod affinity; the pods are taken to have neither."""
    if scope.scope_name in ("BestEffort", "NotBestEffort"):
        best_effort = not any(resource in ("cpu", "memory") for resource, _ in group.demand)
        return best_effort == (scope.scope_name == "BestEffort")
    if scope.scope_name == "PriorityClass":
        if scope.operator in ("Exists", "DoesNotExist"):
            return bool(group.priority_class) == (scope.operator == "Exists")
        listed = bool(group.priority_class) and group.priority_class in scope.values
        return listed == (scope.operator == "In")
    return scope.scope_name == "NotTerminating"
