"""A profile with its plugins built, ready to decide."""

from typing import Any

from moorage.api.binding import Binding
from moorage.config import profile_config
from moorage.config.registry import BUILT_IN, Registry
from moorage.config.resolve import ResolvedProfile
from moorage.framework import calls, commit, hooks, metrics, outcomes, pipeline, plugin
from moorage.framework.handle import Handle, Services
from moorage.framework.hooks import Hook

_DECIDING_POINTS = ("preFilter", "filter", "preScore", "score", "estimate", "select", "assign")


class Profile:
    def __init__(
        self,
        resolved: ResolvedProfile,
        registry: Registry,
        services: Services,
        *,
        propagate_empty_workloads: bool = False,
        timings: metrics.FrameworkMetrics | None = None,
    ) -> None:
        """Raises `InvalidConfiguration` when a plugin refuses to be built."""
        self.scheduler_name = resolved.scheduler_name
        self.plugins = _build_plugins(resolved, registry, services, timings)
        by_point = {
            point: [
                Hook.of(
                    each.name, point, self.plugins[each.name], registry.plugin_type(each.name).hooks[point], each.weight
                )
                for each in entries
            ]
            for point, entries in resolved.points.items()
        }
        self.pipeline = pipeline.Pipeline(
            by_point, gates=services.gates, propagate_empty_workloads=propagate_empty_workloads, timings=timings
        )
        self.committer = commit.Committer(by_point, timings)
        self.decides_as_karmada = all(
            registry.registration(hook.plugin_name).origin == BUILT_IN
            and registry.registration(hook.plugin_name).on_by_default
            for point in _DECIDING_POINTS
            for hook in by_point[point]
        )
        """Whether a cluster's labels matter only where a placement names them."""
        self._sorter = by_point["queueSort"][0]
        self._caller = calls.Caller(timings)

    def queue_order(self, binding: Binding) -> tuple[float, ...]:
        """Lower goes first. A binding that the plugin fails on goes last."""
        try:
            order = self._sorter.call(binding)
            values = order if isinstance(order, tuple) else (order,)
            if not all(isinstance(value, int | float) and value == value for value in values):
                raise outcomes.InvalidHookResult("must return a number or a tuple of numbers")
        except hooks.CAUGHT as error:
            self._caller.failure(self._sorter, error)
            return (float("inf"),)
        return values

    async def close(self) -> None:
        for name, built in self.plugins.items():
            if getattr(built, "close", None):
                hook = Hook.of(name, "close", built, "close")
                try:
                    await hook.wait_for()
                except hooks.CAUGHT as error:
                    self._caller.failure(hook, error)


def _build_plugins(
    resolved: ResolvedProfile, registry: Registry, services: Services, timings: metrics.FrameworkMetrics | None
) -> dict[str, plugin.Plugin]:
    built, faults = {}, []
    for name, args in resolved.args.items():
        plugin_type = registry.plugin_type(name)
        wanted: dict[str, Any] = {} if args is None else {"args": args}
        if plugin_type.wants_handle:
            wanted["handle"] = Handle(name, resolved.scheduler_name, services, timings)
        try:
            built[name] = plugin_type.cls(**wanted)
        except hooks.CAUGHT as error:
            cause = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            faults.append(f"profile {resolved.scheduler_name}: plugin {name} cannot start: {cause}")
    if faults:
        raise profile_config.InvalidConfiguration(faults)
    return built
