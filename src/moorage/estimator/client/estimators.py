"""All clusters' estimators, asked together.

async with Estimators(settings, api=client, registry=registry) as estimators:
    estimators.set_clusters({"east": "Push", "edge": "Pull"})
    await estimators.replicas(["east", "edge"], binding.resource, binding.requirements)  # {"east": 12}
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Self

import prometheus_client
import structlog
from google.protobuf.message import DecodeError

from moorage.api.binding import Resource
from moorage.api.resources import AssumedWorkload, Component, ReplicaRequirements
from moorage.estimator import wire
from moorage.estimator.client import addresses, requests
from moorage.estimator.client.link import Call, Link, Result
from moorage.estimator.client.metrics import Metrics
from moorage.estimator.client.settings import Settings
from moorage.estimator.wire import estimator_pb2 as pb
from moorage.kube.client import Client
from moorage.kube.errors import ApiError, KubeError

AssumedByCluster = Mapping[str, Iterable[AssumedWorkload]]

_NO_OPINION = -1
# Service lookups have their own budget: after a start all clusters need one at once, and writes must not queue behind.
_LOOKUP_QPS, _LOOKUP_BURST, _LOOKUPS_AT_ONCE = 100, 500, 16
_RETRIES_A_SECOND = 5
_LONGEST_PAUSE = 5.0

log = structlog.get_logger()


class Estimators:
    """Each question returns the answers by cluster. A cluster that gave none is left out; nothing is raised."""

    def __init__(self, settings: Settings, *, api: Client, registry: prometheus_client.CollectorRegistry) -> None:
        self._settings = settings
        self._api = api.with_budget(_LOOKUP_QPS, _LOOKUP_BURST)
        self._links: dict[str, Link] = {}
        self._skipped: set[str] = set()
        self._connecting: dict[str, asyncio.Task[None]] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._lookups = asyncio.Semaphore(_LOOKUPS_AT_ONCE)
        self._assumptions = {
            wire.REPLICAS: requests.Assumptions(pb.ReplicasRequest),
            wire.SETS: requests.Assumptions(pb.SetsRequest),
        }
        self._metrics = Metrics(registry)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.set_clusters({})
        await asyncio.gather(*self._closing, return_exceptions=True)

    def set_clusters(self, sync_modes: Mapping[str, str]) -> None:
        """Say which clusters there are, each with its `spec.syncMode`. Connections follow in the background."""
        for cluster in (self._links.keys() | self._skipped) - sync_modes.keys():
            self.remove_cluster(cluster)
        for cluster, sync_mode in sync_modes.items():
            self.put_cluster(cluster, sync_mode)

    def put_cluster(self, cluster: str, sync_mode: str) -> None:
        """Add or update one cluster. Cheap enough to call on every event."""
        if sync_mode == "Pull" and self._settings.skip_pull_clusters:
            if cluster in self._links:
                self.remove_cluster(cluster)
            self._skipped.add(cluster)
        elif cluster not in self._links:
            self._skipped.discard(cluster)
            link = Link(cluster, self._settings, discover=self._discover, longest_pause=self._longest_pause)
            self._links[cluster] = link
            self._connecting[cluster] = asyncio.create_task(link.keep_connected(), name=f"estimator of {cluster}")
            self._metrics.watch(cluster, lambda: link.is_up)

    def remove_cluster(self, cluster: str) -> None:
        self._skipped.discard(cluster)
        self._metrics.forget(cluster)
        if self._links.pop(cluster, None):
            task = self._connecting.pop(cluster)
            task.cancel()
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

    async def replicas(
        self,
        clusters: Iterable[str],
        resource: Resource,
        requirements: ReplicaRequirements | None,
        assumed: AssumedByCluster | None = None,
    ) -> dict[str, int]:
        """How many more replicas each cluster has room for."""
        return await self._ask(wire.REPLICAS, clusters, resource, lambda: requests.replicas(requirements), assumed)

    async def component_sets(
        self,
        clusters: Iterable[str],
        resource: Resource,
        components: Sequence[Component],
        assumed: AssumedByCluster | None = None,
    ) -> dict[str, int]:
        """How many more whole sets of the components each cluster has room for."""
        return await self._ask(
            wire.SETS, clusters, resource, lambda: requests.component_sets(resource.namespace, components), assumed
        )

    async def unschedulable(self, clusters: Iterable[str], resource: Resource, threshold: float) -> dict[str, int]:
        """How many of a workload's pods have found no node for more than `threshold` seconds, in each cluster."""
        return await self._ask(
            wire.UNSCHEDULABLE, clusters, resource, lambda: requests.unschedulable(resource, threshold), None
        )

    async def _ask(
        self,
        method: str,
        clusters: Iterable[str],
        resource: Resource,
        write_request: Callable[[], bytes],
        assumed: AssumedByCluster | None,
    ) -> dict[str, int]:
        metadata = requests.metadata(resource)
        # A Deployment removes its pending pods first.
        if method == wire.UNSCHEDULABLE and resource.kind != "Deployment":
            metadata += (wire.REMOVABLE_ONLY,)
        try:
            common = write_request()
        except requests.MalformedClaim as error:
            log.warning("Estimators cannot be asked about this workload", workload=metadata[0][1], reason=str(error))
            return {}
        began = time.perf_counter()
        deadline = asyncio.get_running_loop().time() + self._settings.timeout
        asked: dict[str, Awaitable[tuple[Result, bytes]]] = {}
        for cluster in dict.fromkeys(clusters):
            link = self._links.get(cluster)
            if link is None or link.is_down:
                self._count(cluster, method, "skipped" if cluster in self._skipped else "unavailable")
                continue
            request = requests.addressed_to(cluster) + common
            if assumed and cluster in assumed:
                request += self._assumptions[method].serialize(assumed[cluster])
            asked[cluster] = link.ask(Call(method, request, metadata), deadline)

        answers = {}
        for cluster, (result, reply) in zip(asked, await asyncio.gather(*asked.values()), strict=True):
            if result == "success":
                try:
                    if (answer := pb.Answer.FromString(reply).count) != _NO_OPINION:
                        answers[cluster] = max(0, answer)
                except DecodeError:
                    log.warning("Estimator's answer cannot be read", cluster=cluster, method=method)
                    result = "error"
            self._count(cluster, method, result)
        self._metrics.duration.labels(method).observe(time.perf_counter() - began)
        return answers

    def _count(self, cluster: str, method: str, result: Result) -> None:
        if cluster in self._links or cluster in self._skipped:
            self._metrics.count(cluster, method, result)

    async def _discover(self, cluster: str) -> list[addresses.Address]:
        path = addresses.service_path(self._settings, cluster)
        try:
            async with self._lookups:
                service: bytes | None = await self._api.get(path)
        except KubeError as error:
            if not isinstance(error, ApiError) or error.status != 404:
                raise addresses.Unreachable(f"cannot read its Service: {error}") from error
            service = None
        return addresses.addresses_of(self._settings, cluster, service)

    def _longest_pause(self) -> float:
        return max(_LONGEST_PAUSE, sum(not link.is_up for link in self._links.values()) / _RETRIES_A_SECOND)
