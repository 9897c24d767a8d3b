"""The scheduler's two writes: a decision's targets, then its status. Both hold while the generation is the same."""

import asyncio
import dataclasses
from collections.abc import Mapping

from moorage.api import jobs, sharing
from moorage.api.binding import Binding
from moorage.api.history import Why
from moorage.api.move import MOVE, REQUEST
from moorage.decision import patches
from moorage.decision.commit import Superseded
from moorage.decision.decide import Decision, MoveWrite
from moorage.decision.decider import Decider
from moorage.writes import claims
from moorage.writes.guarded import BindingWriter, WriteFailed

_PAUSES_BEFORE_READING_BACK = (0.0, 0.5, 2.0)


class PlacementWriter:
    def __init__(self, writer: BindingWriter, decider: Decider) -> None:
        self._writer, self._decider = writer, decider
        self._serves, self._components = decider.serves, decider.target_components

    async def claim(self, decision: Decision) -> claims.Claimed:
        return await claims.write_claim(self._decider, decision, self._writer)

    async def read(self, binding: Binding) -> Binding:
        return await self._writer.read(binding)

    async def notes(self, binding: Binding) -> Binding:
        def make_patch(latest: Binding) -> patches.Patch | None:
            notes = self._decider.notes(latest)
            return {"metadata": {"annotations": notes}} if notes else None

        return await self._writer.write("spec", binding, make_patch)

    async def spec(
        self,
        decided: Binding,
        targets: Mapping[str, int],
        annotations: Mapping[str, str | None],
        move: MoveWrite | None = None,
        why: Why | None = None,
    ) -> Binding:
        """Store the targets and the applied placement. Returns the binding at the generation that has them."""

        def make_patch(latest: Binding) -> patches.Patch | None:
            is_same = (latest.generation, latest.deleting) == (decided.generation, decided.deleting)
            # A step of a move rests on the members' reports, and on the step before it, as well.
            is_same &= move is None or _move_state(latest) == _move_state(decided)
            is_same &= jobs.is_finished(latest) == jobs.is_finished(decided)
            if not is_same or self._serves(latest) != self._serves(decided):
                raise Superseded
            return patches.spec_patch(latest, targets, self._components(latest), annotations, move)

        try:
            return await self._writer.write("spec", decided, make_patch, why)
        except WriteFailed as error:
            if error.maybe_applied and (stored := await self._landed(decided, targets, annotations, move)):
                return stored
            raise

    async def status(self, placed: Binding, report: patches.Report, *, wrote_spec: bool) -> bool:
        """Report on the generation of `placed`. Returns whether anything had to be written."""
        wrote = False

        def make_patch(latest: Binding) -> patches.Patch | None:
            nonlocal wrote
            now = self._decider.clock.date()
            # What we stored must be reported even if the spec has moved on, or its affinity term would be lost.
            is_owed = wrote_spec and report.failure is None and latest.generation > placed.generation
            is_owed &= sharing.preempted_by(latest) == sharing.preempted_by(placed)
            if not (is_owed or latest.generation == placed.generation) or self._serves(latest) != self._serves(placed):
                raise Superseded
            # A write whose reply was lost may have stamped it already.
            unstamped = report.stamp and latest.last_scheduled_time == placed.last_scheduled_time
            owed = dataclasses.replace(report, stamp=unstamped)
            patch = patches.status_patch(latest, owed, generation=placed.generation, now=now)
            if patch and latest.reschedule_triggered_at != placed.reschedule_triggered_at:
                # A later time would end a request that no decision has seen.
                patch["status"].pop("lastScheduledTime", None)
            wrote = bool(patch and patch["status"])
            return patch if wrote else None

        await self._writer.write("status", placed, make_patch)
        return wrote

    async def _landed(
        self,
        decided: Binding,
        targets: Mapping[str, int],
        annotations: Mapping[str, str | None],
        move: MoveWrite | None,
    ) -> Binding | None:
        """The stored binding, if a write whose reply was lost is all that has changed its spec."""
        for pause in _PAUSES_BEFORE_READING_BACK:
            await asyncio.sleep(pause)
            try:
                stored = await self.read(decided)
            except WriteFailed:
                continue
            components = self._components(decided)
            generation = decided.generation + ("spec" in (patches.spec_patch(decided, targets, components) or ()))
            is_ours = (stored.uid, stored.generation) == (decided.uid, generation)
            return (
                stored
                if is_ours and patches.spec_patch(stored, targets, components, annotations, move) is None
                else None
            )
        return None


def _move_state(binding: Binding) -> object:
    return binding.members, binding.annotations.get(MOVE), binding.annotations.get(REQUEST)
