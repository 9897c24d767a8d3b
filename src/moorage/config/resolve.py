"""From a written profile to the ordered plugins of each extension point, by kube-scheduler's rules."""

import collections
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from moorage.config import arguments, profile_config
from moorage.config.profile_config import PluginEntry, PluginSet, ProfileConfig
from moorage.config.registry import BUILT_IN, Registry
from moorage.framework import plugin
from moorage.framework.points import POINTS
from moorage.framework.profile import ResolvedProfile, Weighted
from moorage.schema.documents import FieldPath
from moorage.schema.faults import Fault, InvalidConfiguration


def resolve_profiles(
    written: Sequence[ProfileConfig],
    registry: Registry,
    defaults: Sequence[PluginEntry],
    *,
    named: Collection[str] = (),
    default_name: str,
    warn: Callable[[Fault], None],
    whole: bool = True,
) -> list[ResolvedProfile]:
    """Raises `InvalidConfiguration` with the faults of all profiles. `warn` hears of settings without effect.

    `named` are those of the `defaults` that a flag names. `whole` is False when faulty parts were left out of
    `written`, so that what it lacks proves nothing.
    """
    faults: list[Fault] = []
    profiles: list[ResolvedProfile] = []
    for number, profile in enumerate(written or [ProfileConfig()]):
        path = ("profiles", number) if written else ()
        name = profile.scheduler_name or default_name
        if len(written) > 1 and not profile.scheduler_name:
            faults.append(Fault((*path, "schedulerName"), "each of several profiles needs a name"))
        elif profile.scheduler_name and (name != name.strip() or not name.isprintable()):
            faults.append(Fault((*path, "schedulerName"), f"{name!a} has a blank or invisible character"))
        elif any(name == earlier.scheduler_name for earlier in written[:number]):
            faults.append(Fault((*path, "schedulerName"), f"an earlier profile is also named {name!r}"))
        profiles.append(_Resolver(profile, path, registry, faults, warn, whole).resolve(name, defaults, named))
    if whole:
        faults += _queue_sort_faults(written, profiles)
    if faults:
        raise InvalidConfiguration(faults)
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
        self,
        profile: ProfileConfig,
        path: FieldPath,
        registry: Registry,
        faults: list[Fault],
        warn: Callable[[Fault], None],
        whole: bool,
    ) -> None:
        self._profile, self._path, self._registry, self._faults, self._warn = profile, path, registry, faults, warn
        self._whole = whole
        self._sets = profile.plugins.by_point()
        self._types: dict[str, plugin.PluginType] = {}
        self._implied: frozenset[str] = frozenset()

    def resolve(
        self, scheduler_name: str, defaults: Sequence[PluginEntry], flagged: Collection[str]
    ) -> ResolvedProfile:
        self._check_entries({entry.name for entry in defaults})
        unnamed = {each.name for each in self._registry if each.mends}.difference(flagged)
        # One that the file names runs where the file has it, as it does under either preset.
        moved = unnamed.intersection(entry.name for entry in self._sets["multiPoint"].enabled)
        everywhere = _merge([entry for entry in defaults if entry.name not in moved], self._sets["multiPoint"])
        written = [entry.name for each in self._sets.values() for entry in each.enabled]
        self._implied = frozenset(unnamed.intersection(entry.name for entry in everywhere).difference(written))
        for entry in everywhere:
            if entry.name not in written:
                self._load(entry.name, None)
        points = {point: self._expand(point, everywhere) for point in POINTS}
        named = dict.fromkeys([*(entry.name for entry in everywhere), *written])
        # A plugin that is misspelt or broken may be the very one that a point lacks.
        self._check_needed_points(points, may_lack=not self._whole or any(name not in self._types for name in named))
        args = self._arguments(list(named))
        registrations = {name: self._registry.registration(name) for name in args}
        mending = frozenset(name for name, each in registrations.items() if each.mends)
        usual = frozenset(
            name for name, each in registrations.items() if each.origin == BUILT_IN and each.on_by_default
        )
        return ResolvedProfile(scheduler_name, points, args, self._types, usual - mending, mending, self._implied)

    def _fault(self, field: FieldPath | None, text: str) -> None:
        self._faults.append(Fault((*self._path, *field) if self._path and field else (), text))

    def _load(self, name: str, field: FieldPath | None) -> plugin.PluginType | None:
        try:
            self._types[name] = self._registry.plugin_type(name)
        except plugin.InvalidPlugin as error:
            for line in str(error).splitlines():
                self._fault(field, line)
        return self._types.get(name)

    def _check_entries(self, default_names: set[str]) -> None:
        enabled_anywhere = default_names | {entry.name for each in self._sets.values() for entry in each.enabled}
        for point, written in self._sets.items():
            for at, entry in enumerate(written.enabled):
                self._check_enabled(point, ("plugins", point, "enabled", at), entry)
            for at, entry in enumerate(written.disabled):
                field = ("plugins", point, "disabled", at, "name")
                if entry.name != "*" and (fault := self._registry.unknown(entry.name)):
                    self._fault(field, fault)
                elif "/" in entry.name and entry.name not in enabled_anywhere and self._whole:
                    self._fault(field, f"no instance named {entry.name!r} is enabled")

    def _check_enabled(self, point: str, field: FieldPath, entry: PluginEntry) -> None:
        name = (*field, "name")
        if entry.name == "*":
            self._fault(name, "* works only under disabled")
        elif fault := self._registry.unknown(entry.name):
            self._fault(name, fault)
        elif needs := self._registry.registration(entry.name).needs:
            self._fault(name, f"{entry.name} needs {needs}")
        elif loaded := self._load(entry.name, name):
            if point != "multiPoint" and point not in loaded.hooks:
                self._fault(name, f"{entry.name} does not serve {point}, only {', '.join(loaded.hooks)}")
            elif entry.weight and (point not in ("multiPoint", "score") or "score" not in loaded.hooks):
                self._warn(Fault((*self._path, *field, "weight"), "has no effect, as only scores are weighted"))

    def _expand(self, point: str, everywhere: Sequence[PluginEntry]) -> list[Weighted]:
        written = self._sets[point]
        dropped, named = {entry.name for entry in written.disabled}, {entry.name for entry in written.enabled}
        serving = [entry for entry in everywhere if self._serves(entry, point)]
        candidates = [] if "*" in dropped else [entry for entry in serving if entry.name not in dropped]
        candidate_names = {entry.name for entry in candidates}
        inherited = [entry for entry in candidates if entry.name not in named]
        for field, entries in ((point, written.enabled), ("multiPoint", inherited)):
            for name, count in collections.Counter(entry.name for entry in entries).items():
                if count > 1:
                    self._fault(("plugins", field, "enabled"), f"names {name} more than once")
        entries = [
            *(entry for entry in written.enabled if entry.name in candidate_names),
            *inherited,
            *(entry for entry in written.enabled if entry.name not in candidate_names and self._serves(entry, point)),
        ]
        if point in ("select", "postFilter", "bind"):
            # The first to answer wins, so what was chosen goes before what merely is on.
            entries.sort(key=lambda entry: (self._types[entry.name].cls.last_resort, entry.name in self._implied))
        return [Weighted(entry.name, (entry.weight or 1) if point == "score" else 1) for entry in entries]

    def _serves(self, entry: PluginEntry, point: str) -> bool:
        return entry.name in self._types and point in self._types[entry.name].hooks

    def _check_needed_points(self, points: Mapping[str, Sequence[Weighted]], *, may_lack: bool) -> None:
        sorters = list(dict.fromkeys(entry.name for entry in points["queueSort"]))
        if len(sorters) > 1 and self._whole:
            self._fault(
                ("plugins", "queueSort"),
                f"exactly one queueSort plugin is needed, not {', '.join(sorters)}; "
                "disable the others under queueSort in the configuration file",
            )
        if len(namers := [entry.name for entry in points["queueOf"]]) > 1:
            self._fault(("plugins", "queueOf"), f"only one plugin can name the queues, not {', '.join(namers)}")
        for point in POINTS:
            if POINTS[point].needed and {each.name for each in points[point]} <= self._implied and not may_lack:
                self._fault(("plugins", point), f"a {point} plugin is needed, and none is enabled")

    def _arguments(self, named: Sequence[str]) -> dict[str, plugin.Args | None]:
        configured: dict[str, plugin.Args | None] = {}
        for at, entry in enumerate(self._profile.plugin_config):
            field = ("pluginConfig", at)
            if fault := self._registry.unknown(entry.name):
                self._fault((*field, "name"), fault)
            elif entry.name in configured:
                self._fault((*field, "name"), f"{entry.name} is configured more than once")
            else:
                configured[entry.name] = self._written_arguments(entry, field, enabled=entry.name in named)
        used = [name for name in named if name in self._types]
        for name in used:
            if name not in configured:
                configured[name], faults = arguments.decode(name, self._types[name], {})
                for each in faults if self._whole else ():
                    self._fault(("pluginConfig",), f"{name} needs arguments under pluginConfig in --config: {each}")
        return {name: configured[name] for name in used}

    def _written_arguments(
        self, entry: profile_config.PluginConfig, field: FieldPath, *, enabled: bool
    ) -> plugin.Args | None:
        if not enabled:
            self._warn(Fault((*self._path, *field), f"has no effect, as {entry.name} is not enabled"))
            # Checking another plugin's arguments would import it, and what is not enabled must not run.
            if self._registry.registration(entry.name).origin == BUILT_IN:
                self._load(entry.name, (*field, "name"))
        if entry.name not in self._types:
            return None
        args, faults = arguments.decode(entry.name, self._types[entry.name], entry.args)
        for fault in faults:
            self._fault((*field, "args", *fault.path), fault.text)
        return args


def _queue_sort_faults(written: Sequence[ProfileConfig], profiles: Sequence[ResolvedProfile]) -> Iterator[Fault]:
    def sorter(number: int) -> object:
        name = profiles[number].points["queueSort"][0].name
        return name, profiles[number].args[name], written[number].plugins.queue_sort

    sound = [number for number, each in enumerate(profiles) if len(each.points["queueSort"]) == 1]
    for number in sound[1:]:
        if sorter(number) != sorter(sound[0]):
            yield Fault(
                ("profiles", number, "plugins", "queueSort"),
                "all profiles share one queue, so this set, its plugin and its arguments must equal those of "
                f"the profile {profiles[sound[0]].scheduler_name!r}",
            )
