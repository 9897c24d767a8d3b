"""From the flags, the configuration file and the plugins that can be found to resolved profiles, or to every fault."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import structlog

from moorage import errors
from moorage import plugins as built_in
from moorage.api import selectors
from moorage.api.metadata import Kind
from moorage.api.versions import Version
from moorage.config import discovery, profile_config
from moorage.config.registry import BUILT_IN, Registration, Registry
from moorage.config.resolve import resolve_profiles
from moorage.config.scheduler_config import SchedulerConfiguration
from moorage.config.setup import Setup
from moorage.decision import rules
from moorage.reserve.reserve import Terms
from moorage.schema.config_file import ConfigFile
from moorage.schema.faults import Fault, InvalidConfiguration

_SHARING_GATES = frozenset({"PriorityBasedScheduling", rules.OVERCOMMIT})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Choices:
    """What the command line says about decisions."""

    scheduler_name: str
    names_scheduler: bool
    """Whether `scheduler_name` was given, rather than left at its default."""
    plugins: Sequence[str]
    disable_plugins: Sequence[str]
    plugin_dirs: Sequence[Path]
    classes: Sequence[type]
    """Plugins that were passed in code."""
    gates: frozenset[str]
    named_gates: frozenset[str]
    """Those that were named, whether on or off."""
    karmada: Version
    estimators: bool
    propagate_empty_workloads: bool
    preset: str | None = None
    survive: str | None = None
    protect_priority: int | None = None
    """These three are None where no flag gives them."""


def resolve(choices: Choices, file: ConfigFile[SchedulerConfiguration] | None, faults: Sequence[Fault] = ()) -> Setup:
    """Raises UsageError with every fault, those in `faults` included. A fault with a path is one of the file."""
    found, remarks, profiles = list(faults), list[Fault](), []
    is_karmadas = (choices.preset or (file and file.value.preset)) == "karmada"
    registry = _registry(choices, mends=not is_karmadas)
    try:
        defaults = registry.defaults(choices.plugins, choices.disable_plugins, warn)
    except InvalidConfiguration as error:
        found += error.found
        defaults = registry.defaults(["*"], (), warn)
    try:
        profiles = resolve_profiles(
            file.value.profiles if file else (),
            registry,
            [profile_config.PluginEntry(name) for name in defaults],
            named=choices.plugins,
            default_name=choices.scheduler_name,
            warn=remarks.append,
            whole=file is None or file.is_sound,
        )
    except InvalidConfiguration as error:
        found += error.found
    if file and file.is_sound:
        found += _unserved_name(choices, file)
    reserve = _reserve(choices, file.value if file else None, found)
    if report := file.report(found) if file else [fault.text for fault in found]:
        raise errors.UsageError(*report)
    for remark in [*remarks, *(_enabled_despite_the_flag(choices, file.value) if file else ())]:
        warn(file.locate(remark) if file and remark.path else remark.text)
    gates = choices.gates | _SHARING_GATES if any(each.shares_capacity for each in profiles) else choices.gates
    kinds = [Kind(each.api_version, each.kind, each.resource) for each in file.value.metadata_of] if file else []
    implied = (name for each in profiles for name in each.implied)
    in_force = set() if is_karmadas else {rules.HOLD, rules.BEND, rules.COUNT, *implied}
    if not (is_karmadas or rules.OVERCOMMIT in gates | choices.named_gates):
        in_force.add(rules.OVERCOMMIT)
        gates |= {rules.OVERCOMMIT}
    propagates, may_lose = choices.propagate_empty_workloads, file.value.may_lose if file else ()
    return Setup(registry, profiles, gates, choices.karmada, propagates, kinds, frozenset(in_force), may_lose, reserve)


def _reserve(choices: Choices, written: SchedulerConfiguration | None, found: list[Fault]) -> Terms | None:
    survive = choices.survive if choices.survive is not None else written and written.survive
    priority = (
        choices.protect_priority if choices.protect_priority is not None else written and written.protect_priority
    )
    if survive and not selectors.is_qualified_name(survive):
        text = f"{survive!r} is not region, zone, provider, cluster or the key of a label"
        found.append(Fault((), f"--survive: {text}") if choices.survive else Fault(("survive",), text))
    if priority and not survive:
        text = "does nothing without survive"
        found.append(
            Fault((), f"--protect-priority: {text}") if choices.protect_priority else Fault(("protectPriority",), text)
        )
    return Terms(survive, priority or 0) if survive else None


def warn(text: str) -> None:
    structlog.get_logger().warning(text)


def _registry(choices: Choices, *, mends: bool) -> Registry:
    found = discovery.installed(warn)
    for directory in dict.fromkeys(choices.plugin_dirs):
        try:
            found += discovery.in_directory(directory, warn)
        except OSError as error:
            raise errors.UsageError(f"--plugin-dir: {directory}: cannot be read: {error.strerror}") from None
    ours = _built_in(choices.gates, estimators=choices.estimators, mends=mends)
    return Registry(discovery.combined([*ours, *_passed_in_code(choices.classes)], found, warn))


def _unserved_name(choices: Choices, file: ConfigFile[SchedulerConfiguration]) -> Iterator[Fault]:
    names = [profile.scheduler_name for profile in file.value.profiles]
    if choices.names_scheduler and names and all(names) and choices.scheduler_name not in names:
        has = f"its profiles are {', '.join(names)}"
        yield Fault((), f"--scheduler-name: {file.name} has no profile named {choices.scheduler_name!r}; {has}")


def _enabled_despite_the_flag(choices: Choices, written: SchedulerConfiguration) -> Iterator[Fault]:
    for number, profile in enumerate(written.profiles):
        for point, each in profile.plugins.by_point().items():
            for at, entry in enumerate(each.enabled):
                if entry.name in choices.disable_plugins:
                    path = ("profiles", number, "plugins", point, "enabled", at)
                    yield Fault(path, f"{entry.name} stays on: --disable-plugins changes only the defaults")


def _built_in(gates: frozenset[str], *, estimators: bool, mends: bool) -> Iterator[Registration]:
    for each in built_in.BUILT_IN:
        needs = f"--feature-gates={each.gate}=true" if each.gate and each.gate not in gates else ""
        if each.asks_estimators and not estimators:
            needs = "--enable-scheduler-estimator"
        is_on = each.on_by_default and (mends or not each.mends)
        yield Registration(each.name, each.load, BUILT_IN, is_on, each.core, needs, each.asks_estimators, each.mends)


def _passed_in_code(classes: Sequence[type]) -> Iterator[Registration]:
    for cls in classes:
        if not isinstance(cls, type):
            raise TypeError(f"a plugin is passed as its class, not as {cls!r}")
        origin = f"{cls.__module__}.{cls.__qualname__}, passed in code"
        yield Registration(getattr(cls, "name", cls.__name__), functools.partial(_itself, cls), origin, True)


def _itself(cls: type) -> type:
    return cls
