"""The flags that affect a decision, which the scheduler, the previews and the descheduler share."""

import dataclasses
import functools
import importlib
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from moorage import plugins as built_in
from moorage.cli import errors
from moorage.cli.command import Invocation
from moorage.cli.flags import Flags, flag

if TYPE_CHECKING:
    from moorage.decision.decider import Decider
    from moorage.framework.handle import Estimators
    from moorage.framework.metrics import FrameworkMetrics
    from moorage.framework.registry import Registration, Registry
    from moorage.framework.resolve import ResolvedProfile


class Deciding(Flags):
    """Decisions"""

    scheduler_name: str = flag("default-scheduler", "Serve the bindings that name this scheduler.", placeholder="NAME")
    plugins: tuple[str, ...] = flag(
        ("*",),
        "The plugins to use, read left to right: * for those on by default, Foo to turn one on, -Foo to turn one off.",
        placeholder="LIST",
    )
    disable_plugins: tuple[str, ...] = flag((), "Plugins to turn off, whatever --plugins says.", placeholder="LIST")
    enable_empty_workload_propagation: bool = flag(False, "Also target the selected clusters that get no replicas.")

    def problems(self) -> Iterator[str]:
        if not self.scheduler_name:
            yield "--scheduler-name should not be empty"

    def setup(self, invocation: Invocation, gates: frozenset[str], *, estimators: bool = False) -> "Setup":
        """Find the plugins and resolve the profiles, without building a plugin. Raises UsageError with every fault."""
        import structlog

        from moorage.framework import config, resolve
        from moorage.framework.registry import Registry

        warn = structlog.get_logger().warning
        try:
            registry = Registry([*_built_in(gates, estimators=estimators), *_passed_in_code(invocation)])
            defaults = [
                config.PluginEntry(name) for name in registry.defaults(self.plugins, self.disable_plugins, warn)
            ]
            profiles = resolve.resolve_profiles((), registry, defaults, default_name=self.scheduler_name, warn=warn)
        except config.InvalidConfiguration as error:
            raise errors.UsageError(*error.faults) from None
        return Setup(registry, profiles, gates, self.enable_empty_workload_propagation)


@dataclasses.dataclass(frozen=True)
class Setup:
    registry: "Registry"
    profiles: Sequence["ResolvedProfile"]
    gates: frozenset[str]
    propagate_empty_workloads: bool

    def decider(
        self, *, estimators: "Estimators | None" = None, timings: "FrameworkMetrics | None" = None
    ) -> "Decider":
        """A new, empty decider with plugins of its own. Raises UsageError when one cannot be built."""
        from moorage.decision.decider import Decider
        from moorage.framework import config

        try:
            return Decider(
                self.profiles,
                self.registry,
                gates=self.gates,
                propagate_empty_workloads=self.propagate_empty_workloads,
                estimators=estimators,
                timings=timings,
            )
        except config.InvalidConfiguration as error:
            raise errors.UsageError(*error.faults) from None


def plugin_names(invocation: Invocation) -> str:
    """The end of `--help`."""
    usual = [each.name for each in built_in.BUILT_IN if each.on_by_default and not each.core]
    groups = {
        "Plugins on by default": usual + [each.name for each in invocation.plugins],
        "Plugins off until named": [each.name for each in built_in.BUILT_IN if not each.on_by_default],
        "Core plugins, which only --config can replace": [each.name for each in built_in.BUILT_IN if each.core],
    }
    indent = {"initial_indent": "  ", "subsequent_indent": "  "}
    return "\n".join(
        f"{title}:\n{textwrap.fill(', '.join(names), 100, **indent)}"  # type: ignore[arg-type]
        for title, names in groups.items()
        if names
    )


def _built_in(gates: frozenset[str], *, estimators: bool) -> Iterator["Registration"]:
    from moorage.framework.registry import BUILT_IN, Registration

    for each in built_in.BUILT_IN:
        needs = f"--feature-gates={each.gate}=true" if each.gate and each.gate not in gates else ""
        if each.name == "SchedulerEstimator" and not estimators:
            needs = "--enable-scheduler-estimator"
        load = functools.partial(_load_built_in, each)
        yield Registration(each.name, load, BUILT_IN, each.on_by_default, each.core, needs)


def _load_built_in(plugin: built_in.BuiltIn) -> object:
    return getattr(importlib.import_module(f"moorage.plugins.{plugin.module}"), plugin.name)


def _passed_in_code(invocation: Invocation) -> Iterator["Registration"]:
    from moorage.framework.registry import Registration

    for cls in invocation.plugins:
        origin = f"{cls.__module__}.{cls.__qualname__}, passed in code"
        yield Registration(getattr(cls, "name", cls.__name__), functools.partial(_itself, cls), origin, True)


def _itself(cls: type) -> type:
    return cls
