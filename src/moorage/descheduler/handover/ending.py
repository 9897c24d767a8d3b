"""Ends the eviction tasks that a move began.

Left to itself, Karmada ends a task as soon as every target is `Healthy`, which a target that only grows still is from
before, and after ten minutes whatever their state. So our tasks suppress deletion, and the old copy is let go here,
when its replacements are ready. All of this is read from the binding, so it survives a restart.
"""

import datetime
from typing import NamedTuple

import msgspec

from moorage.api import move as records
from moorage.api import reports
from moorage.api.binding import Binding, KeptCopy
from moorage.decision.decider import Decider
from moorage.descheduler import readiness

PRODUCER = "moorage-descheduler"


class WayBack(NamedTuple):
    targets: dict[str, int]
    term: str
    """The affinity term that the status has to name. The move may have left it naming another."""
    ends_request: bool
    """Whether the reschedule that is still asked for is the move's own, and not a WorkloadRebalancer's."""


def kept(binding: Binding) -> list[KeptCopy]:
    return [copy for copy in binding.kept_copies if copy.producer == PRODUCER]


def is_complete(binding: Binding, decider: Decider) -> bool:
    """Whether every replica is placed and ready without the old copies."""
    is_placed = not readiness.unsettled(binding, decider) and (any(binding.targets.values()) or not binding.replicas)
    clusters = decider.clusters.clusters
    are_up = all(reports.is_up(clusters.get(name)) for name, count in binding.targets.items() if count)
    return is_placed and are_up and not readiness.not_serving(binding)


async def earlier_term(binding: Binding, decider: Decider) -> str | None:
    """The affinity term that a reschedule of ours was meant for, if the scheduler has started at a later one."""
    if not _has_our_request(binding) or binding.scheduler_name not in decider.profiles:
        return None
    term = (await decider.as_karmada().decide(binding)).term
    names = [each.name for each in (binding.placement and binding.placement.cluster_affinities) or ()]
    is_earlier = term in names and binding.observed_term in names[names.index(term or "") + 1 :]
    return term if is_earlier else None


async def way_back(binding: Binding, decider: Decider) -> WayBack | None:
    """What undoes a move that the scheduler has not made; None if it has, or if undoing is not safe."""
    copies = {copy.cluster: copy.replicas for copy in kept(binding)}
    if copies.keys() & binding.targets.keys() or not readiness.unsettled(binding, decider):
        return None
    is_our_request = _has_our_request(binding)
    targets = {**binding.targets, **copies}
    restored = msgspec.structs.replace(
        records.without(binding),
        targets=targets,
        evicting=tuple(cluster for cluster in binding.evicting if cluster not in copies),
        reschedule_triggered_at=None if is_our_request else binding.reschedule_triggered_at,
        observed_term=_term_of(binding, targets, decider),
    )
    # A target that the scheduler then took away would go at once, whereas its task keeps it running.
    if decider.assess(restored).decides:
        if binding.scheduler_name not in decider.profiles:
            return None
        decided = (await decider.as_karmada().decide(restored)).targets
        running = reports.ready(binding, decider.clusters.clusters) | copies
        left = sum(
            min(count, (targets if decided is None else decided).get(name, 0)) for name, count in running.items()
        )
        if left < min(sum(running.values()), binding.replicas):
            return None
    return WayBack(targets, restored.observed_term, is_our_request)


def _has_our_request(binding: Binding) -> bool:
    last, asked = binding.last_scheduled_time, binding.reschedule_triggered_at
    return last is not None and asked == last.replace(microsecond=0) + datetime.timedelta(seconds=1)


def _term_of(binding: Binding, targets: dict[str, int], decider: Decider) -> str:
    """The term in use if it has all these clusters, or else the first that does."""
    clusters = list(filter(None, map(decider.clusters.clusters.get, targets)))
    covering = [
        term.name
        for term in (binding.placement and binding.placement.cluster_affinities) or ()
        if all(any(each.matches(cluster, decider.karmada) for each in (term, *term.overflow)) for cluster in clusters)
    ]
    return binding.observed_term if binding.observed_term in covering or not covering else covering[0]
