"""A profile with its plugins built, ready to decide."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from moorage.api.binding import Binding
from moorage.framework import calls, hooks, metrics, outcomes, pipeline, plugin, results
from moorage.framework.handle import Handle, Services
from moorage.framework.hooks import Hook
from moorage.framework.lifetime import Lifetime
from moorage.framework.points import POINTS
from moorage.framework.sharing import Queue
from moorage.schema.faults import InvalidConfiguration


class Weighted(NamedTuple):
    name: str
    weight: int


@dataclasses.dataclass(frozen=True)
class ResolvedProfile:
    scheduler_name: str
    points: Mapping[str, Sequence[Weighted]]
    """Each point's plugins in running order. Weights are 1 except at score."""
    args: Mapping[str, plugin.Args | None]
    """Every plugin to build, with its checked arguments."""
    types: Mapping[str, plugin.PluginType]
    karmadas: frozenset[str]
    """The built-in plugins that do what Karmada's scheduler does."""
    mending: frozenset[str] = frozenset()
    """Those that the default preset adds."""
    implied: frozenset[str] = frozenset()
    """Those of them that nobody has named."""

    @property
    def shares_capacity(self) -> bool:
        return bool(self.points["queueOf"] or self.points["postFilter"])

    def without(self, plugins: Collection[str]) -> "ResolvedProfile":
        args = {name: given for name, given in self.args.items() if name.partition("/")[0] not in plugins}
        points = {point: [each for each in entries if each.name in args] for point, entries in self.points.items()}
        return dataclasses.replace(self, points=points, args=args, implied=self.implied.difference(plugins))


class Profile:
    def __init__(
        self,
        resolved: ResolvedProfile,
        services: Services,
        *,
        propagate_empty_workloads: bool = False,
        timings: metrics.FrameworkMetrics | None = None,
        built: Mapping[str, plugin.Plugin] | None = None,
    ) -> None:
        """Raises `InvalidConfiguration` when a plugin refuses to be built."""
        self.scheduler_name = resolved.scheduler_name
        self._resolved, self._services, self._propagates = resolved, services, propagate_empty_workloads
        handles = {name: Handle(name, resolved.scheduler_name, services, timings) for name in resolved.args}
        self.plugins = _build_plugins(resolved, handles, dict(built or {}))
        self.hooks = by_point = {
            point: [
                Hook.of(
                    name,
                    point,
                    self.plugins[name],
                    resolved.types[name].hooks[point],
                    weight,
                    name in resolved.karmadas,
                )
                for name, weight in entries
            ]
            for point, entries in resolved.points.items()
        }
        self.pipeline = pipeline.Pipeline(
            by_point,
            gates=services.gates,
            metadata=services.metadata,
            propagate_empty_workloads=propagate_empty_workloads,
            timings=timings,
            work=services.work,
        )
        usual = resolved.karmadas | resolved.mending
        stages = {
            POINTS[point].stage for point, each in by_point.items() if {hook.plugin_name for hook in each} - usual
        }
        self.is_usual = "decide" not in stages
        """Only a preset's plugins decide. They read no label that a placement does not name, and refuse no cluster
        outright for its capacity."""
        self.implied = resolved.implied
        self._reduced: dict[frozenset[str], Profile] = {}
        self.commits_as_karmada = "commit" not in stages
        """Whether nothing but the write itself happens between a decision and its targets being stored."""
        sharers = {hook.plugin_name for point in ("queueOf", "postFilter") for hook in by_point[point]}
        self.treats_alike = all(
            hook.is_karmadas or hook.plugin_name in sharers or hook.plugin.treats_alike is True
            for point in ("preFilter", "filter", "estimate", "select", "assign")
            for hook in by_point[point]
        )
        """Whether bindings with one placement and size find the same room, whatever their names and labels."""
        self.minds_capacity = self.pipeline.minds_capacity
        self._sorter = by_point["queueSort"][0]
        self.caller = calls.Caller(timings)
        self.lifetime = Lifetime(self.plugins, handles, self.caller)

    def queue_order(self, binding: Binding) -> tuple[float, ...]:
        """Lower goes first. A binding that the plugin fails on goes last."""
        try:
            order = self._sorter.call(binding)
            values = order if isinstance(order, tuple) else (order,)
            if not all(isinstance(value, int | float) and value == value for value in values):
                raise outcomes.InvalidHookResult("must return a number or a tuple of numbers")
        except BaseException as error:
            self.caller.failure(self._sorter, error)
            return (float("inf"),)
        return values

    def wants_recheck(self, binding: Binding) -> bool:
        """A plugin that fails here moves nothing."""
        for hook in self.hooks["recheck"]:
            try:
                if results.yes_or_no(hook.call(binding)):
                    return True
            except BaseException as error:
                self.caller.failure(hook, error)
        return False

    def queue_of(self, namespace: str) -> Queue:
        """A namespace that the plugin fails on is in the queue without a name."""
        for hook in self.hooks["queueOf"]:
            try:
                return results.queue(hook.call(namespace))
            except BaseException as error:
                self.caller.failure(hook, error)
        return Queue("")

    def listed_queues(self) -> list[Queue]:
        for hook in filter(None, map(Hook.companion, self.hooks["queueOf"])):
            try:
                return [results.queue(each) for each in hook.call()]
            except BaseException as error:
                self.caller.failure(hook, error)
        return []

    def without(self, names: frozenset[str]) -> "Profile":
        """For asking what the other plugins would do alone. They are the same instances."""
        if names and names not in self._reduced:
            resolved = self._resolved.without(names)
            built = {name: self.plugins[name] for name in resolved.args}
            self._reduced[names] = Profile(
                resolved, self._services, propagate_empty_workloads=self._propagates, built=built
            )
        return self._reduced.get(names, self)

    def with_also(self, name: str, extra: plugin.PluginType) -> "Profile":
        """For asking what one more plugin would do. The others are the same instances."""
        resolved = self._resolved
        points = {
            point: [*entries, *([Weighted(name, 1)] if point in extra.hooks else [])]
            for point, entries in resolved.points.items()
        }
        args, types = {**resolved.args, name: None}, {**resolved.types, name: extra}
        return Profile(
            dataclasses.replace(resolved, points=points, args=args, types=types),
            self._services,
            propagate_empty_workloads=self._propagates,
            built=self.plugins,
        )


def _build_plugins(
    resolved: ResolvedProfile, handles: Mapping[str, Handle], built: dict[str, plugin.Plugin]
) -> dict[str, plugin.Plugin]:
    faults = []
    for name, args in resolved.args.items():
        if name in built:
            continue
        plugin_type = resolved.types[name]
        wanted: dict[str, Any] = {} if args is None else {"args": args}
        if plugin_type.wants_handle:
            wanted["handle"] = handles[name]
        try:
            built[name] = plugin_type.cls(**wanted)
        except BaseException as error:
            hooks.reraise_if_stopping(error)
            cause = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            faults.append(f"profile {resolved.scheduler_name}: plugin {name} cannot start: {cause}")
    if faults:
        raise InvalidConfiguration(faults)
    return built
