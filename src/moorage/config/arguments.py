"""A plugin's written arguments, checked against its `Args` class."""

from collections.abc import Mapping, Sequence
from typing import Any

from moorage.framework import hooks, plugin
from moorage.schema import decoding
from moorage.schema.faults import Fault


def decode(
    name: str, plugin_type: plugin.PluginType, written: Mapping[str, Any]
) -> tuple[plugin.Args | None, Sequence[Fault]]:
    """The arguments, and each fault with its path below `args`."""
    if plugin_type.args_type is None:
        return None, [Fault((), f"{name} takes no arguments")] if written else []
    try:
        decoded = decoding.decode(dict(written), plugin_type.args_type)
    except BaseException as error:
        hooks.reraise_if_stopping(error)
        # The class is the plugin author's: its annotations may not resolve, and its checks may raise anything.
        return None, [Fault((), f"{plugin_type.args_type.__name__} of {name} raised {type(error).__name__}: {error}")]
    return None if decoded.faults else decoded.value, decoded.faults
