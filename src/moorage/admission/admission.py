"""Keeps the usage, the pending queue and the claims in step with the bindings, from which all three follow."""

import functools
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from moorage.admission import belief, entitlements, queues
from moorage.admission.charges import Charges
from moorage.admission.claims import Claims
from moorage.admission.lending import Lending
from moorage.admission.line import Line
from moorage.admission.past import Past
from moorage.admission.pending import PendingQueue, QueueKey, Waiter
from moorage.admission.ranks import Ranks
from moorage.admission.shares import Shares
from moorage.admission.sizes import Sizes
from moorage.api import applied, inventory, jobs, move, sets
from moorage.api import sharing as records
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.resources import demand, is_device_class, plus
from moorage.api.versions import Version
from moorage.framework.cycle import BY_CAPACITY
from moorage.framework.outcomes import Unschedulable
from moorage.framework.profile import Profile
from moorage.framework.recounting import Doubt
from moorage.framework.sharing import Amounts, Flavor, Queue
from moorage.safety import movable, threats
from moorage.safety.check import PREEMPTION, Check
from moorage.state import usage
from moorage.state.leaving import Departure
from moorage.state.state import State
from moorage.state.store import sorts_of_nodes

QUOTA_EXCEEDED = "QuotaExceeded"
# Pods get 30 seconds to stop by default, and a summary may be 10 seconds old.
_LEAVING_SECONDS = 60.0
_REFUSED_SECONDS = 300.0
_ROOM_REASONS = (Unschedulable.reason, records.PREEMPTED)


class _Refusal(NamedTuple):
    until: float
    is_of_all: bool
    """Otherwise it was only refused to shrink, and may yet be let go whole."""


class Owner(Protocol):
    """The decider."""

    state: State
    profiles: Mapping[str, Profile]
    gates: frozenset[str]
    karmada: Version

    @property
    def check(self) -> Check: ...

    def serves(self, binding: Binding) -> bool: ...

    def can_decide(self, binding: Binding) -> bool: ...

    def as_seen(self, binding: Binding) -> Binding: ...

    def as_counted(self, binding: Binding) -> Binding: ...


