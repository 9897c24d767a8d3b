"""The one way that hooks are called: timed, checked, and with every failure attributed to its plugin."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import structlog

from moorage.framework import hooks, metrics, outcomes
from moorage.framework.candidates import Candidates
from moorage.framework.cycle import Cycle
from moorage.framework.hooks import Hook

T = TypeVar("T")

_log = structlog.get_logger()
_STEP_PREFIXES = {"select": "failed to select clusters: ", "assign": "failed to assign replicas: "}


class Caller:
    def __init__(self, timings: metrics.FrameworkMetrics | None) -> None:
        self._timings = timings

    def call(self, hook: Hook, cycle: Cycle, check: Callable[[Cycle, Any], T], *arguments: Any) -> T:
        """A deciding hook's checked result. Raises `Pending` for an async hook that has not answered yet."""
        if hook.is_async:
            selected = arguments[0] if hook.point == "assign" else None
            return cycle._answers.recall(hook, cycle, lambda: self._ask(hook, cycle, check, arguments), selected)  # type: ignore[no-any-return]
        started = time.perf_counter() if cycle._timed else None
        try:
            if hook.takes_one_cluster:
                call = hook.call
                result = check(cycle, {each.name: call(cycle, each) for each in cycle.fleet.at(cycle.feasible)})
            else:
                result = check(cycle, hook.call(cycle, *arguments))
        except hooks.CAUGHT as error:
            raise self.failure(hook, error, started) from None
        if started is not None:
            self._observe(hook, "Success", started)
        return result

    async def wait_for(self, hook: Hook, cycle: Cycle, check: Callable[[Cycle, Any], T], *arguments: Any) -> T:
        """A hook's checked result, awaiting it if it is async."""
        started = time.perf_counter() if cycle._timed else None
        try:
            if hook.takes_one_cluster:
                clusters = cycle.fleet.at(cycle.feasible)
                answers = await hook.wait_for_each(cycle, clusters)
                result = check(cycle, {each.name: answer for each, answer in zip(clusters, answers, strict=True)})
            else:
                result = check(cycle, await hook.wait_for(cycle, *arguments))
        except hooks.CAUGHT as error:
            raise self.failure(hook, error, started) from None
        if started is not None:
            self._observe(hook, "Success", started)
        return result

    def failure(self, hook: Hook, error: BaseException, started: float | None = None) -> outcomes.SchedulingError:
        """What the binding's condition should say about an exception out of a hook."""
        deliberate = isinstance(error, outcomes.SchedulingError)
        if started is not None:
            self._observe(hook, "Unschedulable" if deliberate else "Error", started)
        if isinstance(error, outcomes.SchedulingError):
            if error.attributed:
                return error
            who = "" if hook.plugin.last_resort else f"{hook.plugin_name}: "
            kind = outcomes.Unschedulable if isinstance(error, outcomes.Unschedulable) else outcomes.SchedulingError
            failure = kind(f"{_STEP_PREFIXES.get(hook.point, '')}{who}{error}")
            failure.attributed = True
            return failure
        fault = hook.fault(error)
        _log.error(
            str(fault),
            plugin=hook.plugin_name,
            exc_info=None if isinstance(error, outcomes.InvalidHookResult) else error,
        )
        if self._timings:
            self._timings.faults(hook.plugin_name, metrics.point_label(hook.point)).inc()
        return fault

    async def _ask(self, hook: Hook, cycle: Cycle, check: Callable[[Cycle, Any], Any], arguments: Any) -> Any:
        result = await self.wait_for(hook, cycle, check, *arguments)
        # Kept by name, since the fleet's rows may have moved by the time it is used.
        return result.names if isinstance(result, Candidates) else result

    def _observe(self, hook: Hook, result: str, started: float) -> None:
        if self._timings:
            point = "ScoreExtensionNormalize" if hook.method == "normalize" else metrics.point_label(hook.point)
            self._timings.plugin(hook.plugin_name, point, result).observe(time.perf_counter() - started)
