"""Empties the clusters that have the drain taint, of every kind of object."""

from collections.abc import Callable, Collection, Mapping

from moorage.api import jobs
from moorage.api import move as records
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.kinds import Kinds
from moorage.descheduler import prediction, readiness
from moorage.descheduler.prediction import Predictor
from moorage.descheduler.proposals import Held, Proposal, Reason
from moorage.moves import companions, destinations, overlap

HOLDS_DATA = Kinds(
    "Namespace.", "PersistentVolume.", "PersistentVolumeClaim.", "CustomResourceDefinition.apiextensions.k8s.io"
)
_SHORTEST_PAUSE = 60.0


def why_it_stays(binding: Binding, cluster: str, opted_in: Kinds) -> str | None:
    """Of what runs nothing, and so is in no one's way."""
    if cluster in jobs.finished_in(binding):
        return "it has finished"
    if binding.resource in HOLDS_DATA and binding.resource not in opted_in:
        return "deleting it would delete what it holds"
    return None


class Drain:
    name = records.DRAIN
    moves_running_replicas = True

    def __init__(self, *, opted_in: Kinds, cool_down: float, clock: Callable[[], float]) -> None:
        self.opted_in, self._pause, self._clock = opted_in, max(cool_down, _SHORTEST_PAUSE), clock

    def leaving(self, binding: Binding, clusters: Mapping[str, Cluster]) -> list[str]:
        return [
            name
            for name in binding.targets
            if name in clusters and destinations.is_draining(clusters[name])
            if not why_it_stays(binding, name, self.opted_in)
        ]

    def concerns(self, binding: Binding, predictor: Predictor) -> bool:
        """Not while it is on its way."""
        move = records.under_way(binding)
        is_moving = records.request(binding) or (move and (move.state == "Moving" or move.goal != binding.targets))
        return not (is_moving or binding.deleting) and bool(self.leaving(binding, predictor.decider.clusters.clusters))

    async def propose(self, binding: Binding, predictor: Predictor) -> Proposal:
        leaving = self.leaving(binding, predictor.decider.clusters.clusters)
        self._require_movable(binding, leaving, predictor)
        intent = predictor.intent(binding, self.name, f"{', '.join(leaving)} is being drained")
        opted_in, last = binding.resource in self.opted_in, records.of(binding)
        if last and last.state == "GivenUp" and last.intent.cause == self.name:
            if self._clock() - last.since.timestamp() < self._pause:
                raise Held(Reason.GIVEN_UP, f"its move was given up, and will be tried again: {last.why}")
            try:
                return await predictor.ask(binding, prediction.avoiding(intent, last.tried), opted_in=opted_in)
            except Held:
                pass  # There is no other cluster, so the same ones are tried again.
        try:
            proposal = await predictor.ask(binding, intent, opted_in=opted_in)
        except Held:
            if _names_only(binding, leaving):
                raise Held(Reason.NAMED_BY_POLICY, f"its policy names only {', '.join(leaving)}") from None
            raise
        has_nothing_to_add = not binding.is_workload and proposal.expected.keys() <= binding.targets.keys()
        if has_nothing_to_add and (needed := companions.needed(binding, leaving, predictor.decider, any_policy=True)):
            raise Held(Reason.NEEDED, f"workloads that may need it still run in {', '.join(needed)}")
        return proposal

    def made(self, move: Proposal) -> None:
        """The binding itself shows all there is to know."""

    def forget_all_but(self, bindings: Mapping[Key, Binding]) -> None:
        """Nothing is remembered."""

    def _require_movable(self, binding: Binding, leaving: Collection[str], predictor: Predictor) -> None:
        decider = predictor.decider
        if binding.is_job:
            raise Held(Reason.JOB_RUNNING, "it is a job that has not finished")
        readiness.require_active(binding)
        if binding.scheduler_name not in decider.profiles or not binding.is_claimed or binding.placement is None:
            raise Held(Reason.OTHER_SCHEDULER, f"it is not placed by {' or '.join(decider.profiles)}")
        if records.passed_over(binding):
            raise Held(Reason.OTHER_SCHEDULER, "its scheduler makes no moves; Drain needs Moorage's")
        if not all(destinations.is_draining(decider.clusters.clusters[name], binding) for name in leaving):
            raise Held(Reason.EXCLUDED, f"its policy tolerates the taint {records.DRAIN_TAINT}")
        if binding.preserves_resources:
            raise Held(Reason.EXCLUDED, "its policy has preserveResourcesOnDeletion, so the old copy would run on")
        if why := overlap.obstacle_to_any_move(binding):
            raise Held(Reason.CANNOT_OVERLAP, why)
        if binding.is_fresh or binding.last_scheduled_time is None:
            failed = binding.scheduled is not None and not binding.is_scheduled
            raise Held(
                Reason.NOWHERE_TO_GO if failed else Reason.UNSETTLED, readiness.unsettled(binding, decider) or ""
            )


def _names_only(binding: Binding, clusters: Collection[str]) -> bool:
    placement = binding.placement
    terms = [each for term in (placement and placement.cluster_affinities) or () for each in (term, *term.overflow)]
    affinities = [placement.cluster_affinity] if placement and placement.cluster_affinity else terms
    return bool(affinities) and all(
        each.cluster_names and set(each.cluster_names) <= set(clusters) for each in affinities
    )
