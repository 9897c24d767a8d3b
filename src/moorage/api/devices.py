"""Dynamic resource allocation: the claims that a workload's pods name, and the devices that a claim asks for."""

import collections
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from moorage.api import wire
from moorage.api.resources import DEVICE_CLASS


class PodClaim(wire.Wire, frozen=True, omit_defaults=True):
    name: str
    is_shared: bool = False
    """A ResourceClaim for all the pods, and not a template for each."""
    where: str = ""
    """The keys and names on the way to its pod template, in lower case. One of them names its component."""


class Devices(wire.Wire, frozen=True, omit_defaults=True):
    counts: dict[str, int] = {}
    """By the resource name of each class."""
    doubt: str = ""
    """Why it may take other devices, or more."""


class _Request(wire.Wire, frozen=True):
    """Before v1beta2, a request has the fields of `exactly` itself."""

    device_class_name: str = ""
    allocation_mode: str = ""
    count: Annotated[int, msgspec.Meta(ge=0, le=2**20)] = 1
    admin_access: bool = False
    exactly: "_Request | None" = None
    first_available: "tuple[_Request, ...]" = ()


class _Requests(wire.Wire, frozen=True):
    requests: tuple[_Request, ...] = ()


class _Spec(wire.Wire, frozen=True):
    """Of a claim, a template or a class."""

    spec: "_Spec | None" = None
    devices: _Requests = _Requests()
    extended_resource_name: str = ""


_decode = wire.decoder(_Spec)


def asked_for(spec: bytes) -> Devices:
    """Of a ResourceClaim or a ResourceClaimTemplate. Raises ValueError."""
    given, counts, doubt = _decode(spec), collections.Counter[str](), ""
    for request in (given.spec or given).devices.requests:
        first, *others = request.first_available or [request.exactly or request]
        if others:
            doubt = "it has alternatives, of which only the first is counted"
        if first.allocation_mode == "All":
            doubt = "it asks for all devices of a node, which are counted as one"
        if not first.admin_access:
            counts[DEVICE_CLASS + first.device_class_name] += max(1, first.count)
    return Devices(dict(counts), doubt)


def served_as(spec: bytes) -> str:
    return _decode(spec).extended_resource_name


def claims_in(spec: Any) -> Iterator[PodClaim]:
    """Custom kinds have their pod templates anywhere."""
    waiting: list[tuple[Any, str]] = [(spec, "")]
    while waiting:
        value, where = waiting.pop()
        if isinstance(value, list):
            waiting += ((each, f"{where} {at}") for at, each in enumerate(value))
        elif isinstance(value, dict) and "containers" not in value:
            names = " ".join(str(value[key]) for key in ("name", "groupName") if key in value)
            waiting += ((each, f"{where} {names} {key}") for key, each in value.items())
        elif isinstance(value, dict) and isinstance(claims := value.get("resourceClaims"), list):
            for each in (each for each in claims if isinstance(each, dict)):
                shared = each.get("resourceClaimName")
                name = shared or each.get("resourceClaimTemplateName") or ""
                yield PodClaim(str(name), bool(shared), " ".join(where.lower().split()))
