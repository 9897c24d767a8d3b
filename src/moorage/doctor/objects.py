"""The parts of a host cluster's objects that the doctor reads."""

from typing import Any

import msgspec

from moorage.api.selectors import LabelSelector
from moorage.api.wire import Metadata, Wire


class Named(Wire, frozen=True):
    name: str = ""


class Variable(Wire, frozen=True):
    name: str
    value: str = ""
    value_from: Any = None


class Mount(Wire, frozen=True):
    name: str
    mount_path: str
    sub_path: str = ""


class Container(Wire, frozen=True):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    volume_mounts: tuple[Mount, ...] = ()


class KeyToPath(Wire, frozen=True):
    key: str
    path: str


class SecretSource(Wire, frozen=True):
    secret_name: str = ""
    name: str = ""
    """In place of `secret_name`, within a projected volume."""
    items: tuple[KeyToPath, ...] = ()


class Projection(Wire, frozen=True):
    secret: SecretSource | None = None


class Projected(Wire, frozen=True):
    sources: tuple[Projection, ...] | None = None


class Volume(Wire, frozen=True):
    name: str
    secret: SecretSource | None = None
    projected: Projected = Projected()

    @property
    def secrets(self) -> list[SecretSource]:
        return list(filter(None, [self.secret, *(each.secret for each in self.projected.sources or ())]))


class PodSpec(Wire, frozen=True):
    containers: tuple[Container, ...] = ()
    volumes: tuple[Volume, ...] = ()
    image_pull_secrets: tuple[Named, ...] = ()
    node_selector: dict[str, str] = {}
    tolerations: list[Any] = []
    affinity: dict[str, Any] = {}
    priority_class_name: str = ""


class PodTemplate(Wire, frozen=True):
    metadata: Metadata
    spec: PodSpec


class DeploymentSpec(Wire, frozen=True):
    template: PodTemplate
    replicas: int = 1


class Deployment(Wire, frozen=True):
    metadata: Metadata
    spec: DeploymentSpec


class BudgetSpec(Wire, frozen=True):
    selector: LabelSelector | None = None


class PodDisruptionBudget(Wire, frozen=True):
    metadata: Metadata
    spec: BudgetSpec = BudgetSpec()


class Peer(Wire, frozen=True):
    pod_selector: LabelSelector | None = None


class IngressRule(Wire, frozen=True):
    peers: tuple[Peer, ...] = msgspec.field(default=(), name="from")


class PolicySpec(Wire, frozen=True):
    pod_selector: LabelSelector = LabelSelector()
    ingress: tuple[IngressRule, ...] = ()
    egress: tuple[Any, ...] = ()


class NetworkPolicy(Wire, frozen=True):
    metadata: Metadata
    spec: PolicySpec = PolicySpec()


class QuotaSpec(Wire, frozen=True):
    hard: dict[str, Any] = {}


class ResourceQuota(Wire, frozen=True):
    metadata: Metadata
    spec: QuotaSpec = QuotaSpec()


class Service(Wire, frozen=True):
    metadata: Metadata


class Secret(Wire, frozen=True):
    data: dict[str, msgspec.Raw] = {}
    """The values are never decoded."""


API_VERSIONS: dict[type[Wire], str] = {
    Deployment: "apps/v1",
    PodDisruptionBudget: "policy/v1",
    NetworkPolicy: "networking.k8s.io/v1",
    ResourceQuota: "v1",
    Service: "v1",
}
