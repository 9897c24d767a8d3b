"""Which devices belong to a DeviceClass, by its CEL selectors."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from moorage.api.wire import Wire

_QUOTED = re.compile(r"""["']([^"']*)["']""")


class _Cel(Wire, frozen=True):
    expression: str = ""


class _Selector(Wire, frozen=True):
    cel: _Cel = _Cel()


class _Spec(Wire, frozen=True):
    selectors: tuple[_Selector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(Wire, frozen=True):
    spec: _Spec = _Spec()

    def has(self, driver: str, attributes: Mapping[str, Mapping[str, Any]]) -> bool | None:
        """None if a selector needs more than plain CEL and the device's attributes."""
        by_domain: dict[str, dict[str, Any]] = {}
        for name, typed in attributes.items():
            domain, _, own = name.rpartition("/")
            by_domain.setdefault(domain or driver, {})[own] = next(iter(typed.values()), None)
        for text in (each.cel.expression for each in self.spec.selectors):
            # Kubernetes gives an empty map for a domain that a device lacks.
            device = {"driver": driver, "attributes": {name: {} for name in _QUOTED.findall(text)} | by_domain}
            result = program.eval(data={"device": device}) if (program := _compiled(text)) else None
            if result is None or result.type().name() != "BOOL":
                return None
            if not result.value():
                return False
        return True


@functools.lru_cache(maxsize=256)
def _compiled(text: str) -> Any:
    # Imported here, since most members have no device class.
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

    extensions = [ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()]
    try:
        return cel.NewEnv(variables={"device": cel.Type.DYN}, extensions=extensions).compile(text)
    except RuntimeError:
        return None
