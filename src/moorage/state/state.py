"""The one owner of capacity and use. A replica that is in flight is counted in one of its parts, and nowhere else.

ledger    just added or claimed, and not yet in a summary
leaving   no longer wanted, and still in a summary
goals     still to be added by a move
"""

import copy
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.resources import Component
from moorage.api.versions import Version
from moorage.clock import Clock
from moorage.state import supposed
from moorage.state.arrivals import SUMMARY_SECONDS
from moorage.state.bindings import BindingStore
from moorage.state.goals import Goals
from moorage.state.leaving import Leaving
from moorage.state.store import FleetStore
from moorage.state.usage import Amounts, Usage


class State:
    def __init__(self, karmada: Version, clock: Clock) -> None:
        self.clock, self.clusters, self.bindings = clock, FleetStore((), karmada), BindingStore()
        self.ledger, self.usage, self.leaving, self.goals = self.clusters.ledger, Usage(), Leaving(), Goals()

    def snapshot(self) -> "State":
        """For a what-if. From now on, no change to either shows in the other; to roll back, drop it."""
        other = self.with_clusters(self.clusters.snapshot())
        other.bindings, other.usage = self.bindings.snapshot(), self.usage.snapshot()
        other.leaving, other.goals = self.leaving.snapshot(), self.goals.snapshot()
        return other

    def with_clusters(self, clusters: FleetStore) -> "State":
        """All else is shared with this one."""
        other = copy.copy(self)
        other.clusters, other.ledger = clusters, clusters.ledger
        return other

    def set_cluster(self, name: str, new: Cluster | None) -> Cluster | None:
        """As the API server now has it. Returns it as it was."""
        old = self.clusters.clusters.get(name)
        if new is None:
            self.clusters.remove(name)
        else:
            self.clusters.put(new)
        if old and new:
            self.ledger.summarized(old, new)
        return old

    def assume(
        self, binding: Binding, targets: Mapping[str, int], *, until_summarized: bool = False, is_partial: bool = False
    ) -> Callable[[], None]:
        """Count the replicas that these targets add as taking room. Returns the way to take that back."""
        now = self.clock.monotonic()
        return self.ledger.record(binding, targets, now, until_summarized=until_summarized, is_partial=is_partial)

    def assume_again(self, binding: Binding, *, is_partial: bool = False) -> None:
        """For a new leader, since the summaries may not show what its predecessor has just placed."""
        self.assume(replace(binding, targets={}), binding.targets, until_summarized=True, is_partial=is_partial)
        self.ledger.observe(binding, binding)

    def is_just_placed(self, binding: Binding) -> bool:
        last = binding.last_scheduled_time
        return last is not None and self.clock.now() - last.timestamp() < SUMMARY_SECONDS

    def suppose(self, binding: Binding, targets: Mapping[str, int]) -> None:
        """In a snapshot: the binding has these targets, and what they add takes room."""
        self.bindings.intend(binding.key, targets)
        self.assume(binding, targets)

    def move_pods(
        self, name: str, leaving: Sequence[Component], coming: Sequence[Component], *, leaves_gaps: bool = True
    ) -> None:
        """In a preview: the cluster reports that these pods have gone and come."""
        self.clusters.put(
            supposed.with_pods_moved(self.clusters.clusters[name], leaving, coming, leaves_gaps=leaves_gaps)
        )

    def expire(self) -> None:
        self.ledger.expire(self.clock.monotonic())

    def overstated(self, name: str) -> Amounts:
        """The use in a cluster's summary and in the ledger that will go by itself."""
        cluster = self.clusters.clusters.get(name)
        if cluster is None:
            return {}
        summary, taken, asked = cluster.summary, self.ledger.taken(name), self.usage.of_cluster(name)
        beyond = {each: summary.used(each) + taken.get(each, 0) - asked.get(each, 0) for each in summary.allocatable}
        return self.leaving.overstated(name, beyond, taken, self.clock.now())
