"""Calling one plugin's hook so that whatever it does wrong becomes a fault of that plugin."""

import asyncio
import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from moorage.framework import failures, outcomes
from moorage.framework.plugin import Plugin
from moorage.framework.points import POINTS

T = TypeVar("T")

_ONE_CLUSTER = frozenset(point.method for point in POINTS.values() if point.per_cluster)
_CLUSTERS_AT_ONCE = 32
_LONGEST_CAUSE = 500


class Question(Protocol):
    """An async hook's call that a decision waits for."""

    plugin_name: str
    paces_itself: bool
    """Many such questions at once cost no more than they would in turn, however large the fleet."""

    async def ask(self) -> None: ...


class Pending(BaseException):
    """Stops a decision. Not an `Exception`, so that it passes through a plugin that reads `cycle.free` in a `try`."""

    def __init__(self, question: Question) -> None:
        self.question = question


def reraise_if_stopping(error: BaseException) -> None:
    """Whatever comes out of a plugin is its fault, `sys.exit` and `CancelledError` too, unless we are told to stop."""
    if isinstance(error, asyncio.CancelledError | KeyboardInterrupt | GeneratorExit):
        try:
            task = asyncio.current_task()
        except RuntimeError:
            task = None
        if task.cancelling() if task else not isinstance(error, asyncio.CancelledError):
            raise error


def description(describe: Callable[[Any], T] | None, cluster: object) -> T | None:
    """A plugin's words about a cluster. If it breaks, only those are lost."""
    try:
        return describe(cluster) if describe else None
    except BaseException as error:
        reraise_if_stopping(error)
        return None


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
    is_karmadas: bool = False
    """Its plugin is a built-in one that does what Karmada's scheduler does."""
    takes_one_cluster: bool = False

    @classmethod
    def of(cls, name: str, point: str, plugin: Plugin, method: str, weight: int = 1, karmadas: bool = False) -> "Hook":
        call = getattr(plugin, method)
        is_async = inspect.iscoroutinefunction(call)
        return cls(name, point, plugin, method, call, is_async, weight, karmadas, method in _ONE_CLUSTER)

    def companion(self) -> "Hook | None":
        method, _ = POINTS[self.point].companion or ("", ())
        return (
            Hook.of(self.plugin_name, self.point, self.plugin, method) if getattr(self.plugin, method, None) else None
        )

    def fault(self, error: BaseException) -> outcomes.PluginFault:
        if isinstance(error, outcomes.InvalidHookResult):
            cause = str(error)
        elif isinstance(error, SystemExit):
            cause = "called sys.exit"
        elif isinstance(error, asyncio.CancelledError) and self.is_async:
            cause = "was cancelled by something it waited for"
        else:
            cause = f"raised {type(error).__name__}: {failures.text(error)}".removesuffix(": ")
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
                results[at] = await self.call(cycle, cluster)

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
            if self.point == "permit":
                raise outcomes.Unschedulable(f"it was not permitted within {self.plugin.timeout:g}s") from None
            raise outcomes.InvalidHookResult(f"did not answer within {self.plugin.timeout:g}s") from None
