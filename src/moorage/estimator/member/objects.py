"""The fields of a member cluster's objects that the estimator reads. The decoder skips all others."""

from datetime import datetime
from typing import Any

import msgspec

from moorage.api.taints import Taint
from moorage.api.wire import ABSENT, Wire

Resources = dict[str, str]


class OwnerReference(Wire, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Wire, frozen=True):
    uid: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    owner_references: tuple[OwnerReference, ...] = ()

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owner_references if owner.controller), None)


class AnyObject(Wire, frozen=True):
    metadata: Metadata


class NodeMetadata(Wire, frozen=True):
    creation_timestamp: datetime | None = None
    labels: dict[str, str] = {}


class NodeSpec(Wire, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Wire, frozen=True):
    allocatable: Resources = {}
    capacity: Resources = {}


class Node(Wire, frozen=True):
    metadata: NodeMetadata
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class Requirements(Wire, frozen=True):
    requests: Resources = {}


class Container(Wire, frozen=True):
    name: str = ""
    restart_policy: str = ""
    resources: Requirements = Requirements()


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    allocated_resources: Resources = {}
    resources: Requirements | None = None


class PodCondition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: datetime | None = None


class PodSpec(Wire, frozen=True):
    node_name: str = ""
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    overhead: Resources = {}
    resources: Requirements = Requirements()
    # These three are decoded only for a pod without a node.
    node_selector: msgspec.Raw = ABSENT
    affinity: msgspec.Raw = ABSENT
    tolerations: msgspec.Raw = ABSENT


class PodStatus(Wire, frozen=True):
    phase: str = ""
    conditions: tuple[PodCondition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resources: Requirements = Requirements()


class Pod(Wire, frozen=True):
    metadata: Metadata
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class TemplatedSpec(Wire, frozen=True):
    template: dict[str, Any] = {}


class Templated(Wire, frozen=True):
    """A Deployment or a ReplicaSet."""

    metadata: Metadata
    spec: TemplatedSpec = TemplatedSpec()


class Scope(Wire, frozen=True):
    scope_name: str = ""
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(Wire, frozen=True):
    match_expressions: tuple[Scope, ...] = ()


class QuotaSpec(Wire, frozen=True):
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class QuotaStatus(Wire, frozen=True):
    hard: Resources = {}
    used: Resources = {}


class ResourceQuota(Wire, frozen=True):
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()


class Limit(Wire, frozen=True):
    type: str = ""
    default_request: Resources = {}


class LimitRangeSpec(Wire, frozen=True):
    limits: tuple[Limit, ...] = ()


class LimitRange(Wire, frozen=True):
    spec: LimitRangeSpec = LimitRangeSpec()
