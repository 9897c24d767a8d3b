"""The gRPC methods: Karmada's three, and ours for many clusters at once."""

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import grpc
import msgspec
import structlog
from google.protobuf.message import DecodeError, Message

from moorage.estimator import wire
from moorage.estimator.server import descriptions, requests
from moorage.estimator.server.members import Members, NotProxied, Refusal
from moorage.estimator.server.metrics import Metrics
from moorage.estimator.server.questions import Capacity, Count, Metadata, Unschedulable
from moorage.estimator.wire import estimator_pb2 as pb

_CAPACITY_REQUESTS: dict[str, type[pb.ReplicasRequest | pb.SetsRequest]] = {
    wire.REPLICAS: pb.ReplicasRequest,
    wire.SETS: pb.SetsRequest,
}
# A status message travels in a header, and gRPC drops headers of more than a few kilobytes.
_LONGEST_REASON = 600
_LONGEST_HOLD = 0.01  # on the loop, by one call
# In a call about many: the part of the caller's time that a member's API server gets, and the most seconds.
_MEMBERS_SHARE, _LONGEST_WAIT = 0.7, 10.0

log = structlog.get_logger()


class Service:
    def __init__(self, members: Members, *, metrics: Metrics) -> None:
        self._members, self._metrics = members, metrics

    def handlers(self) -> list[grpc.GenericRpcHandler]:
        karmadas = {name: self._method(name, functools.partial(self._capacity, name)) for name in _CAPACITY_REQUESTS}
        karmadas[wire.UNSCHEDULABLE] = self._method(wire.UNSCHEDULABLE, self._unschedulable)
        ours = {
            wire.MANY: self._method(wire.MANY, self._many),
            wire.MEMBERS: grpc.unary_unary_rpc_method_handler(self._list_members),
            wire.INVENTORIES: _json_method(functools.partial(descriptions.inventories, self._members)),
            wire.LAYOUTS: _json_method(functools.partial(descriptions.layouts, self._members)),
        }
        return [
            grpc.method_handlers_generic_handler(wire.SERVICE, karmadas),
            grpc.method_handlers_generic_handler(wire.FLEET_SERVICE, ours),
        ]

    async def _capacity(self, method: str, data: bytes, metadata: Metadata, _seconds: float | None) -> pb.Answer:
        request = _CAPACITY_REQUESTS[method].FromString(data)
        member, question = self._members.cache_of(request.cluster).member, Capacity(request, metadata)
        count, ceiling = question.answer(member, question.assumed(request), self._metrics)
        return pb.Answer(count=count, ceiling=ceiling)

    async def _unschedulable(self, data: bytes, metadata: Metadata, _seconds: float | None) -> pb.Answer:
        request = pb.UnschedulableRequest.FromString(data)
        cache = self._members.cache_of(request.cluster)
        return pb.Answer(count=await Unschedulable(request, metadata).answer(cache, self._metrics))

    async def _list_members(self, _data: bytes, _context: object) -> bytes:
        return pb.Members(clusters=sorted(self._members.names())).SerializeToString()

    async def _many(self, data: bytes, metadata: Metadata, seconds: float | None) -> pb.FleetAnswer:
        request, answers = pb.FleetRequest.FromString(data), list[Count | BaseException]()
        if request.method == wire.UNSCHEDULABLE:
            stuck = Unschedulable(pb.UnschedulableRequest.FromString(request.request), metadata)
            patience = _LONGEST_WAIT if seconds is None else min(_LONGEST_WAIT, seconds * _MEMBERS_SHARE)
            counting = (self._count_in_time(stuck, cluster, patience) for cluster in request.clusters)
            answers = await asyncio.gather(*counting, return_exceptions=True)
        elif request.method in _CAPACITY_REQUESTS:
            question = Capacity(_CAPACITY_REQUESTS[request.method].FromString(request.request), metadata)
            answers = await self._capacities(question, request)
        else:
            raise Refusal(f"there is no method {request.method!r}", grpc.StatusCode.UNIMPLEMENTED)
        return _fleet_answer(request.clusters, answers)

    async def _capacities(self, question: Capacity, request: pb.FleetRequest) -> list[Count | BaseException]:
        answers: list[Count | BaseException] = []
        assumed, held_since = dict(request.assumed), time.perf_counter()
        for cluster in request.clusters:
            try:
                member = self._members.cache_of(cluster).member
                answers.append(
                    question.answer(member, question.assumed(assumed[cluster]) if cluster in assumed else ())
                )
            except Exception as error:
                answers.append(error)
            if time.perf_counter() - held_since > _LONGEST_HOLD:
                await asyncio.sleep(0)
                held_since = time.perf_counter()
        return answers

    async def _count_in_time(self, question: Unschedulable, cluster: str, seconds: float) -> Count:
        try:
            async with asyncio.timeout(seconds):
                return Count(await question.answer(self._members.cache_of(cluster)))
        except TimeoutError:
            raise Refusal("the member's API server did not answer in time") from None

    def _method(
        self, name: str, answer: Callable[[bytes, Metadata, float | None], Awaitable[Message]]
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        async def handle(data: bytes, context: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
            metadata = dict(context.invocation_metadata() or ())
            subject = metadata.get("object")
            try:
                with self._metrics.step(name, "Total"):
                    reply = await answer(data, metadata, context.time_remaining())
            except Exception as error:
                code, reason = _refusal(error, method=name, workload=subject)
                log.warning("Refused a request", method=name, workload=subject, reason=reason)
                context.set_code(code)
                context.set_details(reason)
                return b""
            count = reply.count if isinstance(reply, pb.Answer) else None
            log.debug("Answered", method=name, workload=subject, answer=count)
            return reply.SerializeToString()

        return grpc.unary_unary_rpc_method_handler(handle)


def _fleet_answer(clusters: Sequence[str], answers: Sequence[Count | BaseException]) -> pb.FleetAnswer:
    """A member's trouble is logged when it begins, and not with each question."""
    reply = pb.FleetAnswer()
    for cluster, answer in zip(clusters, answers, strict=True):
        if isinstance(answer, Count):
            reply.counts.append(answer.value)
            reply.ceilings.update({} if answer.ceiling is None else {cluster: answer.ceiling})
        elif isinstance(answer, NotProxied):
            reply.counts.append(wire.NO_OPINION)
        else:
            reply.counts.append(0)
            reply.refusals[cluster] = _refusal(answer, cluster=cluster)[1]
    return reply


def _json_method(answer: Callable[[bytes], Awaitable[bytes]]) -> "grpc.RpcMethodHandler[Any, Any]":
    async def handle(data: bytes, context: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
        try:
            return await answer(data)
        except msgspec.DecodeError as error:
            context.set_code(grpc.StatusCode.INVALID_ARGUMENT)
            context.set_details(str(error)[:_LONGEST_REASON])
            return b""

    return grpc.unary_unary_rpc_method_handler(handle)


def _refusal(error: BaseException, **about: object) -> tuple[grpc.StatusCode, str]:
    if isinstance(error, Refusal):
        return error.code, str(error)[:_LONGEST_REASON]
    if isinstance(error, DecodeError | requests.OutOfRange):
        return grpc.StatusCode.INVALID_ARGUMENT, str(error)[:_LONGEST_REASON]
    log.error("A request failed unexpectedly", exc_info=error, **about)
    return grpc.StatusCode.INTERNAL, "the estimator failed; see its log"
