"""When waiting bindings will start, if nothing else is submitted.

The real decision runs on a snapshot, whose clock moves from each expected end of a workload to the next. So order,
limits, gathered room and preemption all count as they will. Clusters are judged by their totals and pools.
"""

import datetime
import heapq
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

import msgspec
from msgspec.structs import replace

from moorage.admission.offers import Offers, Tried
from moorage.admission.trials import Contend
from moorage.api import sharing, wire
from moorage.api.binding import Binding, Condition, Key
from moorage.api.resources import plus
from moorage.clock import Stopped
from moorage.decision.decide import Decision
from moorage.decision.decider import Decider
from moorage.framework.answers import Answers
from moorage.framework.hooks import Pending
from moorage.state import supposed
from moorage.state.leaving import Leaving
from moorage.state.usage import Amounts, Holding

Basis = Literal["now", "limits", "history"]
_BASES: Mapping[Basis, str] = {
    "now": "there is room for it, or a preemption makes that",
    "limits": "the time limits of what runs",
    "history": "how long the queues' Jobs have taken",
}
_NO_ENDS = "what holds the room has no time limit, and no Job of its queue has run for as long"
_NEVER = "it would not fit even once all that has an end has ended"
_TOO_FAR = "too many are ahead of it"
_NEEDS_ANSWERS = "its decision needs a plugin's answer from outside"
# A workload that is this far past its limit is not about to end.
_OVERDUE_SECONDS = 120.0


class ExpectedStart(msgspec.Struct, frozen=True, kw_only=True):
    at: datetime.datetime | None
    """None if it can start now, or if nothing tells."""
    basis: Basis | None
    why: str
    """What it rests on, or why nothing tells."""


Starts = Mapping[Key, ExpectedStart]


def starts(decider: Decider, seconds: float, only: Key | None = None) -> Starts:
    """Of the bindings in the queues. It does about so many `seconds` of work, and stops once it knows of `only`."""
    found: dict[Key, ExpectedStart] = {}
    for _ in in_steps(decider, seconds, found, only):
        pass
    return found


def in_steps(
    decider: Decider, seconds: float, found: dict[Key, ExpectedStart], only: Key | None = None
) -> Iterator[None]:
    """The same, into `found`. The decider may change between the steps."""
    if decider.admission and any(decider.admission.pending.by_queue.values()):
        yield from _Future(decider, found).run(seconds, only)


