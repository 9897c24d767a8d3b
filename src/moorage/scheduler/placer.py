"""One pass over one binding: take its next step, send that, write the status, and tell of it."""

import asyncio
import contextlib
import dataclasses
import datetime
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import structlog

from moorage.admission.waiting import Wait, Waiting
from moorage.api import history
from moorage.api.binding import Binding, Key
from moorage.decision import patches
from moorage.decision.commit import Superseded
from moorage.decision.decide import Decision
from moorage.decision.decider import Ask, Decider
from moorage.decision.need import Need
from moorage.decision.settled import Doubt
from moorage.framework.failures import Failure
from moorage.framework.hooks import Question
from moorage.framework.outcomes import NoClusterFit, Unschedulable
from moorage.framework.run import Notice
from moorage.framework.workloads import NOT_YET
from moorage.moves.steps import GIVEN_UP, Step
from moorage.safety.threats import WOULD_LOSE
from moorage.scheduler.admission_reports import AdmissionReports
from moorage.scheduler.concurrency import PluginLimiter, WriteSlots
from moorage.scheduler.events import BindingEvents
from moorage.scheduler.holds import Holds
from moorage.scheduler.metrics import SchedulerMetrics
from moorage.scheduler.moves import Moves
from moorage.step import deciding, sending
from moorage.step.sending import Sent
from moorage.writes.claims import Claimed
from moorage.writes.guarded import WriteFailed
from moorage.writes.placement import PlacementWriter

_REPEAT_FAILURE_SECONDS = 300.0
_STATUS_OWED, _CLUSTERS_AWAITED = "status", "clusters"
_CLUSTERS_RETURN_SECONDS = 60.0
_PAUSES_FOR_THE_WORKLOAD = (0.02, 0.1, 0.4, 1.5)

_log = structlog.get_logger()


class PassResult(NamedTuple):
    generation: int
    """The generation that was dealt with, counting our own write."""
    retry: str = ""
    """The reason to try again later, if there is one."""
    again: bool = False
    """It needs another pass now."""
    again_in: float | None = None
    """Seconds after which its claim needs another look."""


class _Owed(NamedTuple):
    """The status of targets that are already stored."""

    placed: Binding
    report: patches.Report


@dataclasses.dataclass(slots=True)
class _Memory:
    """What outlasts a pass. It is kept only for bindings that fail or carry a warning."""

    uid: str
    failure_told_at: float | None = None
    notices: frozenset[Notice] = frozenset()
    owed: _Owed | None = None
    put_off: int = 0
    """The generation whose status has given way to other bindings' replicas."""
    doubt: Doubt = Doubt.NONE
    """Why it was woken, until it has been found settled."""


