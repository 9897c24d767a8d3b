"""The filter on the APIs that a cluster serves."""

import numpy as np

from moorage import Cycle, Plugin, Refusal


class APIEnablement(Plugin):
    """Refuses clusters that do not serve the object's kind, unless they are targets already."""

    def filter_fleet(self, cycle: Cycle) -> Refusal | None:
        resource = cycle.binding.resource
        serving = cycle.fleet.serving(resource.api_version, resource.kind)
        if np.count_nonzero(serving) == len(serving):
            return None
        return Refusal(
            ~(serving | cycle.current),
            "cluster(s) did not have the API resource",
            lambda _: f"does not serve {resource.api_version} {resource.kind}",
        )
