"""What a decision needs to know of a workload and cannot see in its binding. The object itself is not kept."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from moorage.api import devices, losses, metadata, move, natures, time_limits, wire
from moorage.api.counting import count, counter
from moorage.api.counting.count import Count
from moorage.api.devices import Devices, PodClaim
from moorage.api.kinds import Typed
from moorage.api.metadata import Kind, Metadata, Reference
from moorage.api.natures import Nature
from moorage.api.schedules import Schedule
from moorage.api.selectors import LabelSelector
from moorage.schema.trees import mapping_at, mappings

BUDGET = Kind("policy/v1", "PodDisruptionBudget")
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass")
POLICY = Kind("policy.karmada.io/v1alpha1", "PropagationPolicy")
CLUSTER_POLICY = Kind("policy.karmada.io/v1alpha1", "ClusterPropagationPolicy")
FOR_PREEMPTION = (BUDGET, PRIORITY_CLASS, POLICY, CLUSTER_POLICY)
CLAIM_TEMPLATE = Kind("resource.k8s.io/v1", "ResourceClaimTemplate")
DEVICE_CLAIM = Kind("resource.k8s.io/v1", "ResourceClaim")
DEVICE_CLASS = Kind("resource.k8s.io/v1", "DeviceClass")
FOR_DEVICES = (CLAIM_TEMPLATE, DEVICE_CLAIM, DEVICE_CLASS)

RETAIN_REPLICAS = "resourcetemplate.karmada.io/retain-replicas"

# The last two are Volcano's.
_CLAIM_KEYS = frozenset({"persistentVolumeClaim", "volumeClaimTemplates", "volumeClaimName", "volumeClaim"})
_OPERATORS_STORAGE_KEYS = _CLAIM_KEYS | {"volumeClaimTemplate", "storage", "storageClassName", "persistence"}


class Budget(wire.Wire, frozen=True, omit_defaults=True):
    """The spec of a PodDisruptionBudget."""

    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None


class Facts(wire.Wire, frozen=True, omit_defaults=True, kw_only=True):
    has_volumes: bool = False
    has_fixed_count: bool = False
    """Each member keeps its own count of replicas, as for an autoscaler there."""
    is_suspended: bool = False
    is_complete: bool = False
    """Of a Job. Karmada never takes that back, whatever becomes of the members' reports."""
    may_lose: str = ""
    """The annotation."""
    pod_labels: str = ""
    """As `app=web,tier=front`, with `;` between pod templates. A map for each would take several times the memory."""
    priority_class: str = ""
    """The one that its pods name, or that a policy does."""
    priority: int = 0
    never_preempts: bool = False
    """Both are of a PriorityClass."""
    budget: Budget | None = None
    claims: tuple[PodClaim, ...] = ()
    devices: Devices | None = None
    """Of a ResourceClaim or its template."""
    served_as: str = ""
    """A DeviceClass's `extendedResourceName`."""
    deadline_seconds: int = 0
    time_limit: str = ""
    """The annotation."""
    stays: bool = False
    """It has the annotation `moorage/stay`."""
    schedule: Schedule | None = None
    """Of a CronJob."""
    count: Count | None = None
    """Set where Karmada's own count is missing or wrong."""

    def pods(self) -> Iterator[dict[str, str]]:
        """The labels of each pod template."""
        for template in self.pod_labels.split(";"):
            yield dict(pair.partition("=")[::2] for pair in template.split(",") if pair)


class Observed(msgspec.Struct, frozen=True, gc=False):
    facts: Facts = Facts()
    metadata: Metadata = Metadata()
    """Empty unless plugins may read it."""
    uid: str = ""
    version: int = 0


def are_read(kind: Typed) -> bool:
    """Whether the objects of this kind, when they are propagated, have any facts. Those of a Secret have none."""
    return natures.of(kind) is not Nature.PLAIN or Reference.of(kind) in _RUNTIMES


def need_the_spec(kind: Typed) -> bool:
    nature = natures.of(kind)
    return (
        nature.runs_pods or nature is Nature.UNKNOWN or Reference.of(kind) in _OF_PREEMPTION | _OF_DEVICES | _RUNTIMES
    )


def decode(kind: Typed, data: bytes, *, with_metadata: bool = False) -> Observed:
    """Raises ValueError."""
    stored = _decode_object(data)
    given, kept = stored.metadata, _NO_METADATA
    if with_metadata:
        kept = Metadata(wire.compact(given.labels), wire.compact(given.annotations))
    return Observed(_facts(kind, stored), kept, given.uid, metadata.version(given.resource_version))


class _Object(wire.Wire, frozen=True):
    metadata: wire.Metadata = wire.Metadata()
    spec: msgspec.Raw = wire.ABSENT
    status: msgspec.Raw = wire.ABSENT
    value: Any = 0
    preemption_policy: Any = ""


class _InitContainer(wire.Wire, frozen=True):
    restart_policy: Any = None


class _PodSpec(wire.Wire, frozen=True):
    priority_class_name: str = ""
    init_containers: tuple[_InitContainer, ...] | None = None
    resources: Any = None

    @property
    def is_understated(self) -> bool:
        """By Karmada."""
        return bool(self.resources) or any(each.restart_policy for each in self.init_containers or ())


class _PodMetadata(wire.Wire, frozen=True):
    labels: dict[str, Any] | None = None


