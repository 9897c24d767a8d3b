"""Empties the clusters that have the drain taint, of every kind of object."""

from collections.abc import Collection, Mapping

from moorage.api import move as records
from moorage.api.binding import Binding, Key
from moorage.api.kinds import Kinds
from moorage.descheduler import prediction, readiness
from moorage.descheduler.prediction import Predictor
from moorage.descheduler.proposals import Proposal
from moorage.moves import companions, draining
from moorage.moves.held import Held, Reason
from moorage.safety.check import Check

_SHORTEST_PAUSE = 60.0


class Drain:
    name = records.DRAIN
    moves_running_replicas = True

    def __init__(self, *, opted_in: Kinds, cool_down: float) -> None:
        self.opted_in, self._pause = opted_in, max(cool_down, _SHORTEST_PAUSE)

    def leaving(self, binding: Binding, check: Check) -> list[str]:
        clusters = check.clusters
        return [
            name
            for name in binding.targets
            if name in clusters and records.is_draining(clusters[name])
            if not draining.why_it_stays(binding, name, check, opted_in=binding.resource in self.opted_in)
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
            if predictor.decider.clock.now() - last.since.timestamp() < self._pause:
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
        draining.require_movable(binding, leaving, decider, opted_in=binding.resource in self.opted_in)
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