class Placer:
    def __init__(
        self,
        decider: Decider,
        writer: PlacementWriter,
        events: BindingEvents,
        *,
        slots: WriteSlots,
        limiter: PluginLimiter,
        waiting: Waiting,
        doubts: dict[Key, Doubt],
        moves: Moves,
        is_busy: Callable[[], bool],
        metrics: SchedulerMetrics,
    ) -> None:
        self._decider, self._writer, self._events, self._moves = decider, writer, events, moves
        self._slots, self._limiter, self._waiting, self._metrics = slots, limiter, waiting, metrics
        self._admissions = AdmissionReports(decider.admission, events, metrics.registry)
        self._holds = Holds(metrics)
        self._memories: dict[Key, _Memory] = {}
        self._maybe_half_written = {
            key for key, each in decider.bindings.stored.items() if each.observed_generation != each.generation
        }
        self._doubts, self._is_busy = doubts, is_busy
        self.writing: set[Key] = set()
        """The bindings whose pass has got so far that a shutdown should let it end."""
        self._await_clusters_until, self._clusters_back = 0.0, 0
        self.look_for_restore()

    def look_for_restore(self) -> None:
        """A fleet without any Cluster may be in a restore, which lasts for as long as more of them keep coming."""
        count, now = len(self._decider.clusters.clusters), self._decider.clock.monotonic()
        if not count:
            self._await_clusters_until, self._clusters_back = math.inf, 0
        elif count > self._clusters_back and now < self._await_clusters_until:
            self._await_clusters_until, self._clusters_back = now + _CLUSTERS_RETURN_SECONDS, count

    def forget(self, key: Key) -> None:
        self._memories.pop(key, None)
        self._doubts.pop(key, None)
        self._maybe_half_written.discard(key)
        self._decider.ledger.forget(key)
        self._moves.forget(key)
        self._holds.forget(key)

    def has_put_off_status(self, binding: Binding) -> bool:
        """Whether that is all that it needs."""
        return (memory := self._memories.get(binding.key)) is not None and 0 < memory.put_off == binding.generation

    async def place(self, binding: Binding) -> PassResult:
        """Raises `Superseded` if the binding has changed meanwhile, and `PluginBusy` if it must wait for a plugin."""
        key = binding.key
        memory = self._memories.get(key)
        if memory is None or memory.uid != binding.uid:
            memory = self._memories[key] = _Memory(binding.uid)
        if key in self._doubts:
            memory.doubt |= self._doubts.pop(key)
        try:
            result = await self._place(binding, memory)
            memory.doubt = memory.doubt if result.retry else Doubt.NONE
            return result
        finally:
            self.writing.discard(key)
            if memory.failure_told_at is None and not (memory.notices or memory.owed or memory.doubt or memory.put_off):
                self._memories.pop(key, None)

    async def _place(self, binding: Binding, memory: _Memory) -> PassResult:
        if owed := memory.owed:
            if await self._report(owed.placed, owed.report, memory, wrote_spec=True) is None:
                return PassResult(binding.generation, _STATUS_OWED)
            # Whatever has changed in the meantime gets a pass of its own.
            raise Superseded
        if self._decider.notes(binding):
            try:
                binding = await self._writer.notes(binding)
            except WriteFailed as error:
                _log.warning("Cannot update its annotations; will retry", binding=str(binding.key), error=str(error))
                return PassResult(binding.generation, error.reason)
        if self._decider.assess(binding).decides or memory.doubt:
            await self._await_workload(binding)
        if self._awaits_clusters(binding):
            return PassResult(binding.generation, _CLUSTERS_AWAITED)
        started = time.perf_counter()
        self._waiting.pass_begun(binding)
        with self._asking(binding) as ask:
            options = deciding.Options(ask, memory.doubt, is_inherited=binding.key in self._maybe_half_written)
            need, step = await deciding.next_step(self._decider, binding, options)
        self._waiting.turn_ended(binding.key)
        if not need.decides:
            return await self._catch_up(need, step, memory)
        return await self._send(need, step, memory, started)

    def _awaits_clusters(self, binding: Binding) -> bool:
        clusters = self._decider.clusters.clusters
        is_restoring = bool(clusters) and self._decider.clock.monotonic() < self._await_clusters_until
        return is_restoring and not binding.targets.keys() <= clusters.keys()

    async def _await_workload(self, binding: Binding) -> None:
        """It comes by a watch of its own, which may be a moment behind. Until then it would count as having volumes."""

        def is_behind() -> bool:
            return bool(binding.targets) and self._decider.workloads.of(binding).why_unknown == NOT_YET

        if is_behind():
            async with self._slots.released():
                for pause in _PAUSES_FOR_THE_WORKLOAD:
                    await asyncio.sleep(pause if is_behind() else 0)

    async def _catch_up(self, need: Need, step: Step, memory: _Memory) -> PassResult:
        """For a binding that needs no decision."""
        binding = step.decision.binding
        self._waiting.decided(binding.key, None)
        self._holds.forget(binding.key)
        if need is Need.DELETING:
            self._events.skipped(binding)
        async with sending.send(self._decider, need, step, self._writer) as sent:
            if sent.is_refused and (refusal := sent.failure):
                _log.warning(
                    "Cannot update the components; will retry", binding=str(binding.key), error=refusal.message
                )
                return PassResult(binding.generation, refusal.reason)
            is_owed = sent.report and await self._report(sent.binding, sent.report, memory, wrote_spec=False) is None
        return PassResult(sent.binding.generation, _STATUS_OWED if is_owed else "")

    async def _send(self, need: Need, step: Step, memory: _Memory, started: float) -> PassResult:
        binding = step.decision.binding

        def tell_of_victims(claimed: Claimed) -> None:
            self._admissions.preempted(binding, claimed.evicted)
            self._admissions.spared(binding, claimed.spared)

        self.writing.add(binding.key)
        async with sending.send(
            self._decider, need, step, self._writer, waiting=self._slots.released, on_claimed=tell_of_victims
        ) as sent:
            if sent.needs_other_victims:
                return PassResult(binding.generation, again=True)
            is_reported = await self._tell(sent, memory)
        step, placed, failure = sent.step, sent.binding, sent.failure
        retry = _reason_to_retry(step, need, failure) if is_reported else _STATUS_OWED
        if step.decided:
            self._holds.decided(step.decided, placed)
            labels = (
                "error" if retry else "scheduled",
                "ScaleSchedule" if need is Need.REPLICAS_CHANGED else "ReconcileSchedule",
            )
            self._metrics.attempts(*labels).inc()
            self._metrics.durations(*labels).observe(time.perf_counter() - started)
        # What was put off for a move is due once it has arrived or ended.
        has_arrived = step.move is None or step.move.goal in (None, placed.targets)
        is_changed = placed.resource_version != binding.resource_version
        again = is_changed and bool(step.decision.partial or (step.decision.move and has_arrived))
        if failure and failure.reason == WOULD_LOSE and (latest := self._decider.bindings.stored.get(binding.key)):
            again |= latest.members != binding.members  # A report that came meanwhile has woken nothing.
        claim, again = step.decision.claim, again or self.has_put_off_status(placed)
        return PassResult(placed.generation, retry, again, claim.again_in if claim else None)

    async def _tell(self, sent: Sent, memory: _Memory) -> bool:
        """In the log, in Events and in the status. False if the status has to be written again."""
        step, placed, failure, decision = sent.step, sent.binding, sent.failure, sent.step.decision
        decided = step.decided or decision
        if not sent.is_refused:
            self._moves.stepped(decision.binding, placed, step)
        self._waiting.decided(placed.key, self._wait_after(decided, failure, placed.generation))
        if sent.wrote_spec:
            changes = _changes(decision, self._decider.clock.date())
            _log_changes(placed.key, changes, is_announced=bool(step.decided) and not failure)
            if not failure:
                self._admissions.admitted(decision.binding)
            if step.decided:
                self._announce(decided, failure, memory, changes)
        elif sent.is_refused:
            self._maybe_half_written.add(placed.key)  # if neither its reply nor a later read got through
        if sent.report is None:
            return True
        # Karmada starts the replicas without a status. A new term is not put off, since only the status has it.
        is_plain = not (failure or step.move) and sent.report.term in (None, placed.observed_term)
        is_due = sent.wrote_spec or placed.observed_generation != placed.generation
        if is_due and placed.evicting and is_plain and memory.put_off != placed.generation and self._is_busy():
            memory.owed, memory.put_off = _Owed(placed, sent.report) if sent.wrote_spec else None, placed.generation
            return True
        is_news = await self._report(placed, sent.report, memory, wrote_spec=sent.wrote_spec)
        if is_news and not sent.wrote_spec and (step.decided or sent.is_refused):
            self._announce(decided, failure, memory)
        return is_news is not None

    @contextlib.contextmanager
    def _asking(self, binding: Binding) -> Iterator[Ask]:
        with self._limiter.deciding(binding.key) as admit:

            async def ask(question: Question) -> None:
                # Retries have places of their own, so that new work never waits for theirs.
                place = (binding.scheduler_name, question.plugin_name, self._waiting.is_retry(binding))
                admit(place, paces_itself=question.paces_itself)
                async with self._slots.released():
                    await question.ask()

            yield ask

    def _wait_after(self, decision: Decision, failure: Failure | None, generation: int) -> Wait | None:
        """An invalid binding and a failed write wait for nothing that the clusters could bring."""
        if not (failure and decision.attempts and (decision.failure or failure.reason == Unschedulable.reason)):
            return None
        if decision.claim and failure is decision.failure and failure.reason == Unschedulable.reason:
            return Wait(generation, failure.reason, wants_room=False, takes_turns=True)
        # The presets' filters never refuse every cluster for lack of room.
        is_filtered_out = self._decider.profiles[decision.binding.scheduler_name].is_usual and _fits_no_term(decision)
        return Wait(generation, failure.reason, wants_room=not is_filtered_out, was_refused=decision.failure is None)

    async def _report(
        self, placed: Binding, report: patches.Report, memory: _Memory, *, wrote_spec: bool
    ) -> bool | None:
        """Write the status. Returns whether there is news to tell, or None if the write has to be tried again."""
        self.writing.add(placed.key)
        memory.owed, memory.put_off = None, 0
        now, failure = self._decider.clock.monotonic(), report.failure
        is_repeat = failure is not None and not report.is_partial and failure.is_told_by(placed.scheduled)
        if is_repeat:
            # A failure that was there before this process counts as just told, so that a restart writes nothing.
            memory.failure_told_at = memory.failure_told_at or now
            if now - memory.failure_told_at < _REPEAT_FAILURE_SECONDS:
                return False
        try:
            wrote = await self._writer.status(placed, report, wrote_spec=wrote_spec)
        except WriteFailed as error:
            if error.refusal.has_cause("NamespaceTerminating"):
                return False
            _log.warning("Cannot write the status; will retry", binding=str(placed.key), error=str(error))
            memory.owed = _Owed(placed, report) if wrote_spec else None
            return None
        memory.failure_told_at = now if failure else None
        self._maybe_half_written.discard(placed.key)
        return wrote or is_repeat

    def _announce(
        self, decision: Decision, failure: Failure | None, memory: _Memory, changes: Sequence[history.Change] = ()
    ) -> None:
        binding, notices = decision.binding, decision.notices
        if failure:
            _log.info("Cannot place", binding=str(binding.key), reason=failure.reason, message=failure.message)
        else:
            about = _fields(changes[-1]) if changes else {}
            _log.info("Placed", binding=str(binding.key), targets=decision.targets, term=decision.term, **about)
        self._events.decided(decision, failure, changes)
        self._events.noticed(binding, (notice for notice in notices if notice not in memory.notices))
        memory.notices = frozenset(notices) if failure is None else memory.notices.union(notices)


def _changes(decision: Decision, now: datetime.datetime) -> Sequence[history.Change]:
    return history.unrecorded(decision.binding, decision.targets or {}, decision.why, now) if decision.why else ()


def _fits_no_term(decision: Decision) -> bool:
    return all(each.failure and each.failure.reason == NoClusterFit.reason for each in decision.attempts)


def _log_changes(key: Key, changes: Sequence[history.Change], *, is_announced: bool) -> None:
    for change in changes[:-1] if is_announced else changes:
        _log.info("Targets changed", binding=str(key), by=change.by, **_fields(change))


def _fields(change: history.Change) -> dict[str, str]:
    return {"change": history.route(change), "need": change.need, "cause": change.cause}


def _reason_to_retry(step: Step, need: Need, failure: Failure | None) -> str:
    """Only a change helps a binding that is invalid, is held or fits nowhere, and that wakes it."""
    if failure is None or need is Need.FAULTY:
        return ""
    is_own = step.decided is not None and failure is step.decided.failure and failure.reason == NoClusterFit.reason
    if failure.reason in (GIVEN_UP, WOULD_LOSE) or (is_own and step.decided and _fits_no_term(step.decided)):
        return ""
    return failure.reason
