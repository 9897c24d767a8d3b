"""Writing requests.

Serialized messages merge when they are joined. So the part that all clusters share is serialized once per question,
each assumption once in its life, and a cluster's request is those pieces end to end.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from moorage.api.binding import Resource
from moorage.api.resources import AssumedWorkload, Component, ReplicaRequirements
from moorage.estimator.wire import estimator_pb2 as pb

CapacityRequest = type[pb.ReplicasRequest] | type[pb.SetsRequest]

_REMEMBERED = 16384
_LONGEST_THRESHOLD = 2**63 - 1


class MalformedClaim(ValueError):
    pass


def replicas(requirements: ReplicaRequirements | None) -> bytes:
    request = pb.ReplicasRequest()
    if requirements is not None:
        _fill(request.replica_requirements, requirements)
        request.replica_requirements.namespace = requirements.namespace
    return request.SerializeToString()


def component_sets(namespace: str, components: Iterable[Component]) -> bytes:
    return pb.SetsRequest(namespace=namespace, components=map(_component, components)).SerializeToString()


def unschedulable(resource: Resource, threshold: float) -> bytes:
    workload = pb.Workload(
        api_version=resource.api_version, kind=resource.kind, namespace=resource.namespace, name=resource.name
    )
    nanoseconds = min(round(threshold * 10**9), _LONGEST_THRESHOLD)
    return pb.UnschedulableRequest(resource=workload, unschedulable_threshold=nanoseconds).SerializeToString()


def addressed_to(cluster: str) -> bytes:
    """The `cluster` field, which has one number in all three requests."""
    return pb.ReplicasRequest(cluster=cluster).SerializeToString()


def metadata(resource: Resource) -> tuple[tuple[str, str], ...]:
    subject = f"kind={resource.kind}, name={resource.namespace}/{resource.name}"
    return (("object", subject.encode("unicode_escape").decode()),)


class Assumptions:
    """Serializes `assumed_workloads`, remembering each by its identity, since they are not hashable."""

    def __init__(self, request: CapacityRequest) -> None:
        self._request = request
        # Holding a workload keeps its identity from being reused.
        self._known: dict[int, tuple[bytes, AssumedWorkload]] = {}

    def serialize(self, workloads: Iterable[AssumedWorkload]) -> bytes:
        return b"".join((self._known.get(id(workload)) or self._learn(workload))[0] for workload in workloads)

    def _learn(self, workload: AssumedWorkload) -> tuple[bytes, AssumedWorkload]:
        if len(self._known) >= _REMEMBERED:
            self._known.clear()
        try:
            components = map(_component, workload.split()[0])
            sent = [pb.AssumedWorkload(namespace=workload.namespace, components=components, keeps=workload.keeps)]
        except MalformedClaim:
            sent = []  # Reported when that workload was asked about; it must not spoil others' questions.
        known = self._known[id(workload)] = self._request(assumed_workloads=sent).SerializeToString(), workload
        return known


def _component(component: Component) -> pb.Component:
    message = pb.Component(name=component.name, replicas=component.replicas)
    if component.requirements is not None:
        _fill(message.replica_requirements, component.requirements)
    return message


def _fill(message: pb.ReplicaRequirements | pb.ComponentRequirements, requirements: ReplicaRequirements) -> None:
    message.SetInParent()
    message.priority_class_name = requirements.priority_class_name
    for resource, quantity in requirements.requests.items():
        message.resource_request[resource].text = str(quantity)
        message.resource_request_bytes[resource] = message.resource_request[resource].SerializeToString()
    message.devices.update(requirements.devices)
    if requirements.node_claim is not None:
        try:
            message.node_claim.CopyFrom(_claim(requirements.node_claim))
        except (AttributeError, TypeError, ValueError) as error:
            raise MalformedClaim(f"nodeClaim is not a node selector, affinity and tolerations: {error}") from error


def _claim(claim: Mapping[str, Any]) -> pb.NodeClaim:
    tolerations = [
        pb.Toleration(
            **{field: each.get(field) or "" for field in ("key", "operator", "value", "effect")},
            toleration_seconds=each.get("tolerationSeconds"),
        )
        for each in claim.get("tolerations") or ()
    ]
    message = pb.NodeClaim(
        node_selector=claim.get("nodeSelector"),
        tolerations=tolerations,
        tolerations_bytes=[each.SerializeToString() for each in tolerations],
    )
    if (affinity := claim.get("hardNodeAffinity")) is not None:
        message.node_affinity.SetInParent()
        for term in affinity.get("nodeSelectorTerms") or ():
            message.node_affinity.node_selector_terms.add(
                match_expressions=map(_requirement, term.get("matchExpressions") or ()),
                match_fields=map(_requirement, term.get("matchFields") or ()),
            )
        message.node_affinity_bytes = message.node_affinity.SerializeToString()
    return message


def _requirement(entry: Mapping[str, Any]) -> pb.NodeSelectorRequirement:
    key, operator = entry.get("key") or "", entry.get("operator") or ""
    return pb.NodeSelectorRequirement(key=key, operator=operator, values=entry.get("values"))
