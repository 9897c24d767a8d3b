"""Where a cluster's estimator listens, by Karmada's rules."""

from typing import NamedTuple

import msgspec

from moorage.api import wire
from moorage.estimator.client.settings import Settings
from moorage.kube.client import path


class Unreachable(Exception):
    """Why an estimator cannot be asked, in words for an operator."""


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class _Port(wire.Wire, frozen=True):
    port: int = 0
    target_port: int | str = ""


class _Spec(wire.Wire, frozen=True):
    type: str = ""
    external_name: str = ""
    ports: tuple[_Port, ...] = ()


class _Service(wire.Wire, frozen=True):
    spec: _Spec = _Spec()


def service_path(settings: Settings, cluster: str) -> str:
    return path("v1", "services", settings.service_namespace, f"{settings.service_prefix}-{cluster}")


def addresses_of(settings: Settings, cluster: str, service: bytes | None) -> list[Address]:
    """The addresses to try in turn, given the cluster's Service in the Karmada API server, if it has one."""
    name, namespace = f"{settings.service_prefix}-{cluster}", settings.service_namespace
    if service is None:
        return [Address(f"{name}.{namespace}.{suffix}", settings.port) for suffix in ("svc.cluster.local", "svc")]
    spec = msgspec.json.decode(service, type=_Service).spec
    if spec.type != "ExternalName":
        raise Unreachable(f"the Service {namespace}/{name} is of type {spec.type}; make it ExternalName or delete it")
    for port in spec.ports:
        if port.port == settings.port and isinstance(port.target_port, int):
            return [Address(spec.external_name, port.target_port)]
    raise Unreachable(f"the Service {namespace}/{name} needs a port {settings.port} whose targetPort is a number")
