"""A plugin with state: its own across decisions, and the cycle's within one."""

import time
from collections.abc import Mapping, Sequence
from typing import Annotated

import msgspec

import moorage


class ArrivalPacingArgs(moorage.Args, frozen=True):
    max_arrivals: Annotated[int, msgspec.Meta(ge=1)] = 10
    window_seconds: Annotated[float, msgspec.Meta(gt=0)] = 60.0


class ArrivalPacing(moorage.Plugin):
    """Spreads new workloads over time and clusters, so that no cluster pulls too many images at once."""

    def __init__(self, args: ArrivalPacingArgs) -> None:
        self.args = args
        # In memory only: a new leader starts with none, which does no harm here.
        self.arrivals: dict[str, list[float]] = {}

    def pre_filter(self, cycle: moorage.Cycle) -> moorage.Skip | None:
        # A duplicated object belongs on every cluster, however busy.
        if cycle.placement.strategy is moorage.Strategy.DUPLICATED:
            return moorage.SKIP
        since = time.monotonic() - self.args.window_seconds
        cycle.state(self)["recent"] = {
            cluster: sum(moment > since for moment in moments)
            for cluster, moments in self.arrivals.items()
            if cluster not in cycle.binding.targets
        }
        return None

    def filter_fleet(self, cycle: moorage.Cycle) -> moorage.Refusal:
        busy = [cluster for cluster, count in self._recent(cycle).items() if count >= self.args.max_arrivals]
        # For lack of room: if every cluster is busy, the binding keeps what it has and is tried again.
        return moorage.Refusal(cycle.fleet.named(busy), "cluster(s) had too many new workloads", for_lack_of_room=True)

    def score(self, cycle: moorage.Cycle, cluster: moorage.Cluster) -> int:
        return self._recent(cycle).get(cluster.name, 0)

    def normalize(self, cycle: moorage.Cycle, scores: moorage.Ints) -> Sequence[float]:
        most = max(scores.max(), 1)
        return [100 * (most - count) / most for count in scores]

    def reserve(self, cycle: moorage.Cycle, targets: Mapping[str, int]) -> None:
        now = cycle.state(self)["reserved at"] = time.monotonic()
        for cluster in targets.keys() - cycle.binding.targets.keys():
            earlier = [moment for moment in self.arrivals.get(cluster, ()) if moment > now - self.args.window_seconds]
            self.arrivals[cluster] = [*earlier, now]

    def unreserve(self, cycle: moorage.Cycle, targets: Mapping[str, int]) -> None:
        reserved_at = cycle.state(self).get("reserved at", -1.0)
        for cluster in targets.keys() - cycle.binding.targets.keys():
            if reserved_at in self.arrivals.get(cluster, ()):
                self.arrivals[cluster].remove(reserved_at)

    def _recent(self, cycle: moorage.Cycle) -> dict[str, int]:
        recent: dict[str, int] = cycle.state(self).get("recent", {})
        return recent
