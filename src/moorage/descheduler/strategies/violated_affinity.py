"""Moves a divided workload off the clusters that its policy no longer selects."""

from collections.abc import Mapping, Sequence

from moorage.api import move as records
from moorage.api.affinity import Affinity
from moorage.api.binding import Binding, Key
from moorage.api.kinds import Kinds
from moorage.api.placement import Strategy
from moorage.descheduler.handover import planning
from moorage.descheduler.prediction import Predictor
from moorage.descheduler.proposals import Proposal


class ViolatedAffinity:
    """The scheduler itself takes a Duplicated workload off such a cluster."""

    name = "ViolatedAffinity"
    moves_running_replicas = True

    def __init__(self, *, kinds: Kinds) -> None:
        self._kinds = kinds

    def concerns(self, binding: Binding, predictor: Predictor) -> bool:
        return (
            binding.resource in self._kinds
            and predictor.can_predict(binding)
            and bool(self._violations(binding, predictor))
        )

    async def propose(self, binding: Binding, predictor: Predictor) -> Proposal | None:
        violations = self._violations(binding, predictor)
        if not violations:
            return None
        predictor.require_movable(binding)
        # A profile may have no filter on affinities, and then the scheduler sees nothing wrong.
        cycles = [attempt.cycle for attempt in (await predictor.decider.as_karmada().decide(binding)).attempts]
        if cycles and (cycles[0].feasible & cycles[0].fleet.named(violations)).any():
            return None
        why = "; ".join(f"{cluster} {mismatch}" for cluster, mismatch in violations.items())
        if not records.passed_over(binding):
            return await predictor.ask(binding, predictor.intent(binding, self.name, why))
        proposal, _ = await planning.plan(predictor, binding, violations, self.name, fresh=False, why=why)
        return proposal

    def made(self, move: Proposal) -> None:
        """The binding itself shows all there is to know."""

    def forget_all_but(self, bindings: Mapping[Key, Binding]) -> None:
        """Nothing is remembered."""

    def _violations(self, binding: Binding, predictor: Predictor) -> dict[str, str]:
        """What is wrong with each offending target. One that is gone or unreadable is not known to offend."""
        affinities, clusters = _in_force(binding), predictor.decider.clusters.clusters
        karmada = predictor.decider.karmada
        return {
            name: affinities[0].mismatch(cluster, karmada) or ""
            for name, replicas in binding.targets.items()
            if replicas and affinities and (cluster := clusters.get(name)) and not cluster.faults
            if not any(affinity.matches(cluster, karmada) for affinity in affinities)
        }


def _in_force(binding: Binding) -> Sequence[Affinity]:
    placement = binding.placement
    if placement is None or placement.strategy in (Strategy.DUPLICATED, None):
        return ()
    if placement.cluster_affinity is not None:
        return (placement.cluster_affinity,)
    in_use = placement.term(binding.observed_term)
    terms = (in_use,) if in_use else placement.cluster_affinities or ()
    return [affinity for term in terms for affinity in (term, *term.overflow)]
