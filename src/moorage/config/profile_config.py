"""A profile as the configuration file writes it."""

from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from moorage.framework.points import POINTS
from moorage.schema.decoding import Section


class PluginEntry(Section, frozen=True):
    """A plugin by name. Its weight multiplies its score; 0 or none means 1."""

    name: str
    weight: Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)] = 0


class PluginSet(Section, frozen=True):
    """Plugins to add, and defaults to drop; the name `*` drops them all."""

    enabled: tuple[PluginEntry, ...] = ()
    disabled: tuple[PluginEntry, ...] = ()


def _by_point(plugins: Section) -> dict[str, PluginSet]:
    return {field.encode_name: getattr(plugins, field.name) for field in msgspec.structs.fields(plugins)}


if TYPE_CHECKING:
    Plugins = Any
else:
    Plugins = msgspec.defstruct(
        "Plugins",
        [(key, PluginSet, PluginSet()) for key in ("multi_point", *(point.method for point in POINTS.values()))],
        bases=(Section,),
        frozen=True,
        module=__name__,
        namespace={
            "__doc__": "A set for each extension point. `multiPoint` stands for every point that a plugin serves.",
            "by_point": _by_point,
        },
    )


class PluginConfig(Section, frozen=True):
    """A plugin's arguments. They do not enable it."""

    name: str
    args: dict[str, Any] = {}


class ProfileConfig(Section, frozen=True):
    """The plugins for bindings with one scheduler name."""

    scheduler_name: str = ""
    plugins: Plugins = Plugins()
    plugin_config: tuple[PluginConfig, ...] = ()
