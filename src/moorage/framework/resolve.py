"""From a written profile to the ordered plugins of each extension point, by kube-scheduler's rules."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence

from moorage.framework import arguments, config, plugin
from moorage.framework.config import PluginEntry, PluginSet, ProfileConfig
from moorage.framework.registry import Registry

_LARGEST_WEIGHT = 2**31 - 1
_NEEDED_POINTS = ("select", "assign", "bind")


@dataclasses.dataclass(frozen=True)
class ResolvedProfile:
    scheduler_name: str
    points: Mapping[str, Sequence[PluginEntry]]
    """Each point's plugins in running order. Weights are 1 except at score."""
    args: Mapping[str, plugin.Args | None]
    """Every plugin to build, with its checked arguments."""


def resolve_profiles(
    written: Sequence[ProfileConfig],
    registry: Registry,
    defaults: Sequence[PluginEntry],
    *,
    default_name: str,
    warn: Callable[[str], None],
) -> list[ResolvedProfile]:
    """Raises `InvalidConfiguration` with the faults of all profiles. `warn` hears of settings without effect."""
    faults: list[str] = []
    profiles: list[ResolvedProfile] = []
    for number, profile in enumerate(written or [ProfileConfig()]):
        path = f"profiles[{number}]" if written else ""
        name = profile.scheduler_name or default_name
        if len(written) > 1 and not profile.scheduler_name:
            faults.append(f"{path}.schedulerName: each of several profiles needs a name")
        elif any(name == earlier.scheduler_name for earlier in profiles):
            faults.append(f"{path}.schedulerName: an earlier profile is also named {name!r}")
        profiles.append(_Resolver(profile, path, registry, faults, warn).resolve(name, defaults))
    if not faults:
        faults += _queue_sort_faults(written, profiles)
    if faults:
        raise config.InvalidConfiguration(faults)
    return profiles


def _merge(defaults: Sequence[PluginEntry], written: PluginSet) -> list[PluginEntry]:
    dropped = {entry.name for entry in written.disabled}
    merged = [] if "*" in dropped else [entry for entry in defaults if entry.name not in dropped]
    last_written = {entry.name: at for at, entry in enumerate(written.enabled)}
    in_place = {last_written[entry.name] for entry in merged if entry.name in last_written}
    merged = [written.enabled[last_written[entry.name]] if entry.name in last_written else entry for entry in merged]
    return merged + [entry for at, entry in enumerate(written.enabled) if at not in in_place]


