"""Sees moves with eviction tasks to their end, between rounds too, and whichever strategies are on by now."""

import functools

import structlog

from moorage.api import history, reports
from moorage.api.binding import Binding, Key
from moorage.decision.decider import Decider
from moorage.decision.need import Need
from moorage.descheduler import patches, readiness
from moorage.descheduler.handover import ending
from moorage.descheduler.metrics import Metrics
from moorage.descheduler.writer import MoveWriter
from moorage.moves.held import Held
from moorage.writes.guarded import WriteFailed

STALLED_AFTER = 600.0
_PAUSE_AFTER_FAILURE, _PAUSE_FOR_THE_SCHEDULER = 30.0, 5.0

log = structlog.get_logger()


class HandoverWatcher:
    def __init__(self, decider: Decider, writer: MoveWriter, metrics: Metrics) -> None:
        self._decider, self._writer, self._metrics, self._clock = decider, writer, metrics, decider.clock
        self._first_seen: dict[Key, float] = {}
        self._paused_until: dict[Key, float] = {}
        self._stalled: set[Key] = set()
        self._outdated: dict[Key, dict[str, int]] = {}
        """The counts of reports that are from before their cluster became a target."""
        metrics.stalled.set_function(lambda: len(self._stalled))

    async def run_once(self) -> None:
        now, stored = self._clock.now(), self._decider.bindings.stored
        moving = [each for each in stored.values() if each.kept_copies and ending.kept(each) and not each.deleting]
        self._first_seen = {each.key: self._first_seen.get(each.key, now) for each in moving}
        self._paused_until = {key: until for key, until in self._paused_until.items() if until > now}
        self._stalled &= self._first_seen.keys()
        self._outdated = {each.key: self._still_outdated(each) for each in moving}
        for binding in moving:
            if binding.key in self._paused_until:
                continue
            is_overdue = now - self._first_seen[binding.key] >= STALLED_AFTER
            try:
                await self._check(binding, is_overdue=is_overdue)
            except Held:
                continue  # The cache is about to catch up.
            except Exception as error:
                self._paused_until[binding.key] = now + _PAUSE_AFTER_FAILURE
                self._metrics.handovers.labels("error").inc()
                is_known = isinstance(error, WriteFailed)
                log.warning("Cannot end a move", binding=str(binding.key), error=str(error), exc_info=not is_known)
                self._writer.tell(binding, "DescheduleBindingFailed", str(error), warning=True)
                if is_overdue:
                    self._stall(binding, f"the move can be neither ended nor undone: {error}")

    def _still_outdated(self, binding: Binding) -> dict[str, int]:
        unchanged = reports.unchanged(binding, self._outdated.get(binding.key, {}))
        copies = {copy.cluster for copy in ending.kept(binding)}
        return unchanged | {name: count for name, count in reports.outdated(binding).items() if name not in copies}

    async def _check(self, binding: Binding, *, is_overdue: bool) -> None:
        old = ", ".join(copy.cluster for copy in ending.kept(binding))
        if ending.is_complete(binding, self._decider) and self._outdated[binding.key].keys().isdisjoint(
            binding.targets
        ):
            await self._writer.write(binding, patches.release)
            self._metrics.handovers.labels("finished").inc()
            self._tell(
                binding, "DescheduleMoveFinished", f"Every replica is ready elsewhere, so the copy in {old} goes"
            )
            return
        failure = binding.scheduled.message if binding.scheduled and not binding.is_scheduled else None
        if failure is not None and (term := await ending.earlier_term(binding, self._decider)):
            binding = await self._writer.write(binding, functools.partial(patches.term, term), part="status")
            await self._writer.write(binding, functools.partial(patches.wake_scheduler, term))
            # The condition still tells of the failure before.
            self._paused_until[binding.key] = self._clock.now() + _PAUSE_FOR_THE_SCHEDULER
        elif (is_overdue or failure is not None) and (way := await ending.way_back(binding, self._decider)):
            if way.term != binding.observed_term:
                # First, since a decision under the other term would take the restored targets away.
                binding = await self._writer.write(binding, functools.partial(patches.term, way.term), part="status")
            cause = f"the scheduler did not place it: {failure or 'no decision came'}"
            why = history.Why(history.DESCHEDULER, "MoveUndone", cause)
            undone = await self._writer.write(binding, functools.partial(patches.undo, way), why=why)
            self._metrics.handovers.labels("undone").inc()
            self._tell(binding, "DescheduleMoveUndone", f"The workload stays in {old}, as {cause}", warning=True)
            now = self._clock.date()
            await self._writer.clear_failure(undone, lambda each: self._decider.assess(each) is Need.SETTLED, now)
        elif is_overdue:
            self._stall(binding, readiness.unsettled(binding, self._decider) or "not all its other replicas are ready")

    def _stall(self, binding: Binding, why: str) -> None:
        if binding.key not in self._stalled:
            self._stalled.add(binding.key)
            old = ", ".join(copy.cluster for copy in ending.kept(binding))
            self._tell(binding, "DescheduleMoveStalled", f"The copy in {old} is kept running: {why}", warning=True)

    def _tell(self, binding: Binding, reason: str, message: str, *, warning: bool = False) -> None:
        (log.warning if warning else log.info)(message, binding=str(binding.key))
        self._writer.tell(binding, reason, message, warning=warning)
