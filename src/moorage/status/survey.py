"""Gathers each part of a status from the bindings and clusters."""

import collections
import datetime
import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from moorage.admission.pending import Waiter
from moorage.api import history, sharing
from moorage.api import move as records
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.resources import demand
from moorage.decision import violations
from moorage.decision.decider import Decider
from moorage.decision.forecast import ExpectedStart, Starts
from moorage.drain import standing
from moorage.moves import progress
from moorage.preview.plan import pools, queues, wording
from moorage.safety.threats import WOULD_LOSE
from moorage.status import report
from moorage.status.index import Facts, Index, Phase
from moorage.status.leaders import Leaders

_NEARLY_FULL = 0.9
_HELD_UP = (standing.Stage.LEFT, standing.Stage.JOB, standing.Stage.NEEDED)
_RECENT_CHANGES, _NAMED_AHEAD = 20, 3
_NOT_FORECAST = ExpectedStart(at=None, basis=None, why="the forecast is still being made")


class Survey:
    """With `most`, each list has no more than that many, those that matter most."""

    def __init__(self, index: Index, namespace: str = "", most: int | None = None) -> None:
        self._index, self._namespace, self._most = index, namespace, most
        self._admission, self._clusters = index.decider.admission, index.decider.clusters.clusters
        facts = index.facts.values()
        self._facts = [each for each in facts if each.binding.namespace == namespace] if namespace else facts
        self.phases = collections.Counter(each.phase for each in self._facts)

    def whole(self, leaders: Leaders, starts: Starts, resources: Sequence[str], stale: str) -> report.FleetStatus:
        return report.FleetStatus(
            api_version="moorage/v1alpha1",
            kind="FleetStatus",
            at=datetime.datetime.now(datetime.UTC).replace(microsecond=0),
            stale=stale or None,
            clusters=len(self._clusters),
            unwell_clusters=self.unwell_clusters(),
            bindings={phase.value: self.phases[phase] for phase in Phase},
            leaders=leaders.known,
            leaders_unknown=leaders.why_none or None,
            waiting=self.waiting(starts),
            queues=self.queues(),
            queue_warnings=queues.warnings(self._admission, self._clusters.values()),
            scarce=self.scarce(resources),
            moves=self.moves(),
            drains=self.drains(),
            changes=self.changes(),
            violations=self.violations(),
            pools=self.pools(),
            pool_faults={
                name: each.declared.fault for name, each in sorted(self._clusters.items()) if each.declared.fault
            },
        )

    def pools(self, among: Iterable[Cluster] | None = None) -> list[pools.PoolLine]:
        """Those that rest come first."""
        choosy, clusters = self._index.decider.clusters.choosy, self._clusters.values() if among is None else among
        found = (line for each in clusters if each.pools for line in pools.of(each, choosy.on(each.name)))
        return sorted(found, key=lambda each: (not each.resting, each.cluster))[: self._most]

    def violations(self) -> list[report.Violation]:
        placed = (each.binding for each in self._facts if each.phase in (Phase.PLACED, Phase.UNHEALTHY, Phase.HELD))
        found = sorted(each for binding in placed for each in violations.find(binding, self._index.decider))
        return [
            report.Violation(binding=str(key), cluster=cluster, rule=rule, reason=reason)
            for key, cluster, rule, reason in found[: self._most]
        ]

    def unwell_clusters(self) -> dict[str, str]:
        return {name: state for name, each in sorted(self._clusters.items()) if (state := wording.cluster_state(each))}

    def waiting(self, starts: Starts, among: Iterable[Facts] | None = None) -> list[report.Waiter]:
        """The first of each queue, then the second of each, and so on; and the longest wait first."""
        lines = self._admission.pending.by_queue.values() if self._admission else ()
        places = {waiter.key: (at, line) for line in lines for at, waiter in enumerate(line)}
        found = [each for each in (self._facts if among is None else among) if each.phase is Phase.WAITING]
        found.sort(
            key=lambda each: (places.get(each.binding.key, (0,))[0], each.waiting_since or math.inf, each.binding.key)
        )
        return [self._waiter(each, places.get(each.binding.key), starts) for each in found[: self._most]]

    def queues(self) -> list[report.Queue]:
        found = queues.loads(self._admission, {})
        names = {self._queue(each.binding) for each in self._facts} if self._namespace else None
        own = {above.name for each in found if names is None or each.queue.name in names for above in each.queue.path}
        return [
            report.Queue(
                name=name,
                used=dict(used),
                guaranteed=dict(queue.guaranteed),
                limit=dict(queue.limit),
                waiting=waiting,
                parent=queue.parent.name if queue.parent else None,
                lending_limit=dict(queue.lending_limit),
            )
            for name, queue, _, used, waiting in found
            if queue.name in own
        ]

    def scarce(self, named: Sequence[str] = ()) -> list[report.Scarce]:
        """Those named; or else devices such as GPUs that some binding holds, and whatever is nearly used up."""
        held = {name for each in self._facts for name in each.holds}
        found = [self._scarce(name, always=bool(named) or "/" in name) for name in named or sorted(held)]
        return [each for each in found if each]

    def moves(self, among: Iterable[Facts] | None = None) -> list[report.Move]:
        bindings = (each.binding for each in (self._facts if among is None else among))
        found = (
            move for each in sorted(filter(_may_move, bindings), key=lambda each: each.key) if (move := _move(each))
        )
        return list(itertools.islice(found, self._most))

    def moving(self) -> int:
        """How many `moves` there are in all."""
        return sum(bool(_move(each.binding)) for each in self._facts if _may_move(each.binding))

    def held(self) -> list[report.Waiter]:
        """Those that the scheduler keeps where they are, since leaving would lose something."""
        waiting = (each for each in self._facts if each.phase is Phase.WAITING)
        return [self._waiter(each, None, {}) for each in waiting if why_waiting(each.binding)[0] == WOULD_LOSE]

    def drains(self) -> list[report.Drain]:
        return [self.drain(each) for _, each in sorted(self._clusters.items()) if records.is_draining(each)]

    def drain(self, cluster: Cluster) -> report.Drain:
        keys = sorted(key for key in self._index.on(cluster.name) if self._namespace in ("", key.namespace))
        standings = [
            each
            for key in keys
            if (each := standing.of(self._index.facts[key].binding, cluster.name, self._index.decider.check))
        ]
        held_up = (each for each in standings if each.stage in _HELD_UP)
        return report.Drain(
            cluster=cluster.name,
            stages=dict(collections.Counter(each.stage.value for each in standings)),
            held_up={str(each.binding.key): each.detail for each in held_up},
        )

    def changes(self, among: Iterable[Facts] | None = None) -> list[report.Change]:
        """The latest first."""
        facts = self._facts if among is None else among
        latest = heapq.nlargest(
            _RECENT_CHANGES, (each for each in facts if each.changed_at), key=lambda each: each.changed_at
        )
        found = [
            (
                change.at.timestamp() if change.at else each.changed_at,
                at,
                each.binding.key,
                report.Change(binding=str(each.binding.key), change=change),
            )
            for each in latest
            for at, change in enumerate(history.of(each.binding))
        ]
        return [change for *_, change in heapq.nlargest(_RECENT_CHANGES, found, key=lambda each: each[:3])]

    def _queue(self, binding: Binding) -> str | None:
        if not (self._admission and binding.scheduler_name in self._index.decider.profiles):
            return None
        return self._admission.queue_of(binding.scheduler_name, binding.namespace).name or None

    def _waiter(self, facts: Facts, in_line: tuple[int, Sequence[Waiter]] | None, starts: Starts) -> report.Waiter:
        binding, (at, line) = facts.binding, in_line or (0, ())
        reason, message = why_waiting(binding)
        lacking, claim = sharing.lacking(binding), sharing.claim(binding)
        return report.Waiter(
            binding=str(binding.key),
            since=facts.waits_since,
            reason=reason,
            message=message,
            lacks_replicas=lacking,
            lacks={name: amount for name, amount in demand(binding.pods(lacking or None)).items() if name != "pods"},
            priority=binding.priority,
            queue=self._queue(binding),
            place=at + 1 if in_line else None,
            ahead=[str(each.key) for each in reversed(line[max(0, at - _NAMED_AHEAD) : at])],
            held_for=(claim.waits_for or "its victims to go") if claim else None,
            preempted_by=sharing.preempted_by(binding) or None,
            expected_start=starts.get(binding.key, _NOT_FORECAST) if in_line else None,
        )

    def _scarce(self, resource: str, *, always: bool) -> report.Scarce | None:
        summaries = [each.summary for each in self._clusters.values() if not each.summary.is_uncounted(resource)]
        capacity, used = sum(each.total(resource) for each in summaries), sum(each.used(resource) for each in summaries)
        if not always and not (capacity and used >= _NEARLY_FULL * capacity):
            return None
        holding = sorted(
            (each for each in self._facts if resource in each.holds),
            key=lambda each: (-each.holds[resource], each.binding.key),
        )
        by_namespace: collections.Counter[str] = collections.Counter()
        for each in holding:
            by_namespace[each.binding.namespace] += each.holds[resource]
        holders = [
            report.Holder(
                binding=str(binding.key),
                amount=holds[resource],
                queue=self._queue(binding),
                priority=binding.priority,
                clusters=dict(binding.targets),
            )
            for binding, _, holds, *_ in holding[: self._most]
        ]
        return report.Scarce(
            resource=resource,
            capacity=capacity,
            used=used,
            by_namespace=dict(by_namespace.most_common()),
            holders=holders,
            holder_count=len(holding),
        )


