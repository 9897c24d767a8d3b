"""Calling one plugin's hook so that whatever it does wrong becomes a fault of that plugin."""

import asyncio
import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from moorage.framework import outcomes
from moorage.framework.plugin import Plugin

# A plugin that calls sys.exit must not end the process.
CAUGHT = (Exception, SystemExit)
_CLUSTERS_AT_ONCE = 32
_LONGEST_CAUSE = 500
_EXITED = "called sys.exit"


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Hook:
    """A bound method of a configured plugin."""

    plugin_name: str
    point: str
    plugin: Plugin
    method: str
    call: Callable[..., Any]
    is_async: bool
    weight: int = 1

    @classmethod
    def of(cls, plugin_name: str, point: str, plugin: Plugin, method: str, weight: int = 1) -> "Hook":
        call = getattr(plugin, method)
        return cls(plugin_name, point, plugin, method, call, inspect.iscoroutinefunction(call), weight)

    @property
    def takes_one_cluster(self) -> bool:
        return self.method in ("filter", "score", "estimate")

    def fault(self, error: BaseException) -> outcomes.PluginFault:
        if isinstance(error, outcomes.InvalidHookResult):
            cause = str(error)
        elif isinstance(error, SystemExit):
            cause = _EXITED
        else:
            cause = f"raised {type(error).__name__}: {error}".removesuffix(": ")
        return outcomes.PluginFault(f"plugin {self.plugin_name} failed: {self.method} {cause[:_LONGEST_CAUSE]}")

    async def wait_for(self, *arguments: object) -> Any:
        """The hook's result, whether it is async or not."""
        if not self.is_async:
            return self.call(*arguments)
        return await self._in_time(self.call(*arguments))

    async def wait_for_each(self, cycle: object, clusters: Sequence[object]) -> list[Any]:
        """The results of an async one-cluster hook, all within the one time limit."""
        results: list[Any] = [None] * len(clusters)
        unasked = iter(enumerate(clusters))

        async def ask() -> None:
            for at, cluster in unasked:
                results[at] = await _without_exit(self.call(cycle, cluster))

        tasks = [asyncio.ensure_future(ask()) for _ in range(min(len(clusters), _CLUSTERS_AT_ONCE))]
        try:
            await self._in_time(asyncio.gather(*tasks))
        finally:
            for task in tasks:
                task.cancel()
        return results

    async def _in_time(self, work: Any) -> Any:
        limit = asyncio.timeout(self.plugin.timeout)
        try:
            async with limit:
                return await work
        except TimeoutError:
            if not limit.expired():
                raise
            raise outcomes.InvalidHookResult(f"did not answer within {self.plugin.timeout:g}s") from None
        except asyncio.CancelledError as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            raise outcomes.InvalidHookResult("was cancelled by something it waited for") from error


async def _without_exit(work: Any) -> Any:
    """SystemExit in a task of its own would stop the event loop."""
    try:
        return await work
    except SystemExit as error:
        raise outcomes.InvalidHookResult(_EXITED) from error
