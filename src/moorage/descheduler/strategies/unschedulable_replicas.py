"""Takes back replicas that no node of their member will take, so that the scheduler places them elsewhere."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from moorage.api import applied, placement, pools
from moorage.api.binding import Binding, Key, Resource
from moorage.api.cluster import Cluster
from moorage.api.kinds import Kinds
from moorage.api.members import MemberStatus
from moorage.api.reports import by_cluster
from moorage.descheduler import readiness
from moorage.descheduler.handover import planning
from moorage.descheduler.prediction import Predictor
from moorage.descheduler.proposals import Proposal
from moorage.moves.held import Held, Reason
from moorage.state import census

# Static weights would put the same replicas straight back.
_DIVIDED_BY_CAPACITY = (placement.Strategy.DYNAMIC_WEIGHT, placement.Strategy.AGGREGATED)
# By then the scheduler has given up on the pool too.
_REST_BEGINS = 30.0


class StuckCounts(Protocol):
    async def unschedulable(self, clusters: Iterable[str], resource: Resource, threshold: float) -> dict[str, int]: ...


class _Reduction(NamedTuple):
    """One cluster's last reduction, and what it rested on."""

    uid: str
    generation: int
    """Of the binding before the write, by which a cache that lags behind is known."""
    left: int
    member: MemberStatus
    stuck: int


class UnschedulableReplicas:
    name = "UnschedulableReplicas"
    moves_running_replicas = False

    def __init__(self, estimators: StuckCounts, *, kinds: Kinds, threshold: float) -> None:
        self._estimators, self._kinds, self._threshold = estimators, kinds, threshold
        self._reductions: dict[Key, dict[str, _Reduction]] = {}

    def concerns(self, binding: Binding, predictor: Predictor) -> bool:
        if binding.resource not in self._kinds:
            return False
        in_force = applied.parse(binding.annotations.get(applied.ANNOTATION, ""))
        return in_force is not None and in_force.strategy in _DIVIDED_BY_CAPACITY and bool(_short(binding))

    async def propose(self, binding: Binding, predictor: Predictor) -> Proposal | None:
        readiness.require_settled(binding, predictor.decider)
        reports, earlier = by_cluster(binding), self._reductions.get(binding.key, {})
        for cluster, replicas in binding.targets.items():
            if cluster in reports and _is_behind(binding, reports[cluster], earlier.get(cluster)):
                raise Held(Reason.REDUCTION_PENDING, f"{cluster} does not run with {replicas} replica(s) yet")

        short = _short(binding)
        answers, clusters = dict[str, int](), predictor.decider.clusters.clusters
        for threshold, names in _by_threshold(short, clusters, self._threshold, predictor.decider.sees_nodes).items():
            answers |= await self._estimators.unschedulable(names, binding.resource, threshold)
        targets, held = dict(binding.targets), None
        for cluster, member in short.items():
            try:
                targets[cluster] = _left(binding, member, answers.get(cluster), earlier.get(cluster))
            except Held as why:
                held = why
        if targets != binding.targets:
            return await planning.shield(
                predictor, Proposal(binding=binding, targets=targets, expected=targets, stuck=answers), self.name
            )
        if held:
            raise held
        return None

    def made(self, move: Proposal) -> None:
        binding, short = move.binding, _short(move.binding)
        for cluster in [name for name, count in move.targets.items() if count < binding.targets[name]]:
            self._reductions.setdefault(binding.key, {})[cluster] = _Reduction(
                binding.uid, binding.generation, move.targets[cluster], short[cluster], move.stuck[cluster]
            )

    def forget_all_but(self, bindings: Mapping[Key, Binding]) -> None:
        """A reduction also stops mattering once its cluster is whole, or has been given another count."""
        for key, reductions in list(self._reductions.items()):
            binding = bindings.get(key)
            self._reductions[key] = {
                cluster: each
                for cluster, each in reductions.items()
                if binding and binding.uid == each.uid and cluster in _short(binding)
                if binding.targets[cluster] == each.left or binding.generation == each.generation
            }
            if not self._reductions[key]:
                del self._reductions[key]


def _by_threshold(
    names: Iterable[str], clusters: Mapping[str, Cluster], usual: float, sees_nodes: bool
) -> dict[float, list[str]]:
    """Karmada's estimator cannot tell whether a node is on its way, so a pool gets the time to add one."""
    found: dict[float, list[str]] = {}
    for name in names:
        cluster = clusters.get(name)
        may_grow = sees_nodes and cluster and not cluster.inventory and census.obtainable(cluster, resting=True)
        found.setdefault(max(usual, pools.NODE_SECONDS + _REST_BEGINS) if may_grow else usual, []).append(name)
    return found


def _short(binding: Binding) -> dict[str, MemberStatus]:
    """The targets with fewer ready replicas than they were given."""
    reports = by_cluster(binding)
    return {
        cluster: member
        for cluster, replicas in binding.targets.items()
        if ((member := reports.get(cluster) or MemberStatus(cluster)).ready_replicas or 0) < replicas
    }


def _is_behind(binding: Binding, member: MemberStatus, last: _Reduction | None) -> bool:
    """Whether the member still runs with a count from before. Its stuck replicas were then taken back already."""
    replicas = binding.targets[member.cluster]
    if member.replicas is None:
        return not member.applied and member.ready_replicas is None
    if member.replicas <= replicas:
        return False
    # A Deployment's rollout also has pods to spare, but never more of the new revision than its count.
    if _is_stateful_set(binding) or member.updated_replicas is None or member.updated_replicas > replicas:
        return True
    return last is not None and member.replicas >= (last.member.replicas or 0)


def _is_stateful_set(binding: Binding) -> bool:
    return (binding.resource.api_version, binding.resource.kind) == ("apps/v1", "StatefulSet")


def _left(binding: Binding, member: MemberStatus, stuck: int | None, last: _Reduction | None) -> int:
    """What a cluster keeps."""
    cluster, ready = member.cluster, member.ready_replicas or 0
    given = binding.targets[cluster]
    if stuck is None:
        raise Held(Reason.NO_ESTIMATE, f"the estimator of {cluster} gave no answer")
    if not stuck:
        return given
    if stuck > given:
        raise Held(Reason.REDUCTION_PENDING, f"{cluster} has {stuck} stuck pod(s) for {given} replica(s)")
    if last and last.left == given and stuck >= last.stuck:
        # The member chooses which pods go. A StatefulSet ends its highest ordinals, stuck or not.
        if ready < (last.member.ready_replicas or 0):
            raise Held(Reason.READY_REPLICAS_AT_RISK, f"the last reduction cost {cluster} ready pods, not stuck ones")
        if member.replicas is None:
            raise Held(Reason.REDUCTION_PENDING, f"{cluster} has as many stuck pods as before the last reduction")
    # A StatefulSet starts its pods in order, so those that wait behind a stuck one do not exist yet.
    started = min(given, member.replicas) if _is_stateful_set(binding) and member.replicas else given
    return max(started - stuck, ready)