def why_waiting(binding: Binding) -> tuple[str, str]:
    """A reason and a message."""
    if binding.suspended:
        return "Suspended", "Its scheduling is suspended."
    if (condition := binding.scheduled) and not binding.is_scheduled:
        return condition.reason, condition.message
    return (
        report.NOT_DECIDED,
        f"The scheduler {binding.scheduler_name} has not decided {'its change' if condition else 'it'} yet.",
    )


def in_drains(binding: Binding, decider: Decider) -> Iterator[str]:
    """Where it stands in the drain of each of its clusters."""
    for name in binding.targets:
        is_drained = (cluster := decider.clusters.clusters.get(name)) and records.is_draining(cluster)
        if is_drained and (found := standing.of(binding, name, decider.check)):
            yield f"{found.stage.value} in the drain of {name}{f': {found.detail}' if found.detail else ''}"


def _may_move(binding: Binding) -> bool:
    return bool(binding.evicting) or records.MOVE in binding.annotations or records.REQUEST in binding.annotations


def _move(binding: Binding) -> report.Move | None:
    key, targets = str(binding.key), dict(binding.targets)
    if move := records.under_way(binding):
        cause, why = f"{move.intent.cause}: {move.intent.message}", progress.waits_for(binding, move)
        return report.Move(
            binding=key,
            state=move.state,
            cause=cause,
            origin=move.origin,
            goal=move.goal,
            since=move.since,
            waits_for=why,
        )
    if request := records.request(binding):
        cause = f"{request.intent.cause}: {request.intent.message}"
        return report.Move(
            binding=key, state="Asked", cause=cause, origin=targets, goal=None, since=None, waits_for="the scheduler"
        )
    if not binding.evicting:
        return None
    cause, why = (
        history.evictions(binding) or "the scheduler stops it",
        f"its copy in {', '.join(binding.evicting)} to go",
    )
    return report.Move(
        binding=key,
        state="Evicting",
        cause=cause,
        origin=dict.fromkeys(binding.evicting, 0) | targets,
        goal=targets,
        since=None,
        waits_for=why,
    )
