"""A plugin's written arguments, checked against its `Args` class."""

from collections.abc import Mapping
from typing import Any

import msgspec

from moorage.api import quantity
from moorage.framework import plugin


def decode(
    name: str, plugin_type: plugin.PluginType, written: Mapping[str, Any]
) -> tuple[plugin.Args | None, list[tuple[str, str]]]:
    """The arguments, and each fault as its path below `args` and a text."""
    if plugin_type.args_type is None:
        return None, [("", f"{name} takes no arguments")] if written else []
    try:
        return msgspec.convert(written, plugin_type.args_type, dec_hook=quantity.decode_hook), []
    except msgspec.ValidationError as error:
        text, _, path = str(error).partition(" - at `$")
        return None, [(path.removesuffix("`"), text)]
