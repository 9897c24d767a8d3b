"""The filter on the fields that a placement spreads by."""

from moorage import Cycle, Fleet, Plugin, Refusal

_PROPERTIES = {"provider": "provider", "region": "region", "zone": "zones"}


class SpreadConstraint(Plugin):
    """Refuses clusters without the provider, region or zones that the binding is spread by."""

    def filter_fleet(self, cycle: Cycle) -> list[Refusal]:
        constraints = cycle.placement.spread_constraints
        return [_lacking(cycle.fleet, _PROPERTIES[each.field]) for each in constraints if each.field in _PROPERTIES]


def _lacking(fleet: Fleet, name: str) -> Refusal:
    return Refusal(
        fleet.cached((SpreadConstraint, name), lambda: fleet.where(lambda cluster: not getattr(cluster, name))),
        f"cluster(s) did not have {name} property",
        lambda _: f"has no spec.{name} to be spread by",
    )
