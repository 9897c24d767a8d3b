"""A profile as the configuration file writes it."""

from typing import Annotated, Any

import msgspec

from moorage.schema.decoding import Section


class PluginEntry(Section, frozen=True):
    """A plugin by name. Its weight multiplies its score; 0 or none means 1."""

    name: str
    weight: Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)] = 0


class PluginSet(Section, frozen=True):
    """Plugins to add, and defaults to drop; the name `*` drops them all."""

    enabled: tuple[PluginEntry, ...] = ()
    disabled: tuple[PluginEntry, ...] = ()


class Plugins(Section, frozen=True):
    """A set for each extension point. `multiPoint` stands for every point that a plugin serves."""

    multi_point: PluginSet = PluginSet()
    queue_sort: PluginSet = PluginSet()
    pre_filter: PluginSet = PluginSet()
    filter: PluginSet = PluginSet()
    pre_score: PluginSet = PluginSet()
    score: PluginSet = PluginSet()
    estimate: PluginSet = PluginSet()
    select: PluginSet = PluginSet()
    assign: PluginSet = PluginSet()
    reserve: PluginSet = PluginSet()
    pre_bind: PluginSet = PluginSet()
    bind: PluginSet = PluginSet()
    post_bind: PluginSet = PluginSet()

    def by_point(self) -> dict[str, PluginSet]:
        return {field.encode_name: getattr(self, field.name) for field in msgspec.structs.fields(self)}


class PluginConfig(Section, frozen=True):
    """A plugin's arguments. They do not enable it."""

    name: str
    args: dict[str, Any] = {}


class ProfileConfig(Section, frozen=True):
    """The plugins for bindings with one scheduler name."""

    scheduler_name: str = ""
    plugins: Plugins = Plugins()
    plugin_config: tuple[PluginConfig, ...] = ()
