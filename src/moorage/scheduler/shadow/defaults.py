"""Where the default preset would decide otherwise than Karmada, and by which rule."""

import prometheus_client as prometheus
import structlog

from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.decision import rules, settled
from moorage.decision.decider import Decider
from moorage.decision.mirror import Mirror
from moorage.meters import Meters
from moorage.moves import goals
from moorage.scheduler.shadow.verdicts import Verdict

_MEANING = "Decisions that the default preset would make otherwise than the preset karmada, by the rule that does it."
_TOGETHER = "several"

_log = structlog.get_logger()


class Defaults:
    def __init__(self, mirror: Mirror, registry: prometheus.CollectorRegistry) -> None:
        self.decider = mirror.decider.as_karmada(but=mirror.decider.rules)
        """It has clusters of its own, since it assumes placements that Karmada does not."""
        self._counts = Meters(registry).counter("moorage_shadow_default_differs_total", _MEANING, "rule")
        for rule in self.decider.rules:
            self._counts.labels(rule)
        self.has_own_ledger = rules.OVERCOMMIT in self.decider.rules
        if self.has_own_ledger:
            self.decider.state = self.decider.state.with_clusters(mirror.decider.clusters.snapshot())
            mirror.cluster_listeners.append(self._cluster_changed)
            mirror.binding_listeners.append(self._binding_changed)

    async def compare(self, binding: Binding, karmada: Decider, default: Decider) -> None:
        """Both deciders show the fleet as the other scheduler saw it."""

        async def under(*names: str) -> tuple[Verdict, bool]:
            decider = default.as_karmada(but=names)
            decider.state = (default if rules.OVERCOMMIT in names else karmada).state
            return await _result(decider, binding)

        theirs, ours = await under(), await under(*default.rules)
        if ours == theirs:
            return
        names = [name for name in sorted(default.rules) if await under(name) != theirs] or [_TOGETHER]
        for name in names:
            self._counts.labels(name).inc()
        _log.info(
            "The default preset would decide otherwise",
            binding=str(binding.key),
            rules=",".join(names),
            karmada=theirs[0].targets,
            default=ours[0].targets,
            reason=ours[0].reason,
        )

    def _cluster_changed(self, old: Cluster | None, new: Cluster | None) -> None:
        if cluster := new or old:
            self.decider.state.set_cluster(cluster.name, new)

    def _binding_changed(self, old: Binding | None, new: Binding | None) -> None:
        if old and new:
            self.decider.ledger.observe(old, new)
        elif old:
            self.decider.ledger.forget(old.key)


async def _result(decider: Decider, binding: Binding) -> tuple[Verdict, bool]:
    """With whether it would get there by a safe move."""
    if not (await settled.recheck(decider, binding, decider.assess(binding))).decides:
        return Verdict.of(binding, None), False
    decision = await decider.decide(binding)
    return Verdict.of(binding, decision), goals.begins_move(decider, decision)
