"""The plugins that can be named, and which of them `--plugins` turns on."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from moorage.framework import hooks, plugin
from moorage.schema import spelling
from moorage.schema.faults import InvalidConfiguration

BUILT_IN = "built-in"
NAME_RULE = "a name is a letter, then letters, digits or _.-"

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
_INSTANCE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")


@dataclasses.dataclass(frozen=True)
class Registration:
    name: str
    load: Callable[[], object]
    """Gives the class. Not called until the plugin is named, so that installing one runs none of its code."""
    origin: str
    on_by_default: bool = False
    core: bool = False
    """`--plugins` never removes it."""
    needs: str = ""
    """A setting that is off, without which the plugin cannot be used."""
    asks_estimators: bool = False
    mends: bool = False
    """A built-in plugin that only the default preset has on."""
    rivals: tuple["Registration", ...] = ()
    """Other plugins that were found under the same name."""


def is_name(text: object) -> bool:
    return isinstance(text, str) and bool(_NAME.fullmatch(text))


class Registry:
    """A name is a registered one, or `Name/instance` for a further instance of that plugin."""

    def __init__(self, registrations: Iterable[Registration]) -> None:
        self._registrations: dict[str, Registration] = {}
        self._types: dict[str, plugin.PluginType] = {}
        faults = []
        for each in registrations:
            if not is_name(each.name):
                faults.append(f"plugin {each.name!r} ({each.origin}): {NAME_RULE}")
            elif (first := self._registrations.setdefault(each.name, each)) is not each:
                faults.append(f"plugin {each.name} is registered twice: {first.origin}, and {each.origin}")
        if faults:
            raise InvalidConfiguration(faults)

    def __iter__(self) -> Iterator[Registration]:
        return iter(self._registrations.values())

    def registration(self, name: str) -> Registration:
        return self._registrations[name.partition("/")[0]]

    def unknown(self, name: str) -> str | None:
        """What is wrong with a name that stands for no plugin."""
        registered, slash, instance = name.partition("/")
        if registered in self._registrations:
            valid = not slash or _INSTANCE.fullmatch(instance)
            return None if valid else f"{name!r}: the instance name after the slash takes letters, digits and _.-"
        hint = spelling.suggestion(registered, self._registrations, 0.5) or "; `moorage plugins` lists them"
        return f"no plugin is named {name!r}{hint}"

    def plugin_type(self, name: str) -> plugin.PluginType:
        """Loads and checks a known plugin. Raises `InvalidPlugin`."""
        registration = self.registration(name)
        if registration.name not in self._types:
            loaded = _load(registration)
            if origins := [rival.origin for rival in registration.rivals if _load(rival) is not loaded]:
                raise plugin.InvalidPlugin(
                    f"plugin {registration.name} is registered twice: {registration.origin}, and {origins[0]}"
                )
            self._types[registration.name] = plugin.inspect_plugin(registration.name, loaded)
        return self._types[registration.name]

    def checked(self, name: str) -> plugin.PluginType | None:
        """`plugin_type`, if that has been loaded already."""
        return self._types.get(name)

    def defaults(self, listed: Sequence[str], disabled: Sequence[str], warn: Callable[[str], None]) -> list[str]:
        """The plugins that `--plugins` and `--disable-plugins` leave on. Default ones come first."""
        faults = []
        if all(entry.startswith("-") for entry in listed):
            faults.append(
                "--plugins: enables nothing, which would turn off every filter; "
                f"write --plugins={','.join(['*', *listed])}"
            )
        on = {each.name: None for each in self if each.on_by_default and ("*" in listed or each.core)}
        steps = [("--plugins", entry.lstrip("-"), not entry.startswith("-")) for entry in listed if entry != "*"]
        for flag, name, enable in [*steps, *(("--disable-plugins", name, False) for name in disabled)]:
            if fault := self.unknown(name):
                faults.append(f"{flag}: {fault}")
            elif enable:
                on[name] = on.pop(name, None)
                if needs := self.registration(name).needs:
                    warn(f"{flag}: {name} stays off without {needs}")
            elif self.registration(name).core:
                faults.append(f"{flag}: {name} is a core plugin; only a configuration file can replace it")
            else:
                on.pop(name, None)
        if faults:
            raise InvalidConfiguration(faults)
        named = {name for _, name, _ in steps}
        in_place = (each for each in self if each.on_by_default and not (each.mends and each.name in named))
        usual = [each.name for each in in_place if each.name in on]
        return [name for name in dict.fromkeys([*usual, *on]) if not self.registration(name).needs]


def _load(registration: Registration) -> object:
    try:
        return registration.load()
    except BaseException as error:
        hooks.reraise_if_stopping(error)
        raise plugin.InvalidPlugin(
            f"plugin {registration.name} ({registration.origin}) cannot be loaded: {type(error).__name__}: {error}"
        ) from error
