"""Which workloads may be moved for the sake of the fleet, and not for their own."""

from moorage.api import applied, move, reports
from moorage.api.binding import Binding
from moorage.framework.cycle import BY_CAPACITY
from moorage.safety import overlap
from moorage.safety.check import Cause, Check

# After a move that was given up, so that the next try is not the same again.
_REST_SECONDS = 3600


def is_movable(
    binding: Binding, check: Check, now: float, *, opted_in: bool = False, is_supposed: bool = False
) -> bool:
    """It is divided by capacity, at rest and all ready, and a safe move of it loses nothing.

    One that `is_supposed` has been placed by a plan, so nothing reports on it.
    """
    if not (binding.is_counted and binding.placement and binding.placement.strategy in BY_CAPACITY):
        return False
    known, last = check.workloads.of(binding), move.of(binding)
    if known.facts.stays or move.asks_to_stay(binding.annotations) or known.why_unknown:
        return False
    if move.needs_attention(binding) or (last and now - last.since.timestamp() < _REST_SECONDS):
        return False
    if overlap.obstacle(binding, known.facts, opted_in=opted_in) or not _is_at_rest(binding):
        return False
    members = reports.by_cluster(binding)
    is_ready = all(
        reports.is_up(check.clusters.get(name)) and (is_supposed or reports.serves(members.get(name), count))
        for name, count in binding.targets.items()
    )
    return is_ready and not check.keeps_data(binding, Cause(move.OPTIMIZE))


def _is_at_rest(binding: Binding) -> bool:
    is_paused = binding.deleting or binding.suspended or binding.dispatch_suspended or binding.preserves_resources
    is_seen = binding.is_scheduled and binding.observed_generation in (0, binding.generation)
    is_whole = 0 < binding.replicas == sum(binding.targets.values()) and not binding.evicting
    return is_seen and is_whole and not (is_paused or binding.is_fresh or applied.differs(binding))
