"""The three questions: read once from a request, and then answered for any number of members.

Calls run on the loop that applies the watches' events, and a capacity is worked out without awaiting. So it reads one
state of the member, with no lock and no copy.
"""

import contextlib
import functools
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import grpc

from moorage.estimator import wire
from moorage.estimator.member.demand import UNLIMITED
from moorage.estimator.member.objects import OwnerReference
from moorage.estimator.member.question import Workload
from moorage.estimator.member.state import Member
from moorage.estimator.server import requests
from moorage.estimator.server.member_cache import MemberCache
from moorage.estimator.server.members import Refusal
from moorage.estimator.server.metrics import Metrics
from moorage.estimator.wire import estimator_pb2 as pb

Metadata = Mapping[str, str | bytes]
CapacityRequest = pb.ReplicasRequest | pb.SetsRequest


class Count(NamedTuple):
    value: int
    ceiling: int | None = None


class Capacity:
    """How many replicas, or sets of components, fit."""

    def __init__(self, request: CapacityRequest, metadata: Metadata) -> None:
        self._kind = type(request)
        with self._decoding():
            if isinstance(request, pb.ReplicasRequest):
                self._workload, self._point = requests.replica(request), "estimate_replicas"
            else:
                self._workload, self._point = requests.component_set(request), "estimate_components"
        self._namespace = self._workload.namespace or requests.namespace_in(metadata)
        self._with_ceiling = wire.WITH_CEILING in metadata.items()

    def assumed(self, request: CapacityRequest | bytes) -> Sequence[Workload]:
        with self._decoding():
            if isinstance(request, bytes):
                return requests.assumed_in(request, of_sets=self._kind is pb.SetsRequest)
            return requests.assumed(request)

    def answer(self, member: Member, assumed: Sequence[Workload], metrics: Metrics | None = None) -> Count:
        """Timing the steps costs more than a small member's answer, so a call about many gives no `metrics`."""
        admit, point = member.admit, self._point
        workload, assumed = admit(self._workload, self._namespace), [admit(each, each.namespace) for each in assumed]
        if metrics is None:
            count = member.sets_on_nodes(workload, assumed, limit := member.quotas.limit(workload, assumed))
        else:
            with metrics.points.labels(point).time():
                with metrics.limits.labels("ResourceQuotaEstimator", point).time():
                    limit = member.quotas.limit(workload, assumed)
                with metrics.limits.labels("NodeResourceEstimator", point).time():
                    count = member.sets_on_nodes(workload, assumed, limit)
        return Count(count, limit if self._with_ceiling and limit < UNLIMITED else None)

    @contextlib.contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except requests.Undecodable as error:
            what = "replicas" if self._kind is pb.ReplicasRequest else "component sets"
            raise Refusal(f"failed to estimate {what}: {error}") from error


class Unschedulable:
    """How many of a workload's pods have found no node."""

    def __init__(self, request: pb.UnschedulableRequest, metadata: Metadata) -> None:
        if not request.HasField("resource"):
            raise Refusal("resource is nil")
        named = request.resource
        if not (named.api_version and named.kind and named.name):
            raise Refusal("resource needs an apiVersion, a kind and a name", grpc.StatusCode.INVALID_ARGUMENT)
        self._namespace, self._workload = named.namespace, OwnerReference(named.api_version, named.kind, named.name)
        self._threshold = max(0, request.unschedulable_threshold) / 10**9
        self._removable_only = wire.REMOVABLE_ONLY in metadata.items()

    async def answer(self, cache: MemberCache, metrics: Metrics | None = None) -> int:
        """It may wait for the member's API server, to read an owner."""
        member, namespace, workload = cache.member, self._namespace, self._workload
        step = functools.partial(metrics.step, wire.UNSCHEDULABLE) if metrics else contextlib.nullcontext
        with step("GetObjectFromCache"):
            if member.workloads.is_missing(namespace, workload):
                raise Refusal(f'deployments.apps "{namespace}/{workload.name}" not found')
        with step("GetWorkloadUnschedulablePods"):
            is_bound, now = member.pods.placed.__contains__ if self._removable_only else None, time.time()
            stuck = member.stuck_pods(namespace, now - self._threshold, now)
            return await member.workloads.count_stuck(namespace, workload, stuck, cache.owners.controller_of, is_bound)
