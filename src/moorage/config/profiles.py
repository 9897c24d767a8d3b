"""From the flags, the configuration file and the plugins that can be found to resolved profiles, or to every fault."""

import functools
import importlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import structlog

from moorage import errors
from moorage import plugins as built_in
from moorage.cli.flags.command import Invocation
from moorage.cli.groups.config_overrides import SchedulerConfiguration
from moorage.config import discovery, profile_config
from moorage.config.registry import BUILT_IN, Registration, Registry
from moorage.config.resolve import ResolvedProfile, resolve_profiles
from moorage.schema.config_file import ConfigFile
from moorage.schema.decoding import Fault

if TYPE_CHECKING:
    pass

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from moorage.cli.groups.decision_flags import DecisionFlags


def resolve(
    flags: "DecisionFlags",
    file: ConfigFile[SchedulerConfiguration] | None,
    invocation: Invocation,
    gates: frozenset[str],
    *,
    estimators: bool,
    faults: Sequence[Fault] = (),
) -> tuple[Registry, list[ResolvedProfile]]:
    """Raises UsageError with every fault, those in `faults` included. A fault with a path is one of the file."""
    found, remarks, profiles = list(faults), list[Fault](), []
    registry = _registry(flags, invocation, gates, estimators=estimators)
    try:
        defaults = registry.defaults(flags.plugins, flags.disable_plugins, warn)
    except profile_config.InvalidConfiguration as error:
        found += error.found
        defaults = registry.defaults(["*"], (), warn)
    try:
        profiles = resolve_profiles(
            file.value.profiles if file else (),
            registry,
            [profile_config.PluginEntry(name) for name in defaults],
            default_name=flags.scheduler_name,
            warn=remarks.append,
            whole=file is None or file.is_sound,
        )
    except profile_config.InvalidConfiguration as error:
        found += error.found
    if file and file.is_sound:
        found += _unserved_name(flags, file)
    if report := file.report(found) if file else [fault.text for fault in found]:
        raise errors.UsageError(*report)
    if file:
        for remark in [*remarks, *_enabled_despite_the_flag(flags, file.value)]:
            warn(file.locate(remark))
    return registry, profiles


def warn(text: str) -> None:
    structlog.get_logger().warning(text)


def _registry(flags: "DecisionFlags", invocation: Invocation, gates: frozenset[str], *, estimators: bool) -> Registry:
    found = discovery.installed(warn)
    for directory in dict.fromkeys(flags.plugin_dir):
        try:
            found += discovery.in_directory(directory, warn)
        except OSError as error:
            raise errors.UsageError(f"--plugin-dir: {directory}: cannot be read: {error.strerror}") from None
    known = [*_built_in(gates, estimators=estimators), *_passed_in_code(invocation)]
    try:
        return Registry(discovery.combined(known, found, warn))
    except profile_config.InvalidConfiguration as error:
        raise errors.UsageError(*error.faults) from None


def _unserved_name(flags: "DecisionFlags", file: ConfigFile[SchedulerConfiguration]) -> Iterator[Fault]:
    names = [profile.scheduler_name for profile in file.value.profiles]
    if flags.given("scheduler_name") and names and all(names) and flags.scheduler_name not in names:
        has = f"its profiles are {', '.join(names)}"
        yield Fault((), f"--scheduler-name: {file.name} has no profile named {flags.scheduler_name!r}; {has}")


def _enabled_despite_the_flag(flags: "DecisionFlags", written: SchedulerConfiguration) -> Iterator[Fault]:
    for number, profile in enumerate(written.profiles):
        for point, each in profile.plugins.by_point().items():
            for at, entry in enumerate(each.enabled):
                if entry.name in flags.disable_plugins:
                    path = ("profiles", number, "plugins", point, "enabled", at)
                    yield Fault(path, f"{entry.name} stays on: --disable-plugins changes only the defaults")


def _built_in(gates: frozenset[str], *, estimators: bool) -> Iterator[Registration]:
    for each in built_in.BUILT_IN:
        needs = f"--feature-gates={each.gate}=true" if each.gate and each.gate not in gates else ""
        if each.name == "SchedulerEstimator" and not estimators:
            needs = "--enable-scheduler-estimator"
        load = functools.partial(load_built_in, each)
        yield Registration(each.name, load, BUILT_IN, each.on_by_default, each.core, needs)


def load_built_in(plugin: built_in.BuiltIn) -> object:
    return getattr(importlib.import_module(f"moorage.plugins.{plugin.module}"), plugin.name)


def _passed_in_code(invocation: Invocation) -> Iterator[Registration]:
    for cls in invocation.plugins:
        if not isinstance(cls, type):
            raise TypeError(f"a plugin is passed as its class, not as {cls!r}")
        origin = f"{cls.__module__}.{cls.__qualname__}, passed in code"
        yield Registration(getattr(cls, "name", cls.__name__), functools.partial(_itself, cls), origin, True)


def _itself(cls: type) -> type:
    return cls
