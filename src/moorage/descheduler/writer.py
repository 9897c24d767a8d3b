"""The descheduler's writes, one at a time. Unlike a decision, a move rests on the members' status as well."""

import asyncio
import contextlib
import datetime
from collections.abc import Callable

import msgspec

from moorage.api.binding import Binding, Verbatim
from moorage.api.history import Why
from moorage.decision.commit import Superseded
from moorage.decision.patches import Patch, Report, status_patch
from moorage.moves.held import Held, Reason
from moorage.writes import events
from moorage.writes.guarded import BindingWriter, Part, WriteFailed


class MoveWriter:
    def __init__(self, writer: BindingWriter, recorder: events.Recorder) -> None:
        self._writer, self._recorder = writer, recorder
        self._lock = asyncio.Lock()

    async def close(self) -> None:
        """Wait for the write that has begun, and let no other begin."""
        await self._lock.acquire()

    async def write(
        self, seen: Binding, change: Callable[[Binding], Patch], *, part: Part = "spec", why: Why | None = None
    ) -> Binding:
        """Patch it, provided that nothing we read of the binding has changed. Raises `Held` if it has."""

        def make_patch(latest: Binding) -> Patch:
            if _as_read(latest) != _as_read(seen):
                raise Superseded
            return change(latest)

        async with self._lock:
            try:
                return await self._writer.write(part, seen, make_patch, why)
            except (Superseded, WriteFailed) as error:
                if isinstance(error, WriteFailed) and error.refusal.status not in (404, 409):
                    raise
                raise Held(Reason.CHANGED, "it changed while it was looked at") from None

    async def clear_failure(
        self, undone: Binding, is_settled: Callable[[Binding], bool], now: datetime.datetime
    ) -> None:
        """Karmada's scheduler leaves the condition as it is when a binding needs no decision."""

        def make_patch(latest: Binding) -> Patch | None:
            # Not by its generation, which the end of the destination's eviction task raises at once.
            if latest.is_scheduled or not is_settled(latest):
                return None
            return status_patch(latest, Report(), generation=latest.observed_generation, now=now)

        async with self._lock:
            with contextlib.suppress(Superseded):
                await self._writer.write("status", undone, make_patch)

    async def require_quota(self, binding: Binding, patch: Patch) -> None:
        try:
            await self._writer.rehearse(binding, patch)
        except WriteFailed as error:
            if error.reason != "QuotaExceeded":
                raise
            raise Held(Reason.NOWHERE_TO_GO, f"there is no quota for both copies: {error}") from None

    def tell(self, binding: Binding, reason: str, message: str, *, warning: bool = False) -> None:
        events.tell(self._recorder, binding, reason, message, warning=warning)


def _as_read(binding: Binding) -> Binding:
    return msgspec.structs.replace(binding, resource_version="", verbatim=Verbatim())
