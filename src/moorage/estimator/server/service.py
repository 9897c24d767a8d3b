"""The three methods.

Calls run on the loop that applies the watches' events, and a capacity is worked out without awaiting. So it reads one
state of the member, with no lock and no copy.
"""

import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import grpc
import structlog
from google.protobuf.message import DecodeError

from moorage.estimator import wire
from moorage.estimator.member.objects import OwnerReference
from moorage.estimator.member.question import Workload
from moorage.estimator.server import requests
from moorage.estimator.server.member_cache import MemberCache
from moorage.estimator.server.metrics import Metrics
from moorage.estimator.wire import estimator_pb2 as pb

_Request = TypeVar("_Request", pb.ReplicasRequest, pb.SetsRequest, pb.UnschedulableRequest)
_Metadata = Mapping[str, str | bytes]
# A status message travels in a header, and gRPC drops headers of more than a few kilobytes.
_LONGEST_REASON = 600

log = structlog.get_logger()


class Refusal(Exception):
    """A call that fails. Faults that Karmada's estimator knows keep its status, UNKNOWN, and its words."""

    def __init__(self, message: str, code: grpc.StatusCode = grpc.StatusCode.UNKNOWN) -> None:
        super().__init__(message)
        self.code = code


class Service:
    def __init__(self, cluster: str, cache: MemberCache, *, reads_assumed: bool, metrics: Metrics) -> None:
        self._cluster = cluster
        self._cache = cache
        self._member = cache.member
        self._reads_assumed = reads_assumed
        self._metrics = metrics

    def handler(self) -> grpc.GenericRpcHandler:
        methods = {
            wire.REPLICAS: self._method(wire.REPLICAS, pb.ReplicasRequest, self._replicas),
            wire.SETS: self._method(wire.SETS, pb.SetsRequest, self._sets),
            wire.UNSCHEDULABLE: self._method(wire.UNSCHEDULABLE, pb.UnschedulableRequest, self._unschedulable),
        }
        return grpc.method_handlers_generic_handler(wire.SERVICE, methods)

    async def _replicas(self, request: pb.ReplicasRequest, metadata: _Metadata) -> int:
        try:
            workload, assumed = requests.replica(request), self._assumed(request)
        except requests.Undecodable as error:
            raise Refusal(f"failed to estimate replicas: {error}") from error
        return self._capacity("estimate_replicas", workload, assumed, metadata)

    async def _sets(self, request: pb.SetsRequest, metadata: _Metadata) -> int:
        try:
            workload, assumed = requests.component_set(request), self._assumed(request)
        except requests.Undecodable as error:
            raise Refusal(f"failed to estimate component sets: {error}") from error
        return self._capacity("estimate_components", workload, assumed, metadata)

    async def _unschedulable(self, request: pb.UnschedulableRequest, metadata: _Metadata) -> int:
        if not request.HasField("resource"):
            raise Refusal("resource is nil")
        named = request.resource
        if not (named.api_version and named.kind and named.name):
            raise Refusal("resource needs an apiVersion, a kind and a name", grpc.StatusCode.INVALID_ARGUMENT)
        workload, stuck = OwnerReference(named.api_version, named.kind, named.name), self._member.stuck
        with self._metrics.step(wire.UNSCHEDULABLE, "GetObjectFromCache"):
            if stuck.is_missing(named.namespace, workload):
                raise Refusal(f'deployments.apps "{named.namespace}/{named.name}" not found')
        with self._metrics.step(wire.UNSCHEDULABLE, "GetWorkloadUnschedulablePods"):
            before = time.time() - max(0, request.unschedulable_threshold) / 10**9
            is_bound = self._member.pods.is_bound if wire.REMOVABLE_ONLY in metadata.items() else None
            return await stuck.count(named.namespace, workload, before, self._cache.owners.controller_of, is_bound)

    def _assumed(self, request: pb.ReplicasRequest | pb.SetsRequest) -> list[Workload]:
        return requests.assumed(request) if self._reads_assumed else []

    def _capacity(self, point: str, workload: Workload, assumed: list[Workload], metadata: _Metadata) -> int:
        with self._metrics.points.labels(point).time():
            admit = self._member.limit_ranges.admit
            workload = admit(workload, workload.namespace or requests.namespace_in(metadata))
            assumed = [admit(other, other.namespace) for other in assumed]
            with self._metrics.limits.labels("ResourceQuotaEstimator", point).time():
                limit = self._member.quotas.limit(workload, assumed)
            with self._metrics.limits.labels("NodeResourceEstimator", point).time():
                return self._member.sets_on_nodes(workload, assumed, limit)

    def _method(
        self, name: str, kind: type[_Request], answer: Callable[[_Request, _Metadata], Awaitable[int]]
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        async def handle(data: bytes, context: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
            metadata = dict(context.invocation_metadata() or ())
            subject = metadata.get("object")
            try:
                with self._metrics.step(name, "Total"):
                    request = kind.FromString(data)
                    if request.cluster != self._cluster:
                        raise Refusal(f"cluster name does not match, got: {request.cluster}, desire: {self._cluster}")
                    # Old news would offer nodes that have filled up, and call pods stuck that have been bound.
                    if fault := self._cache.why_not_current():
                        raise Refusal(f"the member's state is not known: {fault}", grpc.StatusCode.FAILED_PRECONDITION)
                    count = await answer(request, metadata)
            except Refusal as refusal:
                code, reason = refusal.code, str(refusal)
            except (DecodeError, requests.OutOfRange) as error:
                code, reason = grpc.StatusCode.INVALID_ARGUMENT, str(error)
            except Exception:
                log.exception("A request failed unexpectedly", method=name, workload=subject)
                code, reason = grpc.StatusCode.INTERNAL, "the estimator failed; see its log"
            else:
                log.debug("Answered", method=name, workload=subject, answer=count)
                return pb.Answer(count=count).SerializeToString()
            reason = reason[:_LONGEST_REASON]
            log.warning("Refused a request", method=name, workload=subject, reason=reason)
            context.set_code(code)
            context.set_details(reason)
            return b""

        return grpc.unary_unary_rpc_method_handler(handle)
