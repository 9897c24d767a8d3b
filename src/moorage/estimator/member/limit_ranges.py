"""The requests that a namespace's LimitRanges add to a pod as it is admitted."""

from moorage.estimator.member.demand import SLOTS, demand_of, nanos_of
from moorage.estimator.member.namespaced import Namespaced
from moorage.estimator.member.objects import LimitRange
from moorage.estimator.member.question import PodGroup, Workload

Defaults = dict[str, int]


def reduce_limit_range(limit_range: LimitRange) -> Defaults:
    """The API server has already filled `defaultRequest` in from `default`, `max` and `min`."""
    containers = [limit for limit in limit_range.spec.limits if limit.type == "Container"]
    nanos = {resource: nanos_of(text) for limit in containers for resource, text in limit.default_request.items()}
    return {resource: size for resource, size in demand_of(nanos) if resource != SLOTS}


class LimitRanges(Namespaced[Defaults]):
    def admit(self, workload: Workload, namespace: str) -> Workload:
        """A request shows a pod's totals and not its containers, so a default is added once, where there is none."""
        defaults: Defaults = {}
        for limit_range in self.within(namespace).values():
            # Which of several applies is left open by Kubernetes. The largest promises the least.
            defaults |= {resource: max(size, defaults.get(resource, 0)) for resource, size in limit_range.items()}
        if not defaults:
            return workload
        groups = (_with_defaults(group, defaults) for group in workload.groups)
        return workload._replace(groups=tuple(groups))


def _with_defaults(group: PodGroup, defaults: Defaults) -> PodGroup:
    missing = {resource: size for resource, size in defaults.items() if resource not in group.requested}
    return group._replace(demand=tuple(sorted([*group.demand, *missing.items()])))
