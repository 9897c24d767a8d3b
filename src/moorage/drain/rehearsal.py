"""What a drain would do, by the descheduler's own strategy on a snapshot with the taint."""

from collections.abc import Sequence

import msgspec

from moorage.api import history, losses
from moorage.api.binding import Binding
from moorage.api.kinds import Kinds
from moorage.api.losses import Loss
from moorage.decision.decider import Decider
from moorage.descheduler.configuration import DeschedulerConfiguration
from moorage.descheduler.failovers import Failovers
from moorage.descheduler.prediction import Predictor
from moorage.descheduler.strategies.drain import Drain
from moorage.drain import standing
from moorage.drain.standing import Stage, Standing
from moorage.moves import draining
from moorage.moves.held import Held, Reason
from moorage.safety import overlap


async def rehearse(
    decider: Decider, cluster: str, config: DeschedulerConfiguration, may_lose: frozenset[Loss] = frozenset()
) -> Sequence[Standing]:
    decider, chosen = decider.snapshot(), config.strategy(Drain.name)
    member = decider.clusters.clusters[cluster]
    taints = (*member.taints, draining.TAINT)
    annotations = {**member.annotations, losses.MAY_LOSE: losses.listed(may_lose)}
    decider.clusters.put(
        msgspec.structs.replace(member, taints=taints, annotations=annotations if may_lose else member.annotations)
    )
    strategy = Drain(opted_in=Kinds(*(chosen.additional_kinds if chosen else ())), cool_down=0)
    predictor, standings = Predictor(decider, config.limits.pace, Failovers(decider.clock)), []
    # Workloads first, so that it is known which of the other objects are still needed.
    for binding in sorted(decider.bindings.stored.values(), key=lambda each: (not each.is_workload, each.key)):
        if cluster in strategy.leaving(binding, decider.check) and strategy.concerns(binding, predictor):
            standings.append(await _try(binding, strategy, predictor, config))
        elif now := standing.of(binding, cluster, decider.check):
            standings.append(now)
    return standings


async def _try(binding: Binding, strategy: Drain, predictor: Predictor, config: DeschedulerConfiguration) -> Standing:
    try:
        config.exclude.require_included(binding.resource)
        proposal = await strategy.propose(binding, predictor)
    except Held as held:
        if held.reason is Reason.JOB_RUNNING:
            predictor.decider.state.suppose(binding, {})
        return standing.held(binding, held.reason, held.detail)
    predictor.decider.state.suppose(binding, proposal.expected)
    route = f"{history.counts(binding.targets)} -> {history.counts(proposal.expected)}"
    facts, reason = predictor.decider.workloads.of(binding).facts, ""
    if not binding.is_workload:
        manner = "after the workloads"
    elif why := overlap.obstacle(binding, facts, opted_in=binding.resource in strategy.opted_in):
        reason, manner = "StopsFirst", f"stopped before it starts again: {why}"
    else:
        manner = f"with a surge of {predictor.intent(binding, strategy.name).surge(binding.replicas)}"
    return Standing(binding, Stage.MOVING, reason, ". ".join(filter(None, (f"{route}, {manner}", proposal.accepted))))
