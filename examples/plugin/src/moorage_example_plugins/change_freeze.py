"""A plugin with no state and one hook."""

from collections.abc import Mapping

import moorage

ANNOTATION = "example.com/freeze"


class ChangeFreeze(moorage.Plugin):
    """Holds back a placement that would change a frozen cluster. A filter would move workloads; here they wait."""

    def pre_bind(self, cycle: moorage.Cycle, targets: Mapping[str, int]) -> None:
        for cluster in cycle.fleet:
            changes = targets.get(cluster.name) != cycle.binding.targets.get(cluster.name)
            if changes and ANNOTATION in cluster.annotations:
                raise moorage.SchedulingError(f"{cluster.name} is frozen: {cluster.annotations[ANNOTATION]}")
