"""What the clusters' summaries do not show, by binding and by cluster: replicas that were just added, and claims.

Added replicas are assumed only for as long as need be, since afterwards they would count twice.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.frozen import FrozenDict
from moorage.api.members import MemberStatus
from moorage.api.resources import AssumedWorkload, Component, demand
from moorage.state.account import Account, Holder
from moorage.state.arrivals import Arrivals

LIFETIME_SECONDS = 300.0


class Entry(NamedTuple):
    made_at: float
    by_cluster: Mapping[str, AssumedWorkload]
    is_partial: bool = False
    """The binding waits for more."""


_NOTHING = Entry(0, {})


class Ledger:
    def __init__(self, clusters: Mapping[str, Cluster]) -> None:
        self._clusters = clusters
        self._entries: dict[Key, Entry] = {}
        self._claims: dict[Key, Mapping[str, AssumedWorkload]] = {}
        self._by_cluster: dict[str, dict[Holder, AssumedWorkload]] = {}
        self._accounts: dict[str, Account] = {}
        self._unshared: set[str] = set()
        """The clusters whose workloads and account no other ledger refers to."""
        self._arrivals = Arrivals()
        self._serials: dict[tuple[str, Holder], int] = {}
        self.serial = 0
        """Counts the assumptions made so far."""
        self._changed: set[str] = set()
        self.on_release: Callable[[str], None] = lambda _cluster: None
        """Told of each cluster that gets capacity back because an assumption has ended."""
        self.on_revision: Callable[[str], None] = lambda _cluster: None
        """The same, because a decision has replaced an assumption or was taken back."""
        self.on_report: Callable[[Key, Entry], None] = lambda _key, _before: None
        """Told of each entry as it was before a member's report ended or shrank it."""

    def snapshot(self, clusters: Mapping[str, Cluster]) -> "Ledger":
        other = Ledger(clusters)
        other._entries, other._claims = self._entries.copy(), self._claims.copy()
        other._by_cluster, other._accounts = self._by_cluster.copy(), self._accounts.copy()
        other._arrivals, other._serials, other.serial = self._arrivals.snapshot(), self._serials.copy(), self.serial
        self._unshared.clear()
        return other

    def __len__(self) -> int:
        """The bindings with assumed replicas."""
        return len(self._entries)

    def take_changed(self) -> set[str]:
        """The clusters whose columns have gone out of date since the last call."""
        changed, self._changed = self._changed, set()
        return changed

    def account(self, cluster: Cluster) -> Account:
        account = self._accounts.get(cluster.name)
        if account is None or account.cluster is not cluster:
            account = Account(cluster, self._by_cluster.get(cluster.name, {}))
            # A plugin that was waiting may still look at an earlier copy of the cluster.
            if self._clusters.get(cluster.name) is cluster:
                self._accounts[cluster.name] = account
        return account

    def assumed(self, cluster: str) -> Sequence[AssumedWorkload]:
        return list(self._by_cluster.get(cluster, {}).values())

    def taken(self, cluster: str) -> dict[str, int]:
        """The amounts that are assumed there, claims aside."""
        workloads = self._by_cluster.get(cluster, {}).items()
        placed = (workload for holder, workload in workloads if not holder.is_claim)
        return demand(component for workload in placed for component in workload.components)

    def added(self, key: Key) -> dict[str, int]:
        """The replicas of one binding that are assumed, by cluster."""
        return {name: each.replicas for name, each in self._entries.get(key, _NOTHING).by_cluster.items()}

    def is_partial(self, key: Key) -> bool:
        return self._entries.get(key, _NOTHING).is_partial

    def assumed_since(self, serial: int) -> Iterator[tuple[str, AssumedWorkload]]:
        for (cluster, holder), made in reversed(self._serials.items()):
            if made <= serial:
                return
            yield cluster, self._by_cluster[cluster][holder]

    def record(
        self,
        binding: Binding,
        targets: Mapping[str, int],
        now: float,
        *,
        until_summarized: bool = False,
        is_partial: bool = False,
        growing: Mapping[str, int] = FrozenDict(),
        claimed: Mapping[str, AssumedWorkload] = FrozenDict(),
    ) -> Callable[[], None]:
        """Assume what going from the binding's targets to these adds. Returns the way to take that back.

        It lasts until the member reports the replicas ready, or else `until_summarized`.
        `growing` has the replicas that need new nodes, and `claimed` what was held for them.
        """
        key = binding.key
        before = self._entries.get(key, _NOTHING)
        assumed = {
            cluster: replace(workload, keeps=held.keeps, surplus=held.surplus)
            if (held := claimed.get(cluster))
            else workload
            for cluster, replicas in targets.items()
            if (
                workload := _in_flight(
                    binding, cluster, replicas, before.by_cluster.get(cluster), growing.get(cluster, 0)
                )
            )
        }
        self._set(key, Entry(now, assumed, is_partial), self.on_revision)
        for cluster, workload in assumed.items() if until_summarized else ():
            if workload != before.by_cluster.get(cluster):
                self._arrivals.expect(cluster, key, demand(workload.components))
        return lambda: self._set(key, before, self.on_revision)

    def claim(self, key: Key, by_cluster: Mapping[str, AssumedWorkload]) -> None:
        """Hold capacity for a binding that waits, in place of what was held for it."""
        old = self._claims.pop(key, {})
        if by_cluster:
            self._claims[key] = by_cluster
        self._change(Holder(key, is_claim=True), old, by_cluster, self.on_revision)

    def observe(self, old: Binding, new: Binding) -> None:
        """End or shrink assumptions as members report the workload, or as others take targets away."""
        entry = self._entries.get(new.key)
        if entry is None:
            return
        was, now = ({member.cluster: member for member in each.members} for each in (old, new))
        remaining = {}
        for cluster, workload in entry.by_cluster.items():
            if cluster not in new.targets:
                # Unless it was taken away, its write is still on the way.
                if cluster not in old.targets:
                    remaining[cluster] = workload
            elif self._arrivals.expects(cluster, new.key):
                if cluster not in now or not self._arrivals.reported(new, now[cluster]):
                    remaining[cluster] = workload
            elif left := _not_yet_reported(new, workload, was.get(cluster), now.get(cluster)):
                remaining[cluster] = left
        self._keep(new.key, remaining)

    def summarized(self, old: Cluster, new: Cluster) -> None:
        if old.summary != new.summary:
            for key in list(self._arrivals.summarized(new.name, old.summary, new.summary)):
                self._release(new.name, key)

    def restore(self, key: Key, entry: Entry) -> None:
        self._set(key, entry, self.on_revision)

    def forget(self, key: Key) -> None:
        self._set(key, _NOTHING, self.on_release)

    def expire(self, now: float) -> None:
        for key in [key for key, entry in self._entries.items() if now - entry.made_at >= LIFETIME_SECONDS]:
            self.forget(key)
        for cluster, key in list(self._arrivals.overdue(now)):
            self._release(cluster, key)

    def follow(self, name: str) -> None:
        """Follow a cluster that has changed or gone. Its nodes are packed again only if their counts differ."""
        self._edit(name)
        account, cluster = self._accounts.get(name), self._clusters.get(name)
        if account and cluster and account.cluster.model_nodes == cluster.model_nodes:
            account.cluster = cluster
        else:
            self._accounts.pop(name, None)

    def _release(self, cluster: str, key: Key) -> None:
        self._keep(key, {name: each for name, each in self._entries[key].by_cluster.items() if name != cluster})

    def _keep(self, key: Key, remaining: Mapping[str, AssumedWorkload]) -> None:
        entry = self._entries[key]
        if remaining != entry.by_cluster:
            self._set(key, entry._replace(by_cluster=remaining), self.on_release)
            self.on_report(key, entry)

    def _set(self, key: Key, entry: Entry, tell: Callable[[str], None]) -> None:
        old = self._entries.pop(key, _NOTHING).by_cluster
        if entry.by_cluster:
            self._entries[key] = entry
        self._change(Holder(key), old, entry.by_cluster, tell)

    def _change(
        self,
        holder: Holder,
        old: Mapping[str, AssumedWorkload],
        new: Mapping[str, AssumedWorkload],
        tell: Callable[[str], None],
    ) -> None:
        for cluster in {**old, **new}:
            if old.get(cluster) != new.get(cluster):
                self._replace(cluster, holder, new.get(cluster))
                if cluster in old:
                    tell(cluster)

    def _replace(self, cluster: str, holder: Holder, workload: AssumedWorkload | None) -> None:
        self._edit(cluster)
        workloads = self._by_cluster.setdefault(cluster, {})
        self._serials.pop((cluster, holder), None)
        if earlier := workloads.pop(holder, None):
            if not workloads:
                self._accounts.pop(cluster, None)  # A new account has its nodes in as few runs as the cluster has.
            elif account := self._accounts.get(cluster):
                account.give_back(holder, earlier)
        if workload:
            self.serial += 1
            self._serials[cluster, holder], workloads[holder] = self.serial, workload
            if account := self._accounts.get(cluster):
                account.take(holder, workload)
            return
        if not holder.is_claim:
            self._arrivals.forget(cluster, holder.key)
        if not workloads:
            del self._by_cluster[cluster]

    def _edit(self, cluster: str) -> None:
        """Call before changing anything of a cluster."""
        self._changed.add(cluster)
        if cluster not in self._unshared:
            self._unshared.add(cluster)
            if cluster in self._by_cluster:
                self._by_cluster[cluster] = dict(self._by_cluster[cluster])
            if cluster in self._accounts:
                self._accounts[cluster] = self._accounts[cluster].copy()


