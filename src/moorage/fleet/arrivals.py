"""When a cluster's summary has come to show a placement.

A summary has no date and does not say whose pods it counted. So it shows a placement if it has grown by as much, or if
it has changed since the member reported the pods. Where others' pods have left in equal measure it never changes, and
only time tells.
"""

import collections
import dataclasses
from collections.abc import Iterator, Mapping

from moorage.api import jobs
from moorage.api.binding import Binding, Key
from moorage.api.cluster import ResourceSummary
from moorage.api.members import MemberStatus

# Karmada makes a summary every 10 seconds.
SUMMARY_SECONDS = 15.0


@dataclasses.dataclass(slots=True)
class _Arrival:
    amounts: Mapping[str, int]
    is_reported: bool = False
    has_pods: bool = False
    has_grown: bool = False
    shown_by: float | None = None


class Arrivals:
    def __init__(self) -> None:
        self._by_cluster: dict[str, dict[Key, _Arrival]] = collections.defaultdict(dict)

    def expect(self, cluster: str, key: Key, amounts: Mapping[str, int]) -> None:
        self._by_cluster[cluster][key] = _Arrival(amounts)

    def forget(self, cluster: str, key: Key) -> None:
        self._by_cluster[cluster].pop(key, None)

    def expects(self, cluster: str, key: Key) -> bool:
        return key in self._by_cluster[cluster]

    def reported(self, binding: Binding, member: MemberStatus) -> bool:
        """Whether the summary shows it already, or never will."""
        arrival = self._by_cluster[member.cluster][binding.key]
        arrival.is_reported = True
        arrival.has_pods = arrival.has_pods or _has_pods(binding, member)
        return arrival.has_grown or member.cluster in jobs.finished_in(binding)

    def summarized(self, cluster: str, old: ResourceSummary, new: ResourceSummary) -> Iterator[Key]:
        """Those that a changed summary shows."""
        arrivals = self._by_cluster[cluster]
        used = {name: new.used(name) for name in new.allocatable} if arrivals else {}
        growth = collections.Counter({name: amount - old.used(name) for name, amount in used.items()})
        for key, arrival in sorted(arrivals.items(), key=lambda each: not each[1].has_pods):
            amounts = {name: amount for name, amount in arrival.amounts.items() if used.get(name) or name != "pods"}
            is_later = arrival.has_pods and all(amount <= used.get(name, amount) for name, amount in amounts.items())
            if not arrival.has_grown and (is_later or all(amount <= growth[name] for name, amount in amounts.items())):
                arrival.has_grown = True
                growth.subtract(amounts)
            if arrival.has_grown and arrival.is_reported:
                yield key

    def overdue(self, now: float) -> Iterator[tuple[str, Key]]:
        for cluster, arrivals in self._by_cluster.items():
            for key, arrival in arrivals.items():
                if arrival.has_pods:
                    arrival.shown_by = arrival.shown_by or now + SUMMARY_SECONDS
                    if now >= arrival.shown_by:
                        yield cluster, key


def _has_pods(binding: Binding, member: MemberStatus) -> bool:
    """Pending ones will do: a summary counts them."""
    if binding.resource.api_version == "batch/v1" or member.active:
        return bool(member.active)
    counts = [count for count in (member.replicas, member.ready_replicas) if count is not None]
    if counts and binding.is_counted:
        return max(counts) >= binding.targets[member.cluster]
    return member.health == "Healthy"
