"""The hooks around a write: reserve, preBind, bind and postBind, and unreserve when any of them fails."""

import contextlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

from moorage.framework import calls, metrics, outcomes, results
from moorage.framework.cycle import Cycle
from moorage.framework.hooks import Hook

T = TypeVar("T")
Waiting = Callable[[], contextlib.AbstractAsyncContextManager[object]]


class Committer:
    def __init__(self, hooks: Mapping[str, Sequence[Hook]], timings: metrics.FrameworkMetrics | None) -> None:
        self._hooks, self._caller = hooks, calls.Caller(timings)
        self._unreservers = {
            hook: Hook.of(hook.plugin_name, "reserve", hook.plugin, "unreserve")
            for hook in hooks["reserve"]
            if getattr(hook.plugin, "unreserve", None)
        }

    async def bind(
        self,
        cycle: Cycle,
        targets: Mapping[str, int],
        *,
        write: Callable[[Mapping[str, str]], Awaitable[None]],
        confirm: Callable[[str], Awaitable[None]],
        waiting: Waiting = contextlib.nullcontext,
    ) -> None:
        """Reserve, prepare and bind. Raises a `SchedulingError` after undoing the reservations.

        `write` is what `cycle.write_targets` does. `confirm` gets the binder's name and raises unless the targets are
        stored. `waiting` surrounds each wait for a plugin.
        """
        reserved: list[Hook] = []
        try:
            for hook in self._hooks["reserve"]:
                # A reserve that fails half-way is undone too.
                reserved.append(hook)
                await self._run(hook, cycle, results.nothing, targets, waiting)
            for hook in self._hooks["preBind"]:
                await self._run(hook, cycle, results.nothing, targets, waiting)
            cycle._write = write
            await confirm(await self._first_binder(cycle, targets))
        except BaseException:
            for hook in reversed(reserved):
                if unreserve := self._unreservers.get(hook):
                    await self._run_whatever_happens(unreserve, cycle, targets, waiting)
            raise
        finally:
            cycle._write = None

    async def post_bind(self, cycle: Cycle, targets: Mapping[str, int], waiting: Waiting) -> None:
        for hook in self._hooks["postBind"]:
            await self._run_whatever_happens(hook, cycle, targets, waiting)

    async def _first_binder(self, cycle: Cycle, targets: Mapping[str, int]) -> str:
        for hook in self._hooks["bind"]:
            if await self._caller.wait_for(hook, cycle, results.skip, dict(targets)) is None:
                return hook.plugin_name
        raise outcomes.SchedulingError("every bind plugin skipped")

    async def _run(
        self, hook: Hook, cycle: Cycle, check: Callable[[Cycle, Any], T], targets: Mapping[str, int], waiting: Waiting
    ) -> T:
        async with waiting() if hook.is_async else contextlib.nullcontext():
            return await self._caller.wait_for(hook, cycle, check, dict(targets))

    async def _run_whatever_happens(
        self, hook: Hook, cycle: Cycle, targets: Mapping[str, int], waiting: Waiting
    ) -> None:
        # The caller has logged and counted a fault, and it is too late for it to change the outcome.
        with contextlib.suppress(outcomes.SchedulingError):
            await self._run(hook, cycle, lambda _cycle, _result: None, targets, waiting)