class Admission:
    def __init__(self, owner: Owner, base: "Admission | None" = None) -> None:
        """With a `base`, the owner is a snapshot of that one's."""
        self._owner, self.state, self.usage = owner, owner.state, owner.state.usage
        self._queues: dict[tuple[str, str], Queue] = base._queues if base else {}
        self._arrivals: itertools.count[int] = base._arrivals if base else itertools.count()
        self._intended: dict[Key, records.Claim | None] = dict(base._intended) if base else {}
        self.being_evicted: dict[Key, Amounts] = dict(base.being_evicted) if base else {}
        """What each victim frees. Until its eviction is stored, that still counts against its queue's limit."""
        self._refusals: dict[Key, _Refusal] = dict(base._refusals) if base else {}
        self.pending: PendingQueue = base.pending.snapshot() if base else PendingQueue()
        self.shares = Shares(self.usage, self.state.clusters)
        self.past: Past = Past(self.usage, base.past if base else None)
        self.ranks = Ranks(self.usage, self.shares, self.past, self.now)
        self.claims: Claims = Claims(self.state, self.ranks.tier, base.claims if base else None)
        self.line = Line(self.pending, self.claims, self.state.clusters, lambda key: owner.as_seen(self.stored(key)))
        self._lending: dict[str, Lending] = base._lending if base else {}
        self._flavors: dict[str, Sequence[Flavor]] = base._flavors if base else {}
        self.charges = Charges(self.state.clusters, self._flavors_of, owner.check.workloads.served_as)
        self.sizes: Sizes = Sizes(self.charges, base.sizes if base else None)
        self._has_other_nodes = False
        self.skips_delays: bool = base.skips_delays if base else False
        """A preview shows what happens once bindings have waited."""
        self.version = 0
        """Counts the changes."""
        self.on_release: Callable[[], None] = lambda: None
        """Told when a queue's use falls, or a binding leaves a strict queue."""
        self.on_usage: Callable[[usage.Holding | None, usage.Holding | None], None] = lambda _old, _new: None
        self.state.bindings.on_change = self._follow

    def now(self) -> float:
        return self.state.clock.now()

    def queues(self, scheduler_name: str) -> queues.ProfileQueues:
        return queues.ProfileQueues(self, scheduler_name)

    def queue_of(self, scheduler_name: str, namespace: str) -> Queue:
        queue = self._queues.get((scheduler_name, namespace))
        if queue is None:
            queue = self._owner.profiles[scheduler_name].queue_of(namespace) if namespace else Queue("")
            self._queues[scheduler_name, namespace] = queue
        return queue

    def lending(self, scheduler_name: str) -> Lending:
        if scheduler_name not in self._lending:
            self._lending[scheduler_name] = Lending(self._owner.profiles[scheduler_name].listed_queues())
        return self._lending[scheduler_name]

    def _flavors_of(self, namespace: str) -> Sequence[Flavor]:
        if namespace not in self._flavors:
            listed = (each for name in self._owner.profiles for each in self.queue_of(name, namespace).flavors)
            self._flavors[namespace] = list({each.name: each for each in listed}.values())
        return self._flavors[namespace]

    def uncounted(self, binding: Binding) -> str:
        return self._owner.check.workloads.completed(binding).of_devices

    def uncounted_pods(self, binding: Binding) -> Doubt | None:
        return self._owner.check.workloads.uncounted(binding)

    def as_counted(self, binding: Binding) -> Binding:
        return self._owner.as_counted(binding)

    def known_queues(self) -> dict[QueueKey, Queue]:
        """Those that a plugin lists, and those that have had a binding."""
        listed = {
            (name, each.name): each
            for name, profile in self._owner.profiles.items()
            for each in profile.listed_queues()
        }
        return listed | {
            (profile, it.name): it for (profile, _), each in self._queues.items() for it in each.path if it.name
        }

    def stored(self, key: Key) -> Binding:
        return self.state.bindings.stored[key]

    def rank(self, waiter: Waiter) -> tuple[Any, ...]:
        return self.ranks.of(waiter, self.claims.get(waiter.key) is not None)

    def is_overtaken(self, waiter: Waiter, record: records.Claim) -> bool:
        """Whether a higher priority has come to the clusters of a claim since it was made."""
        rivals = (each for each in self.claims if not each.by_cluster.keys().isdisjoint(record.replicas))
        if any(each.waiter.priority > waiter.priority for each in rivals):
            return True
        higher = (
            each.binding
            for name in record.replicas
            for each in self.usage.running(name)
            if each.priority > waiter.priority
        )
        return any(
            not each.is_scheduled or (each.last_scheduled_time or record.since) >= record.since for each in higher
        )

    def promised(self, key: tuple[str, str | None], claimant: Binding) -> Amounts:
        """What to add to a queue's use, or to all: victims that are being evicted, and preemptors ahead of this one."""
        total = self.claims.of_preemptors(key, lambda it: it.key != claimant.key and it.priority >= claimant.priority)
        for victim, amounts in self.being_evicted.items():
            if key[1] is None or self.queue_of(key[0], victim.namespace).is_under(key[1]):
                total = plus(total, amounts)
        return total

    def intend(self, key: Key, record: records.Claim | None) -> None:
        """Count a claim while it is being written."""
        self._intended[key] = record
        self._follow(key)

    def forget_intent(self, key: Key) -> None:
        self._intended.pop(key, None)
        self._follow(key)

    def believed_claim(self, binding: Binding) -> records.Claim | None:
        return belief.believed(binding, self.state.bindings.stored, self.now())

    def may_evict(self, binding: Binding, targets: Mapping[str, int]) -> bool:
        """Whether leaving it these targets loses nothing that a preemption must not."""
        return not threats.refused(self._owner.check.threats(binding, targets, PREEMPTION))

    def may_move(self, binding: Binding) -> bool:
        is_free = binding is self.state.bindings.stored.get(binding.key) and binding.key not in self._refusals
        return (
            is_free and self._owner.can_decide(binding) and movable.is_movable(binding, self._owner.check, self.now())
        )

    def refused(self, key: Key, *, is_of_all: bool) -> None:
        """The API server would not let this victim lose replicas, so others are tried for a while."""
        self._refusals[key] = _Refusal(self.now() + _REFUSED_SECONDS, is_of_all)
        self._follow(key)

    def expire(self) -> None:
        for key in [key for key, each in self._refusals.items() if each.until <= self.now()]:
            del self._refusals[key]
            self._follow(key)
        if self._has_other_nodes:
            self._has_other_nodes = False
            for key in [each.key for waiters in self.pending.by_queue.values() for each in waiters]:
                self._follow(key)

    def cluster_changed(self, old: Cluster | None, new: Cluster) -> None:
        self.version += 1
        if old and old.summary.allocatable != new.summary.allocatable:
            self.shares.forget()
            self.line.forget()
        self.state.overstated(new.name)
        if old and old.labels == new.labels and sorts_of_nodes(old) == sorts_of_nodes(new):
            before, after = (it.inventory.holders if it.inventory else {} for it in (old, new))
            moved = {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}
            running = (
                [each for each in self.usage.running(new.name) if inventory.holder(each.binding.resource) in moved]
                if moved
                else []
            )
        else:
            running, self._has_other_nodes = list(self.usage.running(new.name)), any(self._flavors.values())
        for each in running:
            if self._flavors_of(each.namespace) or any(map(is_device_class, each.total)):
                self._follow(each.binding.key)

    def recover(self, claimants: Collection[Key] | None = None) -> None:
        """Count the claims' victims as leaving for as long as they may take. A new leader knows of them only so."""
        for record, waiter, _ in self.claims:
            for each in record.victims if claimants is None or waiter.key in claimants else ():
                key = Key(each.namespace, each.name)
                held = self.usage.get(key)
                part = held and held.parts.get(each.cluster)
                if record.until and (part is None or part.replicas <= each.keeps):
                    if claimants is None and all(
                        known.key != key for known in self.state.leaving.departures(each.cluster)
                    ):
                        self.state.leaving.add(each.cluster, Departure(key, each.amounts, (), self.now(), 0))
                        self.state.leaving.forget_others(each.cluster)
                    self.state.leaving.prolong(each.cluster, key, record.until.timestamp())

    def resume(self) -> None:
        """For a new leader."""
        for binding in list(self.state.bindings.stored.values()):
            is_half_written = not binding.is_scheduled and not records.lacking(binding)
            is_ours = records.admission(binding) is not None and self.usage.get(binding.key)
            if is_ours and (is_half_written or self.state.is_just_placed(binding)):
                self.state.assume_again(binding)
        self.recover()

    def minds_capacity(self, binding: Binding) -> bool:
        """Whether it would wait when there is no room."""
        binding = self._owner.as_seen(binding)
        is_measured = binding.is_counted or self.counts_sets(binding)
        by_strategy = binding.placement is not None and binding.placement.strategy in BY_CAPACITY
        return is_measured and (by_strategy or self._owner.profiles[binding.scheduler_name].minds_capacity)

    def would_make_way(self, binding: Binding) -> bool:
        """Whether a higher priority could preempt all of it."""
        profile, queue = (
            self._owner.profiles[binding.scheduler_name],
            self.queue_of(binding.scheduler_name, binding.namespace),
        )
        preempts = any(not hook.plugin.last_resort for hook in profile.hooks["postFilter"])
        if not preempts or any(each.guaranteed for each in queue.path) or not self._can_be_evicted(binding):
            return False
        return self._owner.check.spare(binding) == records.counts(binding, binding.targets)

    def counts_sets(self, binding: Binding) -> bool:
        has_sets = sets.has_sets(binding, self._owner.gates, self._owner.karmada)
        return has_sets and binding.placement is not None and sets.is_one_cluster(binding.placement)

    def _count(self, key: Key, binding: Binding | None, held: usage.Holding | None) -> None:
        earlier, profiles = self.usage.get(key), self._owner.profiles
        paths = {(name, each.name): each for name in profiles for each in self.queue_of(name, key.namespace).path}
        for queue_key, queue in paths.items() if (earlier and earlier.total) != (held and held.total) else ():
            if queue.half_life:
                self.past.use_will_change(queue_key, queue, self.now())
        self.usage.put(key, held, paths)
        self.on_usage(earlier, held)
        if binding and binding.is_job and not held and binding.scheduler_name in profiles:
            own = binding.scheduler_name, self.queue_of(binding.scheduler_name, key.namespace).name
            self.past.finished(own, binding)

    def _follow(self, key: Key) -> None:
        owner, self.version = self._owner, self.version + 1
        # As in Karmada, ClusterResourceBindings take no capacity.
        binding = self.state.bindings.get(key) if key.namespace else None
        held = waiter = None
        if binding and not jobs.is_finished(binding):
            is_ours = owner.can_decide(binding)
            is_evictable = is_ours and binding is self.state.bindings.stored[key] and self._can_be_evicted(binding)
            is_whole = records.is_duplicated(binding) or self.counts_sets(binding) or key in self._refusals
            held = usage.holding(
                binding,
                spare=owner.check.spare(binding) if is_evictable and binding.targets else {},
                is_divisible=binding.is_counted and not is_whole,
                now=self.now(),
                extra=functools.partial(self.charges.of_target, binding),
                time_limit=self._owner.check.workloads.time_limit(binding).seconds,
            )
            waits = is_ours and records.lacking(binding) and not move.needs_attention(binding)
            waiter = self._waiter(binding) if waits else None
        had_waited, earlier = self.pending.get(key), self.usage.get(key)
        if not (binding and held):
            self.sizes.forget(key)
        elif earlier and owner.serves(binding) and self.queue_of(binding.scheduler_name, key.namespace).is_limited:
            self.sizes.edited(next(iter(earlier.parts.values())).binding, binding)
        has_shrunk = self._note_departures(key, held)
        has_shrunk |= bool(earlier and held and any(n > held.total.get(name, 0) for name, n in earlier.total.items()))
        self._count(key, binding, held)
        self.pending.put(key, waiter)
        record = self._intended.get(key, binding and self.believed_claim(binding))
        is_refused = binding and binding.scheduled and binding.scheduled.reason == QUOTA_EXCEEDED
        if binding and waiter and record and (key in self._intended or not is_refused):
            self.claims.put(binding, waiter, record)
        else:
            self.claims.remove(key)
        # In a list, a victim may come after its preemptor, whose claim is believed only once the victim is known.
        preemptor = Key.parse(name) if binding and (name := records.made_way_for(binding)) else None
        if preemptor and preemptor not in self._intended and (claimed := self.claims.get(preemptor)):
            claimant = self.stored(preemptor)
            if (believed := self.believed_claim(claimant)) and believed != claimed.record:
                self.claims.put(claimant, claimed.waiter, believed)
        has_left = had_waited and had_waited.queue.is_strict and not (waiter and waiter.holds_up_others)
        if has_shrunk or (has_left and had_waited and had_waited.holds_up_others):
            self.on_release()

    def _can_be_evicted(self, binding: Binding) -> bool:
        refusal = self._refusals.get(binding.key)
        if binding.key in self.being_evicted or (refusal and refusal.is_of_all):
            return False
        would_run_on = binding.preserves_resources or binding.dispatch_suspended
        # A copy that is being replaced may still serve, and would go with the last target. One that is down does not.
        left = map(self.state.clusters.clusters.get, binding.evicting if binding.evicted_replicas else ())
        return self.minds_capacity(binding) and not would_run_on and all(each is None or each.down for each in left)

    def _note_departures(self, key: Key, new: usage.Holding | None) -> bool:
        old, now, departures = self.usage.get(key), self.now(), {}
        for cluster, part in old.parts.items() if old else ():
            stays = new and new.parts.get(cluster)
            if (replicas := part.replicas - (stays.replicas if stays else 0)) > 0:
                pods = part.binding.pods(replicas)
                departures[cluster] = Departure(key, demand(pods), pods, now, now + _LEAVING_SECONDS)
        for cluster, departure in departures.items():
            self.state.overstated(cluster)  # Account for earlier changes before adding this one.
            self.state.leaving.add(cluster, departure)
            # What has yet to be written cannot have made the summary fall.
            if self.state.bindings.get(key) is self.state.bindings.stored.get(key):
                self.state.leaving.explain_fall(cluster, departure)
        return bool(departures)

    def _waiter(self, binding: Binding) -> Waiter:
        name, key, placement = binding.scheduler_name, binding.key, binding.placement
        profile, queue, earlier = self._owner.profiles[name], self.queue_of(name, key.namespace), self.pending.get(key)
        pods = binding.pods(records.lacking(binding))
        wanted, is_failing_over = demand(pods), records.is_failing_over(binding)
        claim = self._intended.get(key) or (records.claim(binding) if self._flavors_of(key.namespace) else None)
        charge = plus(wanted, self.charges.of_more(binding, records.lacking(binding), claim.replicas if claim else ()))
        arrival = earlier.order[-1] if earlier else next(self._arrivals)
        is_for_room = binding.scheduled is None or binding.is_scheduled or binding.scheduled.reason in _ROOM_REASONS
        is_alike = profile.treats_alike and not (binding.affinity_group or binding.anti_affinity_group)
        by_cluster, workloads = placement and placement.spread_by("cluster"), self._owner.check.workloads
        is_victim = queue.is_fair and bool(records.preempted_by(binding))
        time_limit = workloads.time_limit(binding).seconds
        # Those whose limits are within a factor of two can mostly use the same gathered room.
        alike = _shape(binding), workloads.why_it_may_not_preempt(binding), is_victim, int(time_limit or 0).bit_length()
        return Waiter(
            time_limit=time_limit,
            order=(not is_failing_over, profile.queue_order(binding), binding.created, arrival),
            key=key,
            queue_key=(name, queue.name),
            top=(name, queue.path[-1].name),
            queue=queue,
            priority=binding.priority,
            need=wanted,
            charge=charge,
            shape=hash(alike if is_alike else key),
            is_failing_over=is_failing_over,
            minds_capacity=self.minds_capacity(binding),
            is_for_one_cluster=bool(
                placement and by_cluster and by_cluster.max_groups == 1 and placement.strategy in BY_CAPACITY
            ),
            holds_up_others=is_for_room and not entitlements.is_over_a_limit(queue, lambda _: {}, charge),
        )


def _shape(binding: Binding) -> object:
    pods = tuple(
        (each.replicas, *each.amounts.items(), repr(each.requirements and each.requirements.node_claim))
        for each in binding.pods(binding.replicas)
    )
    resource = binding.resource.api_version, binding.resource.kind
    placed: tuple[object, ...] = (
        tuple(binding.targets.items()),
        binding.evicting,
        binding.observed_term,
        binding.is_fresh,
    )
    # These say what it may keep.
    placed += (binding.dispatch_suspended, binding.dispatch_suspended_on, binding.annotations.get(applied.ANNOTATION))
    return binding.scheduler_name, binding.verbatim.placement, binding.priority, resource, pods, placed
