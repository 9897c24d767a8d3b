"""The filter on the APIs that a cluster serves."""

from moorage import Cycle, Plugin, Refusal


class APIEnablement(Plugin):
    """Refuses clusters that do not serve the object's kind, unless they are targets already."""

    def filter_fleet(self, cycle: Cycle) -> Refusal | None:
        fleet, resource = cycle.fleet, cycle.binding.resource
        api = (resource.api_version, resource.kind)
        lacking = fleet.cached(
            (APIEnablement, api),
            lambda: mask if (mask := fleet.where(lambda each: api not in each.apis)).any() else None,
        )
        if lacking is None:
            return None
        return Refusal(
            lacking & ~cycle.current,
            "cluster(s) did not have the API resource",
            lambda _: f"does not serve {resource.api_version} {resource.kind}",
        )
