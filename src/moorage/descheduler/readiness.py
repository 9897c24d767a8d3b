"""Whether a binding may be touched at all, and whether its members run what it asks for."""

from moorage.api import move as records
from moorage.api import reports
from moorage.api.binding import Binding
from moorage.decision.decider import Decider
from moorage.decision.need import Need
from moorage.moves.held import Held, Reason, require_active


def require_settled(binding: Binding, decider: Decider) -> None:
    require_active(binding)
    if why := unsettled(binding, decider):
        raise Held(Reason.UNSETTLED, why)


def unsettled(binding: Binding, decider: Decider) -> str | None:
    """What its scheduler still has to do for it, if anything."""
    need = Need.MOVING if records.under_way(binding) else decider.assess(records.without(binding))
    if need not in (Need.SETTLED, Need.FOLLOWS_FLEET):
        return str(need.value)
    if binding.scheduled is not None and not binding.is_scheduled:
        return f"its last decision failed with {binding.scheduled.reason}"
    if binding.observed_generation != binding.generation:
        return "its scheduler has not seen its latest change"
    return None


def not_serving(binding: Binding) -> list[str]:
    """The targets that do not report all their replicas as ready."""
    members = reports.by_cluster(binding)
    return [name for name, count in binding.targets.items() if count and not reports.serves(members.get(name), count)]
