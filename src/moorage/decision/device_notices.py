"""What a decision could not count of a workload's devices. It is said, and never taken for none."""

from collections.abc import Iterator, Mapping

from moorage import placing
from moorage.api import resources, sharing
from moorage.api.cluster import Cluster
from moorage.decision.decide import Decision
from moorage.framework.run import Notice

REASON = "DevicesNotCounted"


def of(decision: Decision, doubt: str, clusters: Mapping[str, Cluster]) -> Iterator[Notice]:
    binding = decision.binding
    if doubt:
        yield Notice(REASON, f"It may take devices that are not counted: {doubt}.")
    added = [clusters[name] for name in sharing.added(binding, decision.targets or {}) if name in clusters]
    for name in filter(resources.is_device_class, resources.demand(binding.pods(1))):
        if blind := [each.name for each in added if _does_not_count(each, name)]:
            device_class = name.removeprefix(resources.DEVICE_CLASS)
            yield Notice(REASON, f"The devices of the class {device_class} are not counted in {placing.some(blind)}.")


def _does_not_count(cluster: Cluster, resource: str) -> bool:
    return cluster.summary.is_uncounted(resource) and not any(resource in each.shape.node for each in cluster.pools)
