"""Objects without replicas, such as ConfigMaps and Services, stay in a cluster while workloads there may need them."""

from collections.abc import Iterable

from moorage.api import jobs
from moorage.api.binding import Binding
from moorage.decision.decider import Decider
from moorage.moves import reports


def needed(binding: Binding, clusters: Iterable[str], decider: Decider, *, any_policy: bool) -> dict[str, Binding]:
    """For each of these clusters that is up, a workload that runs there, of the object's namespace and policy."""
    found = {}
    for name in clusters:
        if reports.is_up(decider.clusters.clusters.get(name)):
            peers = decider.bindings.in_namespace(binding.namespace) if binding.namespace else decider.bindings
            for peer in peers:
                if name in peer.targets and runs_in(peer, name) and (any_policy or _same_policy(peer, binding)):
                    found[name] = peer
                    break
    return found


def runs_in(binding: Binding, cluster: str) -> bool:
    has_pods = binding.is_workload and (bool(binding.targets.get(cluster)) or not binding.is_counted)
    return has_pods and not binding.deleting and cluster not in jobs.finished_in(binding)


def _same_policy(one: Binding, other: Binding) -> bool:
    return bool(one.policy_id) and one.policy_id == other.policy_id
