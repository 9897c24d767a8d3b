"""Objects without replicas, such as ConfigMaps and Services, stay in a cluster while workloads there may need them."""

from collections.abc import Iterable

from moorage.api import jobs, reports
from moorage.api.binding import Binding
from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.safety import threats
from moorage.safety.check import Cause


def needed(binding: Binding, clusters: Iterable[str], decider: Decider, *, any_policy: bool) -> dict[str, Binding]:
    """For each of these clusters that is up, a workload that runs there, of the object's namespace and policy."""
    found = {}
    for name in clusters:
        if reports.is_up(decider.clusters.clusters.get(name)):
            for peer in _peers(binding, decider):
                if name in peer.targets and runs_in(peer, name) and (any_policy or _same_policy(peer, binding)):
                    found[name] = peer
                    break
    return found


def outlasts(decision: Decision, decider: Decider) -> bool:
    """Whether an object would leave a workload of its policy that may be held in that cluster."""
    binding, after = decision.binding, decision.targets
    if binding.is_workload or after is None or not (leaving := binding.targets.keys() - after.keys()):
        return False
    check = decider.check
    peers = (each for each in _peers(binding, decider) if _same_policy(each, binding))
    staying = (each for each in peers if any(name in each.targets and runs_in(each, name) for name in leaving))
    return any(threats.refused(check.threats(each, {}, Cause(is_surged=False))) for each in staying)


def runs_in(binding: Binding, cluster: str) -> bool:
    if binding.is_workload:
        has_pods = bool(binding.targets.get(cluster)) or not binding.is_counted
    else:
        has_pods = binding.is_job or bool((member := reports.by_cluster(binding).get(cluster)) and member.active)
    return has_pods and not binding.deleting and cluster not in jobs.finished_in(binding)


def _peers(binding: Binding, decider: Decider) -> Iterable[Binding]:
    near = decider.bindings.in_namespace(binding.namespace) if binding.namespace else decider.bindings
    return (each for each in near if each.key != binding.key)


def _same_policy(one: Binding, other: Binding) -> bool:
    return bool(one.policy_id) and one.policy_id == other.policy_id
