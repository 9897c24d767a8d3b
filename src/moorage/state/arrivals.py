"""When a cluster's summary has come to show a placement.

A summary has no date and does not say whose pods it counted. So it shows a placement if it has grown by as much, or if
it has changed since the member reported the pods. Where others' pods have left in equal measure it never changes, and
only time tells.
"""

import collections
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from moorage.api import jobs
from moorage.api.binding import Binding, Key
from moorage.api.cluster import ResourceSummary
from moorage.api.members import MemberStatus
from moorage.state.tables import Table

SUMMARY_SECONDS = 15.0
"""How long a summary may lag behind a cluster's pods. Karmada makes one every 10 seconds."""


class _Arrival(NamedTuple):
    amounts: Mapping[str, int]
    is_reported: bool = False
    has_pods: bool = False
    is_in_summary: bool = False
    shown_by: float | None = None


class Arrivals:
    def __init__(self) -> None:
        self._by_cluster = Table[str, dict[Key, _Arrival]]()

    def snapshot(self) -> "Arrivals":
        other = Arrivals()
        other._by_cluster = self._by_cluster.snapshot()
        return other

    def expect(self, cluster: str, key: Key, amounts: Mapping[str, int]) -> None:
        self._by_cluster.edit(cluster, {})[key] = _Arrival(amounts)

    def forget(self, cluster: str, key: Key) -> None:
        if self.expects(cluster, key):
            del self._by_cluster.edit(cluster, {})[key]

    def expects(self, cluster: str, key: Key) -> bool:
        return key in self._by_cluster.entries.get(cluster, ())

    def reported(self, binding: Binding, member: MemberStatus) -> bool:
        """Whether the summary shows it already, or never will."""
        arrivals = self._by_cluster.edit(member.cluster, {})
        arrival = arrivals[binding.key]
        arrivals[binding.key] = arrival._replace(
            is_reported=True, has_pods=arrival.has_pods or _has_pods(binding, member)
        )
        return arrival.is_in_summary or member.cluster in jobs.finished_in(binding)

    def summarized(self, cluster: str, old: ResourceSummary, new: ResourceSummary) -> Iterator[Key]:
        """Those that a changed summary shows."""
        if not self._by_cluster.entries.get(cluster):
            return
        arrivals, used = self._by_cluster.edit(cluster, {}), {name: new.used(name) for name in new.allocatable}
        growth = collections.Counter({name: amount - old.used(name) for name, amount in used.items()})
        for key, arrival in sorted(arrivals.items(), key=lambda each: not each[1].has_pods):
            amounts = {name: amount for name, amount in arrival.amounts.items() if used.get(name) or name != "pods"}
            is_newer = arrival.has_pods and all(amount <= used.get(name, amount) for name, amount in amounts.items())
            has_grown = all(amount <= growth[name] for name, amount in amounts.items())
            if not arrival.is_in_summary and (is_newer or has_grown):
                arrivals[key] = arrival._replace(is_in_summary=True)
                growth.subtract(amounts)
            if arrivals[key].is_in_summary and arrival.is_reported:
                yield key

    def overdue(self, now: float) -> Iterator[tuple[str, Key]]:
        for cluster, arrivals in list(self._by_cluster.entries.items()):
            for key, arrival in list(arrivals.items()):
                if arrival.shown_by is not None and now >= arrival.shown_by:
                    yield cluster, key
                elif arrival.shown_by is None and arrival.has_pods:
                    self._by_cluster.edit(cluster, {})[key] = arrival._replace(shown_by=now + SUMMARY_SECONDS)


def _has_pods(binding: Binding, member: MemberStatus) -> bool:
    """Pending ones will do: a summary counts them."""
    if binding.resource.api_version == "batch/v1" or member.active:
        return bool(member.active)
    counts = [count for count in (member.replicas, member.ready_replicas) if count is not None]
    if counts and binding.is_counted:
        return max(counts) >= binding.targets[member.cluster]
    return member.health == "Healthy"