class _Resolver:
    def __init__(
        self, profile: ProfileConfig, path: str, registry: Registry, faults: list[str], warn: Callable[[str], None]
    ) -> None:
        self._profile, self._path, self._registry, self._faults, self._warn = profile, path, registry, faults, warn
        self._sets = profile.plugins.by_point()
        self._types: dict[str, plugin.PluginType] = {}

    def resolve(self, scheduler_name: str, defaults: Sequence[PluginEntry]) -> ResolvedProfile:
        found_before = len(self._faults)
        self._check_entries({entry.name for entry in defaults})
        everywhere = _merge(defaults, self._sets["multiPoint"])
        for entry in everywhere:
            if not self._registry.unknown(entry.name):
                self._load(entry.name)
        points = {point: self._expand(point, everywhere) for point in plugin.POINTS}
        if len(self._faults) == found_before:
            self._check_needed_points(points)
        used = [entry.name for entries in (everywhere, *points.values()) for entry in entries]
        return ResolvedProfile(scheduler_name, points, self._arguments([name for name in used if name in self._types]))

    def _fault(self, field: str, text: str) -> None:
        self._faults.append(f"{self._path}.{field}: {text}" if self._path else text)

    def _load(self, name: str) -> plugin.PluginType | None:
        try:
            self._types[name] = self._registry.plugin_type(name)
        except plugin.InvalidPlugin as error:
            self._faults += str(error).splitlines()
        return self._types.get(name)

    def _check_entries(self, default_names: set[str]) -> None:
        enabled_anywhere = default_names | {entry.name for each in self._sets.values() for entry in each.enabled}
        for point, written in self._sets.items():
            for at, entry in enumerate(written.enabled):
                self._check_enabled(point, f"plugins.{point}.enabled[{at}]", entry)
            for at, entry in enumerate(written.disabled):
                field = f"plugins.{point}.disabled[{at}]"
                if entry.weight < 0:
                    self._fault(f"{field}.weight", "cannot be negative")
                if entry.name != "*" and (fault := self._registry.unknown(entry.name)):
                    self._fault(f"{field}.name", fault)
                elif "/" in entry.name and entry.name not in enabled_anywhere:
                    self._fault(f"{field}.name", f"no instance named {entry.name!r} is enabled")

    def _check_enabled(self, point: str, field: str, entry: PluginEntry) -> None:
        if not 0 <= entry.weight <= _LARGEST_WEIGHT:
            self._fault(f"{field}.weight", f"must be from 0 to {_LARGEST_WEIGHT}, not {entry.weight}")
        if entry.name == "*":
            self._fault(f"{field}.name", "* works only under disabled")
        elif fault := self._registry.unknown(entry.name):
            self._fault(f"{field}.name", fault)
        elif needs := self._registry.registration(entry.name).needs:
            self._fault(f"{field}.name", f"{entry.name} needs {needs}")
        elif loaded := self._load(entry.name):
            if point != "multiPoint" and point not in loaded.hooks:
                self._fault(f"{field}.name", f"{entry.name} does not serve {point}, only {', '.join(loaded.hooks)}")
            elif entry.weight and (point not in ("multiPoint", "score") or "score" not in loaded.hooks):
                self._warn(f"{self._path}.{field}.weight: has no effect, as only scores are weighted")

    def _expand(self, point: str, everywhere: Sequence[PluginEntry]) -> list[PluginEntry]:
        written = self._sets[point]
        dropped, named = {entry.name for entry in written.disabled}, {entry.name for entry in written.enabled}
        serving = [
            entry for entry in everywhere if entry.name in self._types and point in self._types[entry.name].hooks
        ]
        candidates = [] if "*" in dropped else [entry for entry in serving if entry.name not in dropped]
        candidate_names = {entry.name for entry in candidates}
        inherited = [entry for entry in candidates if entry.name not in named]
        for field, entries in ((point, written.enabled), ("multiPoint", inherited)):
            for name, count in collections.Counter(entry.name for entry in entries).items():
                if count > 1:
                    self._fault(f"plugins.{field}.enabled", f"names {name} more than once")
        entries = [
            *(entry for entry in written.enabled if entry.name in candidate_names),
            *inherited,
            *(entry for entry in written.enabled if entry.name not in candidate_names and entry.name in self._types),
        ]
        if point in ("select", "bind"):
            entries.sort(key=lambda entry: self._types[entry.name].cls.last_resort)
        return [PluginEntry(entry.name, (entry.weight or 1) if point == "score" else 1) for entry in entries]

    def _check_needed_points(self, points: Mapping[str, Sequence[PluginEntry]]) -> None:
        sorters = [entry.name for entry in points["queueSort"]]
        if len(sorters) != 1:
            remedy = "; a configuration file can disable the others at queueSort" if sorters else ""
            self._fault(
                "plugins.queueSort",
                f"exactly one queueSort plugin is needed, not {', '.join(sorters) or 'none'}{remedy}",
            )
        for point in _NEEDED_POINTS:
            if not points[point]:
                self._fault(f"plugins.{point}", f"at least one {point} plugin is needed")

    def _arguments(self, used: Sequence[str]) -> dict[str, plugin.Args | None]:
        configured: dict[str, plugin.Args | None] = {}
        for at, entry in enumerate(self._profile.plugin_config):
            field = f"pluginConfig[{at}]"
            if fault := self._registry.unknown(entry.name):
                self._fault(f"{field}.name", fault)
            elif entry.name in configured:
                self._fault(f"{field}.name", f"{entry.name} is configured more than once")
            elif loaded := self._load(entry.name):
                configured[entry.name], faults = arguments.decode(entry.name, loaded, entry.args)
                for path, text in faults:
                    self._fault(f"{field}.args{path}", text)
                if entry.name not in used:
                    self._warn(f"{self._path}.{field}: has no effect, as {entry.name} is not enabled")
        for name in used:
            if name not in configured:
                configured[name], faults = arguments.decode(name, self._types[name], {})
                for _, text in faults:
                    self._fault("pluginConfig", f"{name} needs arguments under pluginConfig in --config: {text}")
        return {name: configured[name] for name in used}


def _queue_sort_faults(written: Sequence[ProfileConfig], profiles: Sequence[ResolvedProfile]) -> Iterator[str]:
    def sorter(number: int) -> object:
        name = profiles[number].points["queueSort"][0].name
        return name, profiles[number].args[name], written[number].plugins.queue_sort

    for number in range(1, len(profiles)):
        if sorter(number) != sorter(0):
            yield (
                f"profiles[{number}].plugins.queueSort: all profiles share one queue, "
                "so this set, its plugin and its arguments must equal those of profiles[0]"
            )
