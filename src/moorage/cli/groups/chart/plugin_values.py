"""The chart's `queues`, `queueing`, `preemption` and `moves`, which stand for plugins in every profile.

It does what the chart's templates/_config.tpl does, and refuses what its templates/checks.yaml refuses.
"""

import copy
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from moorage import plugins
from moorage.api.merge import merge_patch
from moorage.cli.groups import config_keys
from moorage.cli.groups.chart import values
from moorage.config import arguments
from moorage.config.scheduler_config import SchedulerConfiguration
from moorage.framework import plugin
from moorage.schema import config_file, decoding
from moorage.schema.config_file import ConfigFile
from moorage.schema.decoding import fields
from moorage.schema.documents import FieldPath, format_path
from moorage.schema.faults import InvalidConfiguration

_KEYS = {"queues": dict[str, dict[str, Any] | None], "queueing": dict, "preemption": dict, "moves": dict}
_VALUES = fields(
    {
        "scheduler": fields(_KEYS),
        "schedulerEstimator": fields({"featureGates": dict[str, bool | None]}, complete=False),
    },
    complete=False,
)


class _Given(NamedTuple):
    key: str
    plugin: str
    is_on: bool
    args: dict[str, Any]


class Values(values.Values):
    """Its `config` is the whole file that the chart writes. Raises InvalidConfiguration."""

    def __init__(self, paths: Sequence[Path]) -> None:
        super().__init__(paths)
        if faults := [
            f"{name}:{document.line_of(fault.path)}: {fault}"
            for name, document in self._files
            for fault in decoding.check(document.value, _VALUES)[0]
        ]:
            raise InvalidConfiguration(faults)
        self._given = list(self._read())

    @property
    def plugin_keys(self) -> list[str]:
        """Those of these values that are set."""
        return [f"scheduler.{each.key}" for each in self._given]

    @property
    def estimator_gates(self) -> dict[str, bool]:
        return dict(self._merged.get("schedulerEstimator", {}).get("featureGates", {}))

    @property
    def named_plugins(self) -> set[str]:
        """The plugins that the values turn on by name, in any profile."""
        listed = {name for name, is_on in self._switches("plugins").items() if is_on}
        profiles = self.config.value.profiles if self.config else ()
        sets = [each for profile in profiles for each in profile.plugins.by_point().values()]
        return listed - self._switches("disablePlugins").keys() | {
            entry.name for each in sets for entry in each.enabled
        }

    @functools.cached_property
    def config(self) -> ConfigFile[SchedulerConfiguration] | None:
        own = super().config
        if not self._given:
            return own
        if own and not own.is_sound:
            raise InvalidConfiguration(own.report())
        if faults := [fault for each in self._given for fault in self._faults(each, own.value if own else None)]:
            raise InvalidConfiguration(faults)
        whole = copy.deepcopy(self._scheduler.get("config", {}))
        whole["profiles"] = [self._completed(each) for each in whole.get("profiles") or [{}]]
        source = self._last_with(("scheduler", "config" if own else self._given[0].key))
        return config_file.embedded(whole, *source, ("scheduler", "config"), config_keys.WholeFile)

    def _read(self) -> Iterator[_Given]:
        queues, queueing, preemption, moves = (dict(self._scheduler.get(key, {})) for key in _KEYS)
        if queues:
            listed = [queue | {"name": name} for name, queue in sorted(queues.items())]
            yield _Given("queues", "TenantQueues", True, queueing | {"queues": listed})
        elif queueing:
            raise InvalidConfiguration([f"{self._where('queueing')}: does nothing without scheduler.queues"])
        if preemption:
            yield _Given(
                "preemption", "Preemption", self._is_on("preemption", preemption.pop("enabled", None)), preemption
            )
        if moves:
            yield _Given("moves", "SafeMoves", self._is_on("moves", moves.pop("enabled", True)), moves)

    def _is_on(self, key: str, enabled: object) -> bool:
        if not isinstance(enabled, bool):
            raise InvalidConfiguration([f"{self._where(key, 'enabled')}: set it to true or false"])
        return enabled

    def _completed(self, written: dict[str, Any]) -> dict[str, Any]:
        """New entries go last, so that a fault in a written one keeps its place."""
        profile: dict[str, Any] = merge_patch({}, written)
        everywhere = profile.setdefault("plugins", {}).setdefault("multiPoint", {})
        for each in self._given:
            everywhere.setdefault("enabled" if each.is_on else "disabled", []).append({"name": each.plugin})
            if each.is_on and each.args:
                profile.setdefault("pluginConfig", []).append({"name": each.plugin, "args": each.args})
        return profile

    def _faults(self, given: _Given, own: SchedulerConfiguration | None) -> Iterator[str]:
        here, name, profiles = self._where(given.key), given.plugin, own.profiles if own else ()
        kind = plugin.inspect_plugin(name, next(each for each in plugins.BUILT_IN if each.name == name).load())
        for fault in arguments.decode(name, kind, given.args)[1]:
            yield f"{self._where(*_as_written(given, fault.path))}: {fault.text}"
        for path in self._reserved() if given.key == "queues" else ():
            yield f"{self._where(*path)}: unknown field"
        if self._switches("plugins").get(name, given.is_on) != given.is_on:
            yield f"{here}: contradicts {self._where('plugins')} about {name}"
        if given.is_on and name in self._switches("disablePlugins"):
            yield f"{here}: contradicts {self._where('disablePlugins')} about {name}"
        for number, profile in enumerate(profiles):
            places: list[FieldPath] = [("pluginConfig",) for each in profile.plugin_config if each.name == name]
            for point, each in profile.plugins.by_point().items():
                drops_all = given.is_on and point in kind.hooks and any(entry.name == "*" for entry in each.disabled)
                if drops_all or any(entry.name == name for entry in (*each.enabled, *each.disabled)):
                    places.append(("plugins", point))
            for place in places:
                yield f"{here}: {name} is also set in {self._where('config', 'profiles', number, *place)}; keep one"

    def _reserved(self) -> Iterator[FieldPath]:
        """Written fields that the chart fills in itself."""
        yield from (("queues", name, "name") for name, queue in self._scheduler["queues"].items() if "name" in queue)
        if "queues" in self._scheduler.get("queueing", {}):
            yield "queueing", "queues"

    def _switches(self, key: str) -> dict[str, bool]:
        """Whether the last word of a list of plugins on each name turns it on."""
        words = values.names_in(self._scheduler.get(key, ""))
        return {word.lstrip("-"): not word.startswith("-") for word in words}

    def _where(self, *path: str | int) -> str:
        """A field that is missing has the place of the nearest one around it."""
        whole = ("scheduler", *path)
        for length in range(len(whole), 1, -1):
            try:
                name, document = self._last_with(whole[:length])
            except StopIteration:
                continue
            return f"{name}:{document.line_of(whole)}: {format_path(whole)}"
        return format_path(whole)


def _as_written(given: _Given, path: FieldPath) -> FieldPath:
    """From a path in the plugin's arguments to the one under `scheduler`."""
    match given.key, path:
        case "queues", ("queues", int(at), *rest):
            return ("queues", given.args["queues"][at]["name"], *rest)
        case "queues", () | ("queues",):
            return ("queues",)
        case "queues", _:
            return ("queueing", *path)
    return (given.key, *path)
