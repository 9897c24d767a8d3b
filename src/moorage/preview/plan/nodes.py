"""What a plan has to say about nodes and devices that it cannot see."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

from moorage.api import declared_pools, resources, sharing
from moorage.api.cluster import Cluster
from moorage.decision import device_notices
from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.preview.input.manifests import Finding, some


def notices(decider: Decider, decision: Decision, after: Mapping[str, int]) -> dict[Hashable, Finding]:
    binding, clusters = decision.binding, decider.clusters.clusters
    said = [each.message.removesuffix(".") for each in decision.notices if each.reason == device_notices.REASON]
    # Most selectors, such as that for Linux, hold everywhere. One beside a device names a model.
    is_unknown = bool(said) or any(map(resources.is_device, resources.demand(binding.pods(1))))
    if decider.sees_nodes and not decider.has_estimators and any(each.pod.claim.selects for each in binding.pods(1)):
        unknown = [name for name in sharing.added(binding, after) if name in clusters and not clusters[name].pools]
        if unknown:
            said.append(
                f"its pods select nodes, and nothing is known of the nodes of {some(unknown, 3)}. Declare their pools "
                f"in the annotation {declared_pools.ANNOTATION}, or pass --enable-scheduler-estimator"
            )
    return {(binding.key, each): Finding(each, subject=str(binding.key), is_unknown=is_unknown) for each in said}


def faults(clusters: Iterable[Cluster]) -> Iterator[Finding]:
    for each in clusters:
        if fault := each.declared.fault:
            yield Finding(f"{fault}. It is judged by its summary", subject=f"Cluster {each.name}")
