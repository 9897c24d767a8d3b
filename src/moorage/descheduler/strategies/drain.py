"""Empties the clusters that have the drain taint, of every kind of object."""

from collections.abc import Callable, Collection, Mapping

from moorage.api import jobs, natures
from moorage.api import move as records
from moorage.api.binding import Binding, Key
from moorage.api.kinds import Kinds
from moorage.api.losses import Loss
from moorage.api.natures import Nature
from moorage.descheduler import prediction, readiness
from moorage.descheduler.prediction import Predictor
from moorage.descheduler.proposals import Held, Proposal, Reason
from moorage.moves import companions
from moorage.safety import overlap, threats
from moorage.safety.check import Cause, Check
from moorage.safety.threats import Threat

_SHORTEST_PAUSE = 60.0


def why_it_stays(binding: Binding, cluster: str, check: Check, *, opted_in: bool = False) -> str | None:
    """Why a drain skips an object that runs nothing."""
    if cluster in jobs.finished_in(binding):
        return "it has finished"
    if natures.of(binding.resource) in (Nature.VOLUME, Nature.CONTAINER):
        return threats.why_held(_threats(binding, cluster, check, opted_in)) or None
    return None


def require_harmless(binding: Binding, cluster: str, check: Check, *, opted_in: bool = False) -> None:
    """What leaving the cluster loses, wherever it goes. Raises `Held`."""
    if found := threats.refused(_threats(binding, cluster, check, opted_in)):
        # A Job that has finished stays, with its volumes. A bare Pod need never finish.
        will_end = (binding.is_job or len(found) == 1) and binding.resource.kind != "Pod"
        is_waited_for = will_end and any(each.loss is Loss.RUNNING_WORK for each in found)
        raise Held(Reason.JOB_RUNNING if is_waited_for else Reason.WOULD_LOSE, threats.why_held(found))


def _threats(binding: Binding, cluster: str, check: Check, opted_in: bool) -> list[Threat]:
    others = {name: count for name, count in binding.targets.items() if name != cluster}
    return check.threats(binding, others, Cause(records.DRAIN, opted_in=opted_in))


class Drain:
    name = records.DRAIN
    moves_running_replicas = True

    def __init__(self, *, opted_in: Kinds, cool_down: float, clock: Callable[[], float]) -> None:
        self.opted_in, self._pause, self._clock = opted_in, max(cool_down, _SHORTEST_PAUSE), clock

    def leaving(self, binding: Binding, check: Check) -> list[str]:
        clusters = check.clusters
        return [
            name
            for name in binding.targets
            if name in clusters and records.is_draining(clusters[name])
            if not why_it_stays(binding, name, check, opted_in=binding.resource in self.opted_in)
        ]

    def concerns(self, binding: Binding, predictor: Predictor) -> bool:
        """Not while it is on its way."""
        move = records.under_way(binding)
        is_moving = records.request(binding) or (move and (move.state == "Moving" or move.goal != binding.targets))
        return not (is_moving or binding.deleting) and bool(self.leaving(binding, predictor.decider.check))

    async def propose(self, binding: Binding, predictor: Predictor) -> Proposal:
        leaving = self.leaving(binding, predictor.decider.check)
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
        for name in leaving if binding.is_job else ():
            require_harmless(binding, name, decider.check)  # It is waited for, whoever has placed it.
        readiness.require_active(binding)
        if binding.scheduler_name not in decider.profiles or not binding.is_claimed or binding.placement is None:
            raise Held(Reason.OTHER_SCHEDULER, f"it is not placed by {' or '.join(decider.profiles)}")
        if records.passed_over(binding):
            raise Held(Reason.OTHER_SCHEDULER, "its scheduler makes no moves; Drain needs Moorage's")
        if not all(records.is_draining(decider.clusters.clusters[name], binding) for name in leaving):
            raise Held(Reason.EXCLUDED, f"its policy tolerates the taint {records.DRAIN_TAINT}")
        if binding.preserves_resources:
            raise Held(Reason.EXCLUDED, "its policy has preserveResourcesOnDeletion, so the old copy would run on")
        if why := overlap.obstacle_to_any_move(binding):
            raise Held(Reason.CANNOT_OVERLAP, why)
        for name in leaving:
            require_harmless(binding, name, decider.check, opted_in=binding.resource in self.opted_in)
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
