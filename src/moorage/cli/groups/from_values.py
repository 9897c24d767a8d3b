"""`--values`: the chart's values in place of the flags that affect a decision."""

import collections
import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moorage import errors
from moorage.cli.flags import declare
from moorage.cli.flags.declare import F, flag
from moorage.cli.groups.decision_flags import DecisionFlags

if TYPE_CHECKING:
    from moorage.cli.groups.chart.plugin_values import Values
    from moorage.config.scheduler_config import SchedulerConfiguration
    from moorage.schema.config_file import ConfigFile

_ADDED_UP = ("named_gates", "plugin_dir")


class DecisionFlagsOrValues(DecisionFlags):
    """Decisions"""

    values: tuple[Path, ...] = flag(
        (), "The chart's values, from which these settings are taken where no flag is given.", placeholder="FILE"
    )
    inline_plugins: bool = flag(False, "Load the Python source in the values' scheduler.pluginSources, which runs it.")
    chart: Any = None
    """The `Values`, once `underlay` has read them."""

    def problems(self) -> Iterator[str]:
        if self.inline_plugins and not self.values:
            yield "--inline-plugins needs --values"

    @functools.cached_property
    def file(self) -> "ConfigFile[SchedulerConfiguration] | None":
        chart: Values | None = self.chart
        return chart.config if chart and self.config is None else super().file

    def wants_estimators(self) -> bool:
        chart: Values | None = self.chart
        said = chart.enables_estimators if chart else None
        return super().wants_estimators() if said is None else said


def underlay(settings: F, *, with_estimators: bool = False, in_place: tuple[Path, ...] = ()) -> F:
    """A flag wins over the values, and a gate that a flag names wins over the same gate there. Raises UsageError.

    The files `in_place` are read instead of those of `--values`.
    """
    own = next(part for part in settings.parts() if isinstance(part, DecisionFlagsOrValues))
    if not (files := in_place or own.values):
        return settings
    from moorage.cli.groups.chart import plugin_values, values
    from moorage.config import profiles

    chart = plugin_values.Values(files)
    options = {option.name: option for option in declare.options(type(settings))}
    texts, faults = collections.defaultdict(list), []
    for name, text, place in chart.arguments():
        if name in values.DECIDING and (name != values.ESTIMATORS or with_estimators):
            try:
                options[name].kind.parse([text])
                texts[name].append(text)
            except ValueError as error:
                faults.append(f"{place}: {error}")
        elif name in ("config", "plugin-dir") and not own.given(name.replace("-", "_")):
            faults.append(f"{place}: --{name} names a path inside the pod; give a local one with --{name}")
    if faults:
        raise errors.UsageError(*faults)
    for name in chart.empty:
        profiles.warn(f"{name} holds no values")
    if own.config and chart.plugin_keys:
        profiles.warn(f"--config also takes the place of {', '.join(chart.plugin_keys)}")
    if chart.has_plugins_elsewhere and not own.plugin_dir:
        profiles.warn("scheduler.pluginSources are not fetched; install their plugins, or give --plugin-dir")
    if own.inline_plugins:
        settings = _with(settings, options["plugin-dir"].path, tuple(chart.write_inline_plugins()))
    elif chart.has_inline_plugins and not own.plugin_dir:
        profiles.warn("the files in scheduler.pluginSources are code; give --inline-plugins to run it")
    for name, given in texts.items():
        settings = _with(settings, options[name].path, options[name].kind.parse(given))
    return _with(settings, (*options["values"].path[:-1], "chart"), chart)


def _with(settings: F, path: tuple[str, ...], value: Any) -> F:
    field, *rest = path
    if rest:
        return dataclasses.replace(settings, **{field: _with(getattr(settings, field), tuple(rest), value)})
    if settings.given(field):
        value = (*value, *getattr(settings, field)) if field in _ADDED_UP else getattr(settings, field)
    return dataclasses.replace(settings, **{field: value, "explicit": settings.explicit | {field}})
