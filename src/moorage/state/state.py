"""The one owner of capacity and use. A replica that is in flight is counted in one of its parts, and nowhere else.

ledger    just added or claimed, and not yet in a summary
leaving   no longer wanted, and still in a summary
goals     still to be added by a move
"""

import copy
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.frozen import FrozenDict
from moorage.api.resources import AssumedWorkload, Component
from moorage.api.versions import Version
from moorage.clock import Clock
from moorage.state import census, supposed
from moorage.state.arrivals import SUMMARY_SECONDS
from moorage.state.bindings import BindingStore, Sizing
from moorage.state.goals import Goal, Goals
from moorage.state.leaving import Leaving
from moorage.state.store import FleetStore
from moorage.state.usage import Amounts, Usage


def _as_it_is(binding: Binding) -> Binding:
    return binding


class State:
    def __init__(
        self, karmada: Version, clock: Clock, as_seen: Sizing = _as_it_is, as_counted: Sizing = _as_it_is
    ) -> None:
        """The two functions give a binding its size for placement, and for all else."""
        self.clock, self.clusters, self.bindings = clock, FleetStore((), karmada), BindingStore(as_counted)
        self.ledger, self.usage, self.leaving, self.goals = self.clusters.ledger, Usage(), Leaving(), Goals()
        self._as_seen, self.bindings.on_pods = as_seen, self._count_pods
        self.growing_since: dict[str, float] = {}
        """When each cluster was sent replicas that need new nodes, until it has grown."""

    def snapshot(self) -> "State":
        """For a what-if. From now on, no change to either shows in the other; to roll back, drop it."""
        other = self.with_clusters(self.clusters.snapshot())
        other.bindings, other.usage = self.bindings.snapshot(), self.usage.snapshot()
        other.leaving, other.goals = self.leaving.snapshot(), self.goals.snapshot()
        other.growing_since, other.bindings.on_pods = {}, other._count_pods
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
        self,
        binding: Binding,
        targets: Mapping[str, int],
        *,
        until_summarized: bool = False,
        is_partial: bool = False,
        growing: Mapping[str, int] = FrozenDict(),
        claimed: Mapping[str, AssumedWorkload] = FrozenDict(),
    ) -> Callable[[], None]:
        """Count the replicas that these targets add as taking room. Returns the way to take that back.

        `growing` has those that need new nodes.
        """
        now, clusters = self.clock.monotonic(), self.clusters.clusters
        for name in growing:
            self.growing_since.setdefault(name, now)
        # A summary counts pods that wait for a node. Counted twice until they are ready, they would use up a ceiling.
        until_summarized |= any(pool.can_grow for name in targets if name in clusters for pool in clusters[name].pools)
        return self.ledger.record(
            self._as_seen(binding),
            targets,
            now,
            until_summarized=until_summarized,
            is_partial=is_partial,
            growing=growing,
            claimed=claimed,
        )

    def assume_again(
        self, binding: Binding, *, is_partial: bool = False, shown: Mapping[str, int] = FrozenDict()
    ) -> None:
        """For a new leader, since the summaries may not show what its predecessor has just placed, beyond `shown`."""
        self.assume(replace(binding, targets=shown), binding.targets, until_summarized=True, is_partial=is_partial)
        self.ledger.observe(binding, binding)

    def is_just_placed(self, binding: Binding) -> bool:
        last = binding.last_scheduled_time
        return last is not None and self.clock.now() - last.timestamp() < SUMMARY_SECONDS

    def suppose(self, binding: Binding, targets: Mapping[str, int], growing: Mapping[str, int] = FrozenDict()) -> None:
        """In a snapshot: the binding has these targets, and what they add takes room."""
        self.bindings.intend(binding.key, targets)
        self.assume(binding, targets, growing=growing)

    def move_pods(
        self,
        name: str,
        leaving: Sequence[Component],
        coming: Sequence[Component],
        *,
        leaves_gaps: bool = True,
        growing: int = 0,
    ) -> None:
        """In a preview: the cluster reports that these pods have gone and come, `growing` of them on new nodes."""
        cluster = self.clusters.clusters[name]
        if growing:
            nodes = census.take(cluster, self.clusters.choosy.on(name), {}).likely
            cluster = supposed.with_new_nodes(cluster, nodes, AssumedWorkload("", tuple(coming), growing).split()[1])
        self.clusters.put(supposed.with_pods_moved(cluster, leaving, coming, leaves_gaps=leaves_gaps))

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

    def _count_pods(self, key: Key) -> None:
        binding = self.bindings.get(key)
        self.clusters.choosy.put(key, binding)
        self.goals.put(key, Goal(binding, goal) if binding and (goal := self.bindings.goal(key)) else None)
