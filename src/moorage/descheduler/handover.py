"""Ends the eviction tasks that a move began.

Left to itself, Karmada ends a task as soon as every target is `Healthy`, which a target that only grows still is from
before, and after ten minutes whatever their state. So our tasks suppress deletion, and the old copy is let go here,
when its replacements are ready. All of this is read from the binding, so it survives a restart.
"""

import msgspec

from moorage.api.binding import Binding, KeptCopy
from moorage.decision.decider import Decider
from moorage.decision.need import Need
from moorage.descheduler import readiness

PRODUCER = "moorage-descheduler"


def kept(binding: Binding) -> list[KeptCopy]:
    return [copy for copy in binding.kept_copies if copy.producer == PRODUCER]


def is_complete(binding: Binding, decider: Decider) -> bool:
    """Whether every replica is placed and ready without the old copies."""
    is_placed = not readiness.unsettled(binding, decider) and (any(binding.targets.values()) or not binding.replicas)
    # What a cluster last reported stays in the binding after the cluster has failed.
    clusters = decider.clusters.clusters
    are_up = all(name in clusters and clusters[name].ready for name, count in binding.targets.items() if count)
    return is_placed and are_up and not readiness.not_serving(binding)


async def way_back(binding: Binding, decider: Decider) -> dict[str, int] | None:
    """The targets that undo a move which the scheduler has not made; None if it has, or if undoing is not safe."""
    copies = {copy.cluster: copy.replicas for copy in kept(binding)}
    if copies.keys() & binding.targets.keys() or not readiness.unsettled(binding, decider):
        return None
    restored = msgspec.structs.replace(
        binding,
        targets={**binding.targets, **copies},
        evicting=tuple(cluster for cluster in binding.evicting if cluster not in copies),
        reschedule_triggered_at=None,
    )
    # A target that the scheduler then took away would go at once, whereas its task keeps it running.
    need = decider.assess(restored)
    if need is Need.FOLLOWS_FLEET and binding.scheduler_name in decider.profiles:
        decision = await decider.decide(restored)
        return dict(restored.targets) if decision.targets == restored.targets else None
    return dict(restored.targets) if need is Need.SETTLED else None
