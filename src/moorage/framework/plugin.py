"""What a plugin is, and the check that a class is one."""

import dataclasses
import inspect
import sys
import typing
from collections.abc import Mapping
from typing import Any, ClassVar

import msgspec

from moorage.framework.points import HOOKS, POINTS
from moorage.schema import spelling

# What kube-scheduler and Karmada call these hooks.
_GO_NAMES = {"normalizescore": "normalize", "less": "queue_sort"}


class Args(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """Base of a plugin's typed arguments. `max_share: int` is `maxShare` in the configuration file."""


class Plugin:
    """Base of every plugin. Give it a method for each hook that it serves.

    `__init__` may take `args`, annotated with a subclass of `Args`, and `handle`. One instance serves a whole profile.
    """

    name: ClassVar[str]
    """What `--plugins` and the configuration call it; the class's name unless set."""
    timeout: float | None = 10.0
    """Seconds that an async hook may take."""
    last_resort: ClassVar[bool] = False
    """Never skips, so at select, postFilter and bind it goes behind the plugins that may."""
    scores_locality: ClassVar[bool] = False
    """Its score favours the present targets, so it is left out where the question is which clusters are better."""
    minds_capacity: ClassVar[bool] = False
    """Its filter keeps every strategy within capacity, so that a Duplicated workload can be made to wait."""
    treats_alike: ClassVar[bool] = False
    """It reads nothing of a binding but its kind, sizes, placement and targets, so alike ones need be tried once."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = cls.__name__


class InvalidPlugin(ValueError):
    pass


@dataclasses.dataclass(frozen=True)
class PluginType:
    """A class that has passed the check."""

    cls: type[Plugin]
    hooks: Mapping[str, str]
    """The method that serves each of its extension points."""
    args_type: type[Args] | None
    wants_handle: bool


def inspect_plugin(name: str, cls: object) -> PluginType:
    """Raises `InvalidPlugin`, naming the plugin and every hook at fault."""
    if not (isinstance(cls, type) and issubclass(cls, Plugin)):
        raise InvalidPlugin(f"plugin {name}: {cls!r} is not a subclass of moorage.Plugin")
    faults = _misspelt_hooks(cls)
    hooks: dict[str, str] = {}
    for method, (point, parameters) in HOOKS.items():
        if getattr(cls, method, None) is None:
            continue
        faults += _signature_faults(cls, method, parameters)
        if point in hooks:
            faults.append(f"has both {hooks[point]} and {method}; keep one")
        elif point:
            hooks[point] = method
    faults += [
        f"has {point.companion[0]} but no {point.name} hook"
        for point in POINTS.values()
        if point.companion and getattr(cls, point.companion[0], None) and point.name not in hooks
    ]
    if not hooks and not faults:
        faults.append(f"has no hook; the hooks are {', '.join(HOOKS)}")
    if isinstance(cls.timeout, bool | str) or (isinstance(cls.timeout, int | float) and not cls.timeout > 0):
        faults.append(f"timeout must be a number of seconds above 0, or None, not {cls.timeout!r}")
    args_type, wants_handle = _inspect_constructor(cls, faults)
    if faults:
        raise InvalidPlugin("\n".join(f"plugin {name}: {fault}" for fault in faults))
    return PluginType(cls, hooks, args_type, wants_handle)


def _misspelt_hooks(cls: type[Plugin]) -> list[str]:
    """Public methods whose names are one slip away from a hook that the class lacks: they would never run."""
    missing = {hook: hook for hook in HOOKS if not hasattr(cls, hook)}
    missing |= {name: hook for name, hook in _GO_NAMES.items() if not hasattr(cls, hook)}
    faults = []
    for method, _ in inspect.getmembers(cls, inspect.isfunction):
        if method in HOOKS or method.startswith("_"):
            continue
        if near := spelling.nearest(method, missing, 0.9):
            faults.append(f"{method} is no hook; name it {missing[near]}, or _{method} if it is a helper")
    return faults


def _signature_faults(cls: type[Plugin], method: str, parameters: tuple[str, ...]) -> list[str]:
    function = getattr(cls, method)
    wanted = f"({', '.join(('self', *parameters))})"
    if not callable(function):
        return [f"{method} must be a method that takes {wanted}"]
    if method in ("queue_sort", "queue_of", "list_queues", "recheck") and inspect.iscoroutinefunction(function):
        return [f"{method} cannot be async: it runs for every binding that is queued"]
    if inspect.isasyncgenfunction(function):
        return [f"{method} cannot be an async generator; return a list"]
    unbound = not isinstance(inspect.getattr_static(cls, method), staticmethod | classmethod)
    signature = _signature(function)
    try:
        bound = signature.bind(*(("self",) if unbound else ()), *parameters)
    except TypeError:
        return [f"{method} must take {wanted}, not ({', '.join(signature.parameters)})"]
    if any(given in parameters and given != passed for given, passed in bound.arguments.items()):
        return [f"{method} must take {wanted} in that order, not ({', '.join(signature.parameters)})"]
    return []


def _signature(function: Any) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        import annotationlib

        # Annotations may name types that are imported for the type checker alone.
        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(function)


def _inspect_constructor(cls: type[Plugin], faults: list[str]) -> tuple[type[Args] | None, bool]:
    parameters = _signature(cls).parameters
    faults += [
        f"__init__ can take only args and handle, not {name}"
        for name, parameter in parameters.items()
        if name not in ("args", "handle") and parameter.default is parameter.empty
    ]
    if "args" not in parameters:
        return None, "handle" in parameters
    annotation: Any = parameters["args"].annotation
    if isinstance(annotation, str):
        # Only this annotation is resolved: the others may name types imported for the type checker alone.
        holder = type("Holder", (), {"__annotations__": {"args": annotation}})
        try:
            annotation = typing.get_type_hints(holder, getattr(cls.__init__, "__globals__", {}), dict(vars(cls)))[
                "args"
            ]
        except (NameError, AttributeError):
            annotation = None
    if not (isinstance(annotation, type) and issubclass(annotation, Args)):
        faults.append("__init__ must annotate args with a subclass of moorage.Args")
        return None, False
    return annotation, "handle" in parameters
