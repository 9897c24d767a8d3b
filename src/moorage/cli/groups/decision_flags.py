"""The flags that affect a decision, which the scheduler, the previews and the descheduler share."""

import dataclasses
import functools
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from moorage import plugins as built_in
from moorage.cli.flags.command import Invocation
from moorage.cli.flags.declare import F, Flags, flag
from moorage.cli.groups.estimator_client import OptionalEstimatorClient
from moorage.cli.groups.features import Features
from moorage.cli.groups.service import LeaderElection

if TYPE_CHECKING:
    from moorage.config.profiles import Choices
    from moorage.config.scheduler_config import SchedulerConfiguration
    from moorage.config.setup import Setup
    from moorage.schema.config_file import ConfigFile
    from moorage.schema.faults import Fault


class DecisionFlags(Flags):
    """Decisions"""

    scheduler_name: str = flag(
        "default-scheduler",
        "Serve the bindings that name this scheduler.",
        placeholder="NAME",
        value="scheduler.schedulerName",
    )
    config: Path | None = flag(None, "A SchedulerConfiguration file: profiles, their plugins and arguments.")
    preset: Literal["default", "karmada"] = flag(
        "default",
        "default mends Karmada's faults, protects from overcommit, and takes no volume, running Job or namespace away "
        "unless its owner accepts that. karmada decides as Karmada does, and deletes what that deletes.",
        value="scheduler.preset",
    )
    plugins: tuple[str, ...] = flag(
        ("*",),
        "The plugins to use, read left to right: * for those on by default, Foo to turn one on, -Foo to turn one off.",
        placeholder="LIST",
        value="scheduler.plugins",
    )
    disable_plugins: tuple[str, ...] = flag(
        (), "Plugins to turn off, whatever --plugins says.", placeholder="LIST", value="scheduler.disablePlugins"
    )
    plugin_dir: tuple[Path, ...] = flag(
        (), "A directory of plugin modules or installed packages. They are off until named.", placeholder="DIR"
    )
    enable_empty_workload_propagation: bool = flag(
        False,
        "Also target the selected clusters that get no replicas.",
        value="scheduler.enableEmptyWorkloadPropagation",
    )
    survive: str = flag(
        "",
        "Keep room for every protected workload to be placed again after the loss of any one region, zone, provider, "
        "cluster, or value of this label.",
        placeholder="KEY",
        value="scheduler.survive",
    )
    protect_priority: int = flag(
        0,
        "The lowest priority that --survive protects. Lower ones may fill its room if they can be preempted.",
        value="scheduler.protectPriority",
        bounds=(-(2**31), 2**31 - 1),
    )

    def problems(self) -> Iterator[str]:
        if not self.scheduler_name:
            yield "--scheduler-name should not be empty"

    @functools.cached_property
    def file(self) -> "ConfigFile[SchedulerConfiguration] | None":
        """Read once, as it may be a pipe. Raises UsageError if nothing can be made of it."""
        if self.config is None:
            return None
        from moorage.cli.groups import config_keys
        from moorage.schema import config_file

        return config_file.read(self.config, config_keys.WholeFile)

    def enables_estimators(self) -> bool | None:
        """What the file's `estimator.enabled` says, if anything."""
        from moorage.cli.groups import config_keys

        return config_keys.enables_estimators(self.file.value) if self.file else None

    def wants_estimators(self) -> bool:
        return self.file is not None and (self.enables_estimators() or _names_estimators(self.file.value))

    def choices(self, invocation: Invocation, features: Features, *, estimators: bool) -> "Choices":
        from moorage.config import profiles

        for warning in features.warnings():
            profiles.warn(warning)
        return profiles.Choices(
            scheduler_name=self.scheduler_name,
            names_scheduler=self.given("scheduler_name"),
            plugins=self.plugins,
            disable_plugins=self.disable_plugins,
            plugin_dirs=self.plugin_dir,
            classes=invocation.plugins,
            gates=features.feature_gates,
            named_gates=frozenset(dict(features.named_gates)),
            karmada=features.followed_version,
            estimators=estimators,
            propagate_empty_workloads=self.enable_empty_workload_propagation,
            preset=self.preset if self.given("preset") else None,
            survive=self.survive if self.given("survive") else None,
            protect_priority=self.protect_priority if self.given("protect_priority") else None,
        )

    def setup(self, invocation: Invocation, features: Features, *, estimators: bool = False) -> "Setup":
        """Find the plugins and resolve the profiles, without building a plugin. Raises UsageError with every fault.

        Without `estimators` the file is still read as a scheduler that has them would read it, and a warning says
        that they are not asked.
        """
        from moorage.config import profiles

        file = self.file
        wanted = not estimators and self.wants_estimators()
        setup = profiles.resolve(self.choices(invocation, features, estimators=estimators or wanted), file)
        if wanted:
            source = file.name if file else "--values"
            profiles.warn(f"{source} enables estimators, but this command does not ask them, so results may differ")
        return setup.without_estimators() if wanted else setup


class SchedulerDecisionFlags(DecisionFlags):
    """The scheduler's decisions"""

    config: Path | None = flag(
        None, "The scheduler's SchedulerConfiguration file. Only what decides is used.", name="scheduler-config"
    )


class FileBackedFlags(Features):
    """A base for settings that `configure` completes from the file.

    Flags that depend on each other are checked only then, since the file may set one of them.
    """

    def validate(self) -> None:
        later = (LeaderElection, OptionalEstimatorClient) if _part(self, DecisionFlags).config else ()
        defaults: dict[str, Any] = {name: type(part)() for name, part in vars(self).items() if isinstance(part, later)}
        Flags.validate(dataclasses.replace(self, **defaults))


def configure(settings: F, invocation: Invocation) -> tuple[F, "Setup"]:
    """The settings with the values of `--config` where no flag was given, and their setup. Raises UsageError."""
    from moorage.cli.groups import config_keys
    from moorage.config import profiles

    faults: list[Fault] = []
    if file := _part(settings, DecisionFlags).file:
        settings = config_keys.underlay(settings, file.value, faults)
    estimators = _part(settings, OptionalEstimatorClient).in_use()
    choices = _part(settings, DecisionFlags).choices(invocation, _part(settings, Features), estimators=estimators)
    return settings, profiles.resolve(choices, file, faults)


def plugin_names(invocation: Invocation) -> str:
    """The end of `--help`."""
    usual = [each.name for each in built_in.BUILT_IN if each.on_by_default and not (each.core or each.mends)]
    groups = {
        "Plugins on by default": usual + [getattr(each, "name", each.__name__) for each in invocation.plugins],
        "Also on by default, except under --preset=karmada": [each.name for each in built_in.BUILT_IN if each.mends],
        "Plugins off until named": [each.name for each in built_in.BUILT_IN if not each.on_by_default],
        "Core plugins, which only --config can replace": [each.name for each in built_in.BUILT_IN if each.core],
    }
    indent = {"initial_indent": "  ", "subsequent_indent": "  "}
    return "\n".join(
        f"{title}:\n{textwrap.fill(', '.join(names), 100, **indent)}"  # type: ignore[arg-type]
        for title, names in groups.items()
        if names
    )


def _part(settings: Flags, kind: type[F]) -> F:
    return next(part for part in settings.parts() if isinstance(part, kind))


def _names_estimators(written: "SchedulerConfiguration") -> bool:
    sets = (each for profile in written.profiles for each in profile.plugins.by_point().values())
    asking = {each.name for each in built_in.BUILT_IN if each.asks_estimators}
    return any(entry.name in asking for each in sets for entry in each.enabled)