def _in_flight(
    binding: Binding, cluster: str, replicas: int, earlier: AssumedWorkload | None, growing: int
) -> AssumedWorkload | None:
    namespace = binding.resource.namespace
    if not binding.is_counted:
        is_new = binding.components and cluster not in binding.targets
        pods = growing * sum(each.replicas for each in binding.components)
        return AssumedWorkload(namespace, binding.components, pods) if is_new else earlier
    count = min(replicas, replicas - binding.targets.get(cluster, 0) + (earlier.replicas if earlier else 0))
    size = sum(each.replicas for each in binding.group) or 1
    growing = growing * size + (earlier.growing if earlier else 0)
    return AssumedWorkload(namespace, _pods(binding, count), growing, size=size) if count > 0 else None


def _pods(binding: Binding, replicas: int) -> tuple[Component, ...]:
    return (
        binding.pods(replicas) if binding.group else (Component(binding.resource.name, replicas, binding.requirements),)
    )


def _not_yet_reported(
    binding: Binding, workload: AssumedWorkload, was: MemberStatus | None, now: MemberStatus | None
) -> AssumedWorkload | None:
    if now is None:
        return workload
    was = was or MemberStatus(now.cluster)
    if now.health == "Healthy" and was.health != "Healthy":
        return None
    became_ready = (now.ready_replicas or 0) - (was.ready_replicas or 0)
    if not binding.is_counted or became_ready <= 0 or not workload.replicas:
        return workload
    rest = workload.replicas - became_ready
    pods = tuple(replace(each, replicas=each.replicas * rest // workload.replicas) for each in workload.components)
    return replace(workload, components=pods) if rest > 0 else None
