"""The one way that hooks are called: timed, checked, and with every failure attributed to its plugin."""

import functools
import time
from collections.abc import Callable
from typing import Any, TypeVar

import structlog

from moorage.framework import answers, hooks, metrics, outcomes
from moorage.framework.cycle import Cycle
from moorage.framework.hooks import Hook, Pending
from moorage.framework.points import POINTS
from moorage.framework.run import Run

T = TypeVar("T")

_log = structlog.get_logger()


class Caller:
    def __init__(self, timings: metrics.FrameworkMetrics | None) -> None:
        self._timings = timings

    def call(self, hook: Hook, run: Run, cycle: Cycle, check: Callable[[Cycle, Any], T], *arguments: Any) -> T:
        """A deciding hook's checked result. Raises `Pending` for an async hook that has not answered yet."""
        if hook.is_async:
            ask = functools.partial(self.wait_for, hook, run, cycle, check, *arguments)
            return answers.recall(hook, run, cycle, ask, arguments[0] if hook.point == "assign" else None)  # type: ignore[no-any-return]
        started = time.perf_counter() if run.is_timed else None
        try:
            if hook.takes_one_cluster:
                call = hook.call
                result = check(cycle, {each.name: call(cycle, each) for each in cycle.fleet.at(run.feasible)})
            else:
                result = check(cycle, hook.call(cycle, *arguments))
        except BaseException as error:
            raise self.failure(hook, error, started) from None
        if started is not None:
            self._observe(hook, "Success", started)
        return result

    async def wait_for(
        self, hook: Hook, run: Run, cycle: Cycle, check: Callable[[Cycle, Any], T], *arguments: Any
    ) -> T:
        """A hook's checked result, awaiting it if it is async."""
        started = time.perf_counter() if run.is_timed else None
        try:
            if hook.takes_one_cluster:
                clusters = cycle.fleet.at(run.feasible)
                given = await hook.wait_for_each(cycle, clusters)
                result = check(cycle, {each.name: answer for each, answer in zip(clusters, given, strict=True)})
            else:
                result = check(cycle, await hook.wait_for(cycle, *arguments))
        except BaseException as error:
            raise self.failure(hook, error, started) from None
        if started is not None:
            self._observe(hook, "Success", started)
        return result

    def failure(self, hook: Hook, error: BaseException, started: float | None = None) -> outcomes.SchedulingError:
        """What an exception out of a hook means for the binding. Raises it again if it is no failure of the hook."""
        hooks.reraise_if_stopping(error)
        pending = error.subgroup(Pending) if isinstance(error, BaseExceptionGroup) else error
        while isinstance(pending, BaseExceptionGroup):
            pending = pending.exceptions[0]
        if isinstance(pending, Pending) and POINTS[hook.point].stage == "decide":
            raise pending
        if started is not None:
            self._observe(hook, "Unschedulable" if isinstance(error, outcomes.SchedulingError) else "Error", started)
        if isinstance(error, outcomes.SchedulingError):
            plugin = "" if hook.plugin.last_resort else hook.plugin_name
            return error if error.attributed else outcomes.attributed(error, hook.point, plugin)
        return self.broke(hook, error)

    def broke(self, hook: Hook, error: BaseException) -> outcomes.PluginFault:
        """Log and count whatever came out of a hook as its fault."""
        hooks.reraise_if_stopping(error)
        fault = hook.fault(error)
        is_clear = isinstance(error, outcomes.InvalidHookResult)
        _log.error(str(fault), plugin=hook.plugin_name, exc_info=None if is_clear else error)
        if self._timings:
            self._timings.faults(hook.plugin_name, metrics.point_label(hook.point)).inc()
        return fault

    def _observe(self, hook: Hook, result: str, started: float) -> None:
        if self._timings:
            point = "ScoreExtensionNormalize" if hook.method == "normalize" else metrics.point_label(hook.point)
            self._timings.plugin(hook.plugin_name, point, result).observe(time.perf_counter() - started)
