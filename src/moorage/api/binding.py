"""ResourceBindings and ClusterResourceBindings as one type, reduced to what scheduling reads."""

import datetime
import sys
import urllib.parse
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import msgspec

from moorage.api import frozen, members, natures, resources, wire
from moorage.api import metadata as metadata_api
from moorage.api.kinds import Resource as Resource
from moorage.api.members import MemberStatus
from moorage.api.placement import Placement

API_VERSION = "work.karmada.io/v1alpha2"
DEFAULT_SCHEDULER = "default-scheduler"
OUR_PRODUCER = "moorage-scheduler"
HISTORY = "moorage/history"
NAMESPACED_PATH = f"/apis/{API_VERSION}/resourcebindings"
CLUSTER_PATH = f"/apis/{API_VERSION}/clusterresourcebindings"

_CLAIM_LABELS = (
    "propagationpolicy.karmada.io/permanent-id",
    "clusterpropagationpolicy.karmada.io/permanent-id",
    "binding.karmada.io/managed-by",
)


class Key(NamedTuple):
    """Names a binding. Only a ClusterResourceBinding has an empty namespace."""

    namespace: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "Key":
        """What `str` gives."""
        namespace, slash, name = text.partition("/")
        return cls(namespace, name) if slash else cls("", text)

    @property
    def kind(self) -> str:
        return "ResourceBinding" if self.namespace else "ClusterResourceBinding"

    @property
    def path(self) -> str:
        name = urllib.parse.quote(self.name, safe="")
        if self.namespace:
            return f"/apis/{API_VERSION}/namespaces/{self.namespace}/resourcebindings/{name}"
        return f"{CLUSTER_PATH}/{name}"

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Condition(wire.Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str = ""


class Failover(msgspec.Struct, frozen=True, gc=False):
    """What the policy says of failover, of the application or of its cluster."""

    purges_directly: bool = False
    preserves_state: bool = False
    unhealthy_seconds: int | None = None
    """How long a copy may be unhealthy before application failover evicts it. None if that is off."""


class KeptCopy(msgspec.Struct, frozen=True, gc=False):
    """A graceful eviction task with `suppressDeletion`: the old copy runs on until its producer lets it go."""

    cluster: str
    replicas: int
    producer: str


class Verbatim(msgspec.Struct, frozen=True, gc=False):
    """The stored JSON of what a write replaces whole, so that fields we do not know survive it."""

    placement: bytes = b"null"
    targets: bytes = b"null"
    conditions: bytes = b"null"
    eviction_tasks: bytes = b"null"
    history: bytes = b""
    """The annotation. It is kept out of `annotations`, since no decision may depend on it."""


class Stated(msgspec.Struct, frozen=True, gc=False):
    """A binding's size as Karmada has written it."""

    requirements: resources.ReplicaRequirements | None
    components: tuple[resources.Component, ...]


class Binding(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """A workload or other object to place."""

    key: Key
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    deleting: bool = False
    created: str = ""

    resource: Resource = Resource()
    workload_version: int = 0
    """The workload's resourceVersion when the binding was last made from it; 0 if that is not known."""
    replicas: int = 0
    requirements: resources.ReplicaRequirements | None = None
    components: tuple[resources.Component, ...] = ()
    group: tuple[resources.Component, ...] = ()
    """The pods of one replica, if it has several, as in a LeaderWorkerSet. `requirements` is then their sum."""
    stated: Stated | None = None
    """Set where the three fields above have been corrected from the workload."""
    placement: Placement | None = None
    targets: Mapping[str, int] = {}
    """Replicas by cluster, as `spec.clusters` has them."""
    evicting: tuple[str, ...] = ()
    """Clusters with a graceful eviction task."""
    kept_copies: tuple[KeptCopy, ...] = ()
    failed_in: tuple[str, ...] = ()
    """Those of `evicting` that application failover has evicted it from."""
    evicted_replicas: int = 0
    """What the tasks stand for, apart from the scheduler's own. A task without a count stands for one."""
    failover: Failover = Failover()
    propagates_dependencies: bool = False
    preserves_resources: bool = False
    """`preserveResourcesOnDeletion`: a copy runs on in a cluster that is no longer a target."""
    scheduler_name: str = DEFAULT_SCHEDULER
    suspended: bool = False
    dispatch_suspended: bool = False
    dispatch_suspended_on: tuple[str, ...] = ()
    """Empty if it is suspended everywhere, or nowhere."""
    priority: int = 0
    affinity_group: str = ""
    anti_affinity_group: str = ""
    reschedule_triggered_at: datetime.datetime | None = None

    last_scheduled_time: datetime.datetime | None = None
    observed_generation: int = 0
    observed_term: str = ""
    scheduled: Condition | None = None
    members: tuple[MemberStatus, ...] = ()

    faults: tuple[str, ...] = ()
    """Fields that could not be read."""
    verbatim: Verbatim = Verbatim()

    def __post_init__(self) -> None:
        frozen.freeze_mappings(self, "labels", "annotations", "targets")

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def namespace(self) -> str:
        return self.key.namespace

    @property
    def is_claimed(self) -> bool:
        """Whether a policy or a controller asks for it to be scheduled. Dependencies' bindings are not claimed."""
        return any(map(self.labels.get, _CLAIM_LABELS))

    @property
    def policy_id(self) -> str:
        """The permanent ID of the policy that claims it, if one does."""
        return self.labels.get(_CLAIM_LABELS[0]) or self.labels.get(_CLAIM_LABELS[1], "")

    @property
    def is_workload(self) -> bool:
        return self.replicas > 0 or self.requirements is not None or bool(self.components)

    @property
    def is_counted(self) -> bool:
        """Whether its targets carry replica counts."""
        return (self.replicas > 0 or self.requirements is not None) and len(self.components) <= 1

    def pods(self, replicas: int | None) -> tuple[resources.Component, ...]:
        """What a target with this many replicas runs. None stands for no target."""
        if replicas is None:
            return ()
        if not self.is_counted:
            return self.components
        if self.group:
            return tuple(msgspec.structs.replace(each, replicas=each.replicas * replicas) for each in self.group)
        requirements = self.requirements or (self.components[0].requirements if self.components else None)
        return (resources.Component("", replicas, requirements),)

    def as_stated(self) -> "Binding":
        if (stated := self.stated) is None:
            return self
        return msgspec.structs.replace(
            self, requirements=stated.requirements, components=stated.components, group=(), stated=None
        )

    @property
    def is_job(self) -> bool:
        """Whether it runs to an end."""
        return natures.of(self.resource) is natures.Nature.JOB

    def is_suspended_on(self, cluster: str) -> bool:
        """Whether changes are kept from reaching a cluster."""
        return self.dispatch_suspended and (not self.dispatch_suspended_on or cluster in self.dispatch_suspended_on)

    @property
    def is_fresh(self) -> bool:
        """Whether a reschedule was asked for since the last decision."""
        asked, last = self.reschedule_triggered_at, self.last_scheduled_time
        return asked is not None and last is not None and asked > last

    @property
    def is_scheduled(self) -> bool:
        return self.scheduled is not None and self.scheduled.status == "True"


def decode(data: bytes | msgspec.Raw) -> Binding:
    return wire.named_object(data, decode_strictly)


_Time = Annotated[datetime.datetime, msgspec.Meta(tz=True)]


class _Target(wire.Wire, frozen=True):
    name: str
    replicas: wire.Int32 = 0


class _EvictionTask(wire.Wire, frozen=True):
    from_cluster: str = ""
    replicas: wire.Int32 = 0
    producer: str = ""
    reason: str = ""
    suppress_deletion: bool = False


class _Conditions(wire.Wire, frozen=True):
    toleration_seconds: wire.Int32 = 300


class _Behaviour(wire.Wire, frozen=True):
    purge_mode: str = ""
    state_preservation: dict[str, Any] | None = None
    decision_conditions: _Conditions = _Conditions()


class _Failover(wire.Wire, frozen=True):
    application: _Behaviour | None = None
    cluster: _Behaviour | None = None


class _OnClusters(wire.Wire, frozen=True):
    cluster_names: tuple[str, ...] = ()


class _Suspension(wire.Wire, frozen=True):
    scheduling: bool = False
    dispatching: bool = False
    dispatching_on_clusters: _OnClusters = _OnClusters()


class _Priority(wire.Wire, frozen=True):
    priority: wire.Int32 = 0


class _Groups(wire.Wire, frozen=True):
    affinity_group: str = ""
    anti_affinity_group: str = ""


class _Reference(Resource, frozen=True):
    resource_version: Any = ""


class _Spec(wire.Wire, frozen=True):
    resource: _Reference = _Reference()
    replicas: wire.Int32 = 0
    replica_requirements: msgspec.Raw = wire.ABSENT
    components: tuple[resources.Component, ...] = ()
    placement: msgspec.Raw = wire.ABSENT
    clusters: msgspec.Raw = wire.ABSENT
    graceful_eviction_tasks: msgspec.Raw = wire.ABSENT
    failover: msgspec.Raw = wire.ABSENT
    propagate_deps: bool = False
    preserve_resources_on_deletion: bool = False
    scheduler_name: str = ""
    suspension: _Suspension = _Suspension()
    schedule_priority: _Priority = _Priority()
    workload_affinity_groups: _Groups = _Groups()
    reschedule_triggered_at: _Time | None = None


class _Status(wire.Wire, frozen=True):
    last_scheduled_time: _Time | None = None
    scheduler_observed_generation: wire.Int64 = 0
    scheduler_observing_affinity_name: str = ""
    conditions: msgspec.Raw = wire.ABSENT
    aggregated_status: tuple[members.Reported, ...] = ()


class _Binding(wire.Wire, frozen=True):
    metadata: wire.Metadata = wire.Metadata()
    spec: _Spec = _Spec()
    status: _Status = _Status()


def _replicas_by_cluster(entries: tuple[_Target, ...] | None, data: bytes) -> tuple[dict[str, int], bytes]:
    targets: dict[str, int] = {}
    for entry in entries or ():
        targets[sys.intern(entry.name)] = targets.get(entry.name, 0) + max(0, entry.replicas)
    return frozen.FrozenDict(targets), data


def _scheduled_condition(conditions: tuple[Condition, ...] | None, data: bytes) -> tuple[Condition | None, bytes]:
    return next((each for each in conditions or () if each.type == "Scheduled"), None), data


def _failover(stored: _Failover | None, _: bytes) -> Failover:
    application = stored and stored.application
    both = [each for each in (application, stored and stored.cluster) if each]
    return Failover(
        purges_directly=any(each.purge_mode in ("Directly", "Immediately") for each in both),
        preserves_state=any(each.state_preservation for each in both),
        unhealthy_seconds=application.decision_conditions.toleration_seconds if application else None,
    )


_decode_failover = wire.part_decoder(_Failover | None, "spec.failover", _failover)
_decode_object = wire.decoder(_Binding)
_decode_placement = wire.part_decoder(Placement | None, "spec.placement", lambda parsed, data: (parsed, data))
_decode_targets = wire.part_decoder(tuple[_Target, ...] | None, "spec.clusters", _replicas_by_cluster)
_decode_conditions = wire.part_decoder(tuple[Condition, ...] | None, "status.conditions", _scheduled_condition)
_decode_tasks = wire.part_decoder(
    tuple[_EvictionTask, ...] | None, "spec.gracefulEvictionTasks", lambda tasks, data: (tasks or (), data)
)
_decode_requirements = wire.part_decoder(
    resources.ReplicaRequirements | None, "spec.replicaRequirements", lambda parsed, _: parsed
)


def decode_strictly(data: bytes | msgspec.Raw) -> Binding:
    stored = _decode_object(data)
    metadata, spec, status, resource = stored.metadata, stored.spec, stored.status, stored.spec.resource
    placement, placement_json = _decode_placement(spec.placement)
    targets, targets_json = _decode_targets(spec.clusters)
    scheduled, conditions_json = _decode_conditions(status.conditions)
    tasks, tasks_json = _decode_tasks(spec.graceful_eviction_tasks)
    api_version, kind, namespace = map(sys.intern, (resource.api_version, resource.kind, resource.namespace))
    history = metadata.annotations.pop(HISTORY, "").encode()
    return Binding(
        key=Key(sys.intern(metadata.namespace), metadata.name),
        uid=metadata.uid,
        resource_version=metadata.resource_version,
        generation=metadata.generation,
        labels=wire.compact(metadata.labels),
        annotations=wire.compact(metadata.annotations),
        deleting=metadata.deletion_timestamp is not None,
        created=str(metadata.creation_timestamp or ""),
        resource=Resource(api_version, kind, namespace, resource.name, resource.uid),
        workload_version=metadata_api.version(resource.resource_version),
        replicas=spec.replicas,
        requirements=_decode_requirements(spec.replica_requirements),
        components=spec.components,
        placement=placement,
        targets=targets,
        evicting=tuple(task.from_cluster for task in tasks),
        kept_copies=tuple(
            KeptCopy(task.from_cluster, task.replicas, task.producer) for task in tasks if task.suppress_deletion
        ),
        failed_in=tuple(task.from_cluster for task in tasks if task.reason == "ApplicationFailure"),
        evicted_replicas=sum(max(1, task.replicas) for task in tasks if task.producer != OUR_PRODUCER),
        failover=_decode_failover(spec.failover),
        propagates_dependencies=spec.propagate_deps,
        preserves_resources=spec.preserve_resources_on_deletion,
        scheduler_name=sys.intern(spec.scheduler_name or DEFAULT_SCHEDULER),
        suspended=spec.suspension.scheduling,
        dispatch_suspended=spec.suspension.dispatching or bool(spec.suspension.dispatching_on_clusters.cluster_names),
        dispatch_suspended_on=(
            () if spec.suspension.dispatching else spec.suspension.dispatching_on_clusters.cluster_names
        ),
        priority=spec.schedule_priority.priority,
        affinity_group=spec.workload_affinity_groups.affinity_group,
        anti_affinity_group=spec.workload_affinity_groups.anti_affinity_group,
        reschedule_triggered_at=spec.reschedule_triggered_at,
        last_scheduled_time=status.last_scheduled_time,
        observed_generation=status.scheduler_observed_generation,
        observed_term=status.scheduler_observing_affinity_name,
        scheduled=scheduled,
        members=tuple(members.status(each, kind) for each in status.aggregated_status),
        verbatim=Verbatim(placement_json, targets_json, conditions_json, tasks_json, history),
    )