class _Template(wire.Wire, frozen=True):
    metadata: _PodMetadata = _PodMetadata()
    spec: _PodSpec = _PodSpec()


class _Spec(wire.Wire, frozen=True):
    """Of Kubernetes' own services, and of a policy."""

    replicas: Any = None
    template: _Template = _Template()
    schedule_priority: _PodSpec = _PodSpec()


class _Status(wire.Wire, frozen=True):
    conditions: tuple[dict[str, Any], ...] = ()


_NO_METADATA = Metadata()
_OF_PREEMPTION, _OF_DEVICES = (frozenset(map(Reference.of, each)) for each in (FOR_PREEMPTION, FOR_DEVICES))
_RUNTIMES = frozenset(map(Reference.of, (count.RUNTIME, count.CLUSTER_RUNTIME)))
_decode_object, _decode_spec = wire.decoder(_Object), wire.decoder(_Spec)
_decode_status, _decode_budget, _decode_schedule = wire.decoder(_Status), wire.decoder(Budget), wire.decoder(Schedule)


def _facts(kind: Typed, stored: _Object) -> Facts:
    of, spec = Reference.of(kind), b"{}" if stored.spec == wire.ABSENT else bytes(stored.spec)
    if of == Reference.of(BUDGET):
        return Facts(budget=_decode_budget(spec))
    if of == Reference.of(PRIORITY_CLASS):
        return Facts(priority=msgspec.convert(stored.value, int), never_preempts=stored.preemption_policy == "Never")
    if of in _OF_PREEMPTION:
        return _shared(priority_class=_decode_spec(spec).schedule_priority.priority_class_name)
    if of == Reference.of(DEVICE_CLASS):
        return Facts(served_as=devices.served_as(spec))
    if of in _OF_DEVICES:
        return Facts(devices=devices.asked_for(spec))
    may_lose = stored.metadata.annotations.get(losses.MAY_LOSE, "")
    if not need_the_spec(kind):
        return _shared(may_lose=may_lose)
    is_retained = of[:2] == ("apps", "Deployment") and stored.metadata.labels.get(RETAIN_REPLICAS) == "true"
    time_limit = stored.metadata.annotations.get(time_limits.ANNOTATION, "")
    stays = move.asks_to_stay(stored.metadata.annotations)
    has_claims = b"olumeClaim" in spec or b"resourceClaims" in spec
    given = _decode_spec(spec) if of.group == "apps" and of.kind != "DaemonSet" and not has_claims else None
    if given and given.replicas != 0 and not given.template.spec.is_understated:
        # Most workloads end here, ten times faster than by a walk through the spec.
        labels, name = _labels([given.template.metadata.labels or {}]), given.template.spec.priority_class_name
        found = _shared(
            may_lose=may_lose, has_fixed_count=is_retained, pod_labels=labels, priority_class=name, stays=stays
        )
        return msgspec.structs.replace(found, time_limit=time_limit) if time_limit else found
    found = _by_walking(kind, stored, spec)
    return msgspec.structs.replace(
        found, may_lose=may_lose, has_fixed_count=is_retained, time_limit=time_limit, stays=stays
    )


def _by_walking(kind: Typed, stored: _Object, spec: bytes) -> Facts:
    """Custom kinds have their pod templates anywhere."""
    whole = {"metadata": {"labels": stored.metadata.labels}, "spec": msgspec.json.decode(spec)}
    parts, is_job = [each for _, each in mappings(whole)], Reference.of(kind)[:2] == ("batch", "Job")
    keys = _OPERATORS_STORAGE_KEYS if natures.of(kind) is Nature.UNKNOWN else _CLAIM_KEYS
    pods = [each for each in parts if "containers" in mapping_at(each, "spec")]
    added = dict.fromkeys(("job-name", "batch.kubernetes.io/job-name") if is_job else (), stored.metadata.name)
    conditions = _decode_status(stored.status).conditions if is_job and stored.status != wire.ABSENT else ()
    tops = [mapping_at(whole, *path) for path in (["spec"], ["spec", "runPolicy"])]
    # Kubernetes' own Jobs come and go by the thousand, and most have nothing that Karmada misses.
    is_in_doubt = not is_job or _decode_spec(spec).template.spec.is_understated
    return Facts(
        deadline_seconds=next((n for each in tops if type(n := each.get("activeDeadlineSeconds")) is int and n > 0), 0),
        has_volumes=any(part[key] for part in parts for key in keys & part.keys()) or b'"pvc://' in spec,
        is_suspended=any(each.get("suspend") is True for each in tops),
        is_complete=any((each.get("type"), each.get("status")) == ("Complete", "True") for each in conditions),
        pod_labels=_labels(added | mapping_at(each, "metadata", "labels") for each in pods),
        priority_class=next((str(name) for each in pods if (name := each["spec"].get("priorityClassName"))), ""),
        claims=tuple(devices.claims_in(whole["spec"])) if b"resourceClaims" in spec else (),
        schedule=_decode_schedule(spec) if natures.of(kind) is Nature.CRON and b'"schedule' in spec else None,
        count=counter.count(kind, whole) if is_in_doubt else None,
    )


@functools.lru_cache(maxsize=1024)
def _shared(**fields: Any) -> Facts:
    return Facts(**fields)


def _labels(templates: Iterable[Mapping[str, Any]]) -> str:
    return ";".join(",".join(f"{key}={value}" for key, value in labels.items()) for labels in templates)
