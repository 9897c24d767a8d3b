"""Runs `Drain` between rounds too, so that the next workload goes as soon as one has arrived."""

import asyncio

import structlog

from moorage.api import move as records
from moorage.api.binding import Binding, Key
from moorage.descheduler import notes, patches
from moorage.descheduler.acting import Actor
from moorage.descheduler.strategies.drain import Drain
from moorage.moves.held import Held, Reason
from moorage.writes.guarded import WriteFailed

LOOK_AGAIN_SECONDS = 10.0
_PASSING = (Reason.UNSETTLED, Reason.CONTENDED, Reason.CHANGED, Reason.ROUND_FULL, Reason.TOO_MANY_MOVING)

log = structlog.get_logger()


class Draining:
    def __init__(self, actor: Actor, strategy: Drain | None) -> None:
        """Without the strategy it only removes the notes that an earlier descheduler left."""
        self._actor, self._strategy, self._decider = actor, strategy, actor.predictor.decider
        self._held_at: dict[Key, float] = {}
        self._may_have_notes = True

    async def run_once(self) -> None:
        actor, strategy, stored = self._actor, self._strategy, self._decider.bindings.stored
        clusters = self._decider.clusters.clusters.values() if strategy else ()
        drained = {each.name for each in clusters if records.is_draining(each)}
        if not (drained or self._may_have_notes):
            return
        concerned = [
            each
            for each in stored.values()
            if notes.ANNOTATION in each.annotations or not drained.isdisjoint(each.targets)
        ]
        self._may_have_notes, now = bool(drained or concerned), actor.clock.now()
        actor.limits.look_at_moves(now)
        self._held_at = {key: at for key, at in self._held_at.items() if drained and now - at < LOOK_AGAIN_SECONDS}
        # Objects without replicas first: a workload that moves may need one of them where it goes.
        for key in [each.key for each in sorted(concerned, key=lambda each: each.is_workload)]:
            if (binding := stored.get(key)) is None:
                continue
            if not (strategy and strategy.concerns(binding, actor.predictor)):
                await self._note(binding, None)
            elif key not in self._held_at:
                await self._look_at(binding, strategy)
                await asyncio.sleep(0)  # A prediction may never await, and the Lease has to be renewed.

    async def _look_at(self, binding: Binding, strategy: Drain) -> None:
        actor = self._actor
        try:
            actor.limits.require_place(moves_running_replicas=binding.is_workload)
        except Held:
            # It only waits for its turn now. With the old note, it would seem to be left for good.
            if notes.ANNOTATION in binding.annotations:
                self._held_at[binding.key] = actor.clock.now()
                with actor.contained(strategy, binding):
                    actor.exclusions.require_included(binding.resource)
                    if await self._fits_alone(binding, strategy):
                        await self._note(binding, None)
            return
        self._held_at[binding.key] = actor.clock.now()
        with actor.contained(strategy, binding):
            try:
                actor.exclusions.require_included(binding.resource)
                await actor.move(strategy, binding)
            except Held as held:
                is_passing = held.reason in _PASSING
                if held.reason is Reason.NOWHERE_TO_GO and self._decider.state.goals.all(but=binding.key):
                    # The moves under way may have claimed more than they take.
                    is_passing = await self._fits_alone(binding, strategy)
                if held.reason in (Reason.CHANGED, Reason.TOO_MANY_MOVING):
                    del self._held_at[binding.key]
                await self._note(binding, None if is_passing else held)
                raise

    async def _fits_alone(self, binding: Binding, strategy: Drain) -> bool:
        try:
            await strategy.propose(binding, self._actor.predictor)
        except Held:
            return False
        return True

    async def _note(self, binding: Binding, held: Held | None) -> None:
        """Figures in the message change all the time, so only another reason, or another loss, is news."""
        writer, old = self._actor.writer, notes.of(binding)
        is_same = old is not None and old.reason == held.reason if held else notes.ANNOTATION not in binding.annotations
        if old and held and held.reason is Reason.WOULD_LOSE:
            is_same = old.message == held.detail
        if writer is None or is_same:
            return
        new = None
        if held:
            new = notes.Note(api_version="moorage/v1alpha1", reason=held.reason.value, message=held.detail).encode()
        try:
            await writer.write(binding, lambda _: patches.annotation(notes.ANNOTATION, new))
        except (Held, WriteFailed) as error:
            log.debug("Cannot note why it is not drained; will retry", binding=str(binding.key), error=str(error))
            return
        if held and held.reason not in (Reason.NEEDED, Reason.JOB_RUNNING):
            writer.tell(
                binding, "DrainHeld", f"It stays in a cluster that is being drained: {held.detail}", warning=True
            )