class _Future:
    def __init__(self, decider: Decider, found: dict[Key, ExpectedStart]) -> None:
        self._view = view = decider.snapshot()
        assert view.admission
        self._admission, self._now = view.admission, decider.clock.now()
        view.preview_at(datetime.datetime.fromtimestamp(self._now, datetime.UTC))
        view.estimators = None
        view.profiles = {
            name: each.without(frozenset(hook.plugin_name for hook in each.pipeline.estimates.hooks if hook.is_async))
            for name, each in view.profiles.items()
        }
        self._waiting = {each.key for line in self._admission.pending.by_queue.values() for each in line}
        self._found = found
        self._started_at: dict[Key, float] = {}
        """One that is preempted in the same instant has not started."""
        self._events: list[tuple[float, Key]] = []
        self._ends: dict[Key, tuple[float, Basis]] = {}
        self._endless: set[Key] = set()
        self._basis: Basis = "now"
        self._last: Decision | None = None
        self._others: dict[str, Amounts] = {}
        """By cluster, the use of the pods that no binding stands for."""
        self._lingering: dict[str, Amounts] = {}

    def run(self, seconds: float, only: Key | None) -> Iterator[None]:
        yield from self._begin()
        work, why, done = self._view.work, "", 0.0
        while not why:
            began = work.done
            for _ in self._place():
                done += work.seconds_since(began)
                yield
                began = work.done  # Others count their work there too.
                if done > seconds:
                    why = _TOO_FAR
                    break
            done += work.seconds_since(began)
            if only in self._found or self._waiting <= self._found.keys():
                break
            if not (why or self._go_on()):
                why = _NO_ENDS if self._endless else _NEVER
        for key in self._waiting - self._found.keys():
            self._found[key] = self._unknown(key, why)
            yield

    def serves(self, binding: Binding) -> bool:
        return True

    def tried(self, binding: Binding, contend: Contend) -> Tried:
        try:
            decision = self._last = self._view.decide_now(binding, Answers(), contend=contend)
        except Pending:
            self._expect_start(binding.key, ExpectedStart(at=None, basis=None, why=_NEEDS_ANSWERS))
            decision = self._last = Decision(binding, (), None)
        changes_claim = decision.claim is not None and decision.claim.changes(binding)
        return Tried(decision.placing is not None, changes_claim, decision.failure)

    def _unknown(self, key: Key, why: str) -> ExpectedStart:
        waiter = self._admission.pending.get(key)
        if waiter and not self._admission.line.could_be_helped(waiter):
            why = "no amount of free room would let it start"
        return ExpectedStart(at=None, basis=None, why=why)

    def _begin(self) -> Iterator[None]:
        """Whatever is on its way in or out is taken to have arrived or gone."""
        view, state, usage = self._view, self._view.state, self._admission.usage
        self._admission.recover()
        for name, cluster in view.clusters.clusters.items():
            used = plus(
                {each: cluster.summary.used(each) for each in cluster.summary.allocatable}, view.ledger.taken(name)
            )
            others = plus(plus(used, state.overstated(name), -1), usage.of_cluster(name), -1)
            self._others[name] = {each: amount for each, amount in others.items() if amount > 0}
            yield
        for key in {each.binding.key for name in self._others for each in usage.running(name)}:
            view.ledger.forget(key)
            if (intended := view.bindings.get(key)) and intended is not view.bindings.stored[key]:
                self._store(view.bindings.stored[key], intended.targets)
            else:
                self._expect_end(key)
            yield
        self._summarize(self._others)
        yield

    def _place(self) -> Iterator[None]:
        """At one instant, until nothing changes. It yields after each trial."""
        while True:
            version = self._admission.version
            for kind in ("room", "time"):
                offers = Offers(self._admission, self, self._view.work, lambda _key: True)
                for waiter in offers.of_room(()) if kind == "room" else offers.of_preemptions(lambda _key: False):
                    if waiter and self._last:
                        self._apply(self._last)
                    yield
            if version == self._admission.version:
                return

    def _apply(self, decision: Decision) -> None:
        binding, claim = self._view.bindings.stored[decision.binding.key], decision.claim
        if claim and claim.evictions and claim.targets is not None:
            for each in claim.evictions:
                if self._started_at.get(each.binding.key) == self._now:
                    self._found.pop(each.binding.key, None)
                self._store(each.binding, each.targets, preemptor=str(binding.key))
            self._start(binding, claim.targets)
        elif decision.placing and decision.targets is not None and not decision.failure:
            self._start(binding, decision.targets)
        elif claim and claim.changes(binding):
            text = claim.record.encode() if claim.record else None
            self._view.bindings.put(_annotated(binding, {sharing.CLAIM: text}))
            self._admission.forget_intent(binding.key)
        if (
            claim
            and claim.again_in
            and not claim.evictions
            and (self._now + claim.again_in, binding.key) not in self._events
        ):
            heapq.heappush(self._events, (self._now + claim.again_in, binding.key))

    def _start(self, binding: Binding, targets: Mapping[str, int]) -> None:
        at = None if self._basis == "now" else datetime.datetime.fromtimestamp(round(self._now), datetime.UTC)
        if binding.key not in self._found:
            self._started_at[binding.key] = self._now
            self._expect_start(binding.key, ExpectedStart(at=at, basis=self._basis, why=_BASES[self._basis]))
        self._store(binding, targets)

    def _expect_start(self, key: Key, start: ExpectedStart) -> None:
        """What runs now has none, even if it will be preempted and start again."""
        if key in self._waiting:
            self._found.setdefault(key, start)

    def _store(self, binding: Binding, targets: Mapping[str, int], preemptor: str = "") -> None:
        now = self._view.clock.date()
        stored = replace(
            _annotated(binding, sharing.annotations(binding, targets, preemptor)),
            targets=targets,
            members=(),
            last_scheduled_time=now,
            scheduled=None if preemptor else Condition("Scheduled", "True", last_transition_time=wire.timestamp(now)),
        )
        self._view.bindings.put(stored)
        self._view.bindings.forget_intent(binding.key)
        self._admission.forget_intent(binding.key)
        self._expect_end(binding.key)
        self._summarize({*binding.targets, *targets})

    def _expect_end(self, key: Key) -> None:
        self._ends.pop(key, None)
        self._endless.discard(key)
        if held := self._admission.usage.get(key):
            if end := self._end_of(held):
                self._ends[key] = end
                heapq.heappush(self._events, (end[0], key))
            else:
                self._endless.add(key)

    def _end_of(self, held: Holding) -> tuple[float, Basis] | None:
        part = max(held.parts.values(), key=lambda each: each.started_at)
        if part.ends_at and part.ends_at > self._now - _OVERDUE_SECONDS:
            return max(part.ends_at, self._now), "limits"
        if not part.is_job or (scheduler := part.binding.scheduler_name) not in self._view.profiles:
            return None
        queue = scheduler, self._admission.queue_of(scheduler, part.namespace).name
        seconds = self._admission.past.likely_run(queue, self._now - part.started_at)
        return None if seconds is None else (part.started_at + seconds, "history")

    def _go_on(self) -> bool:
        """To the next instant at which something happens. False if nothing does.

        A Job's end is reported before its cluster's summary shows it, and room is claimed in between.
        """
        if unreported := list(self._lingering):
            self._lingering.clear()
            self._summarize(unreported)
            return True
        if not self._events:
            return False
        self._now = max(self._now, self._events[0][0])
        self._view.state.clock = Stopped(self._now)
        self._basis = "limits" if self._basis == "now" else self._basis
        while self._events and self._events[0][0] <= self._now:
            at, key = heapq.heappop(self._events)
            if (end := self._ends.get(key)) and end[0] == at:
                self._basis = "history" if end[1] == "history" else self._basis
                del self._ends[key]
                held = self._admission.usage.get(key)
                for name, part in held.parts.items() if held else ():
                    self._lingering[name] = plus(self._lingering.get(name, {}), part.amounts)
                self._view.bindings.remove(key)
        return True

    def _summarize(self, names: Iterable[str]) -> None:
        clusters = self._view.clusters
        for name in filter(self._others.__contains__, names):
            used = plus(plus(self._others[name], self._lingering.get(name, {})), self._admission.usage.of_cluster(name))
            clusters.put(supposed.with_use(clusters.clusters[name], used))
        if not self._lingering:
            self._view.state.leaving = Leaving()


def _annotated(binding: Binding, changes: Mapping[str, str | None]) -> Binding:
    merged = {**binding.annotations, **changes}
    return replace(binding, annotations={key: text for key, text in merged.items() if text is not None})
