"""Reading capacity requests: wire messages to the member's own values."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence

from google.protobuf.message import DecodeError

from moorage.api.node_claims import NodeClaim, Term
from moorage.api.selectors import Requirement
from moorage.api.taints import Toleration
from moorage.estimator.member.demand import demand_of
from moorage.estimator.member.question import PodGroup, Workload
from moorage.estimator.wire import estimator_pb2 as pb
from moorage.schema.quantity import Quantity

# Far more than any workload has, and few enough that no one request holds up the others for long.
MOST_COMPONENTS = 256
_OBJECT = re.compile(r"kind=[^,]*, name=([^/]*)/")


class Undecodable(ValueError):
    """A quantity or a *_bytes field that cannot be read."""


class OutOfRange(ValueError):
    """A request that reads well and makes no sense."""


def replica(request: pb.ReplicasRequest) -> Workload:
    requirements = request.replica_requirements
    return Workload(requirements.namespace, (_group(requirements, 1),))


def namespace_in(metadata: Mapping[str, str | bytes]) -> str:
    """The namespace of the workload that a call is about, which a request for replicas usually leaves out."""
    named = _OBJECT.match(str(metadata.get("object", "")))
    return named[1] if named else ""


def component_set(message: pb.SetsRequest | pb.AssumedWorkload) -> Workload:
    if len(message.components) > MOST_COMPONENTS:
        raise OutOfRange(f"a workload has {len(message.components)} components; the limit is {MOST_COMPONENTS}")
    for component in message.components:
        if component.replicas < 0:
            raise OutOfRange(f"component {component.name!r} has {component.replicas} replicas")
    groups = (_group(component.replica_requirements, component.replicas) for component in message.components)
    return Workload(message.namespace, tuple(groups), message.keeps if isinstance(message, pb.AssumedWorkload) else 0)


def assumed(request: pb.ReplicasRequest | pb.SetsRequest) -> list[Workload]:
    return [_assumed(message.SerializeToString(deterministic=True)) for message in request.assumed_workloads]


@functools.lru_cache(maxsize=2048)
def assumed_in(serialized: bytes, *, of_sets: bool) -> Sequence[Workload]:
    """Most members' assumptions are the same from one call to the next."""
    return assumed((pb.SetsRequest if of_sets else pb.ReplicasRequest).FromString(serialized))


@functools.lru_cache(maxsize=16384)
def _assumed(serialized: bytes) -> Workload:
    """A scheduler repeats the same assumptions in request after request."""
    return component_set(pb.AssumedWorkload.FromString(serialized))


def _group(requirements: pb.ReplicaRequirements | pb.ComponentRequirements, replicas: int) -> PodGroup:
    try:
        quantities = {name: pb.Quantity.FromString(data) for name, data in requirements.resource_request_bytes.items()}
        claim = _claim(requirements.node_claim)
    except DecodeError as error:
        raise Undecodable(f"a bytes field does not hold the message it should: {error}") from None
    requests = {}
    for name, quantity in (quantities or requirements.resource_request).items():
        try:
            requests[name] = Quantity(quantity.text).nanos if quantity.HasField("text") else 0
        except ValueError as error:
            raise Undecodable(f"the request for {name!r}: {error}") from None
    for name, count in requirements.devices.items():
        requests[name] = requests.get(name, 0) + count * 10**9
    return PodGroup(demand_of(requests), claim, requirements.priority_class_name, replicas, frozenset(requests))


def _claim(claim: pb.NodeClaim) -> NodeClaim:
    affinity = None
    if claim.node_affinity_bytes or claim.HasField("node_affinity"):
        data = claim.node_affinity_bytes
        terms = (pb.NodeSelector.FromString(data) if data else claim.node_affinity).node_selector_terms
        affinity = tuple(Term(_requirements(t.match_expressions), _requirements(t.match_fields)) for t in terms)
    tolerations = [pb.Toleration.FromString(data) for data in claim.tolerations_bytes] or claim.tolerations
    return NodeClaim(
        tuple(sorted(claim.node_selector.items())),
        affinity,
        tuple(Toleration(t.key, t.operator, t.value, t.effect) for t in tolerations),
    )


def _requirements(messages: Iterable[pb.NodeSelectorRequirement]) -> tuple[Requirement, ...]:
    return tuple(Requirement(message.key, message.operator, tuple(message.values)) for message in messages)
