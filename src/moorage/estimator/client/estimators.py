"""All clusters' estimators, asked together.

async with Estimators(settings, api=client, registry=registry) as estimators:
    estimators.set_clusters({"east": "Push", "edge": "Pull"})
    await estimators.replicas(["east", "edge"], binding.resource, binding.requirements)  # {"east": 12}
"""

import asyncio
import heapq
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Self, TypeVar

import msgspec
import prometheus_client
import structlog
from google.protobuf.message import DecodeError

from moorage.api.binding import Resource
from moorage.api.inventory import Inventory, Layout, NodesQuestion
from moorage.api.pools import Pool
from moorage.api.resources import AssumedWorkload, Component, Counts, ReplicaRequirements
from moorage.estimator import wire
from moorage.estimator.client import fleet_estimator, requests
from moorage.estimator.client.fleet_estimator import FleetEstimator
from moorage.estimator.client.link import Call, Link, Reply, Result
from moorage.estimator.client.metrics import Metrics
from moorage.estimator.client.routes import Routes
from moorage.estimator.client.settings import Settings
from moorage.estimator.wire import estimator_pb2 as pb
from moorage.kube.client import Client

AssumedByCluster = Mapping[str, Iterable[AssumedWorkload]]

_T = TypeVar("_T")
_DESCRIBED_AT_ONCE = 20
_FEW_CALLS, _CALLS_IN_A_TURN = 16, 64
_SECONDS_A_CALL = 0.0003  # About what one costs us. A turn ends sooner if all have answered.
_REFUSALS_LOGGED = 3

log = structlog.get_logger()


class _Addressed(NamedTuple):
    link: Link
    clusters: list[str]
    call: Call


class Estimators:
    """Each question returns the answers by cluster. A cluster that gave none is left out; nothing is raised."""

    def __init__(self, settings: Settings, *, api: Client, registry: prometheus_client.CollectorRegistry) -> None:
        self._settings = settings
        self._routes = Routes(settings, api)
        self._skipped: set[str] = set()
        self._sending = asyncio.Lock()
        self._assumptions = {
            wire.REPLICAS: requests.Assumptions(pb.ReplicasRequest),
            wire.SETS: requests.Assumptions(pb.SetsRequest),
        }
        self._metrics = Metrics(registry)

    async def __aenter__(self) -> Self:
        self._routes.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.set_clusters({})
        await self._routes.close()

    def set_clusters(self, sync_modes: Mapping[str, str]) -> None:
        """Say which clusters there are, each with its `spec.syncMode`. Connections follow in the background."""
        for cluster in (self._routes.by_cluster.keys() | self._skipped) - sync_modes.keys():
            self.remove_cluster(cluster)
        for cluster, sync_mode in sync_modes.items():
            self.put_cluster(cluster, sync_mode)

    def put_cluster(self, cluster: str, sync_mode: str) -> None:
        """Add or update one cluster. Cheap enough to call on every event."""
        if sync_mode == "Pull" and self._settings.skip_pull_clusters:
            if cluster in self._routes.by_cluster:
                self.remove_cluster(cluster)
            self._skipped.add(cluster)
        elif cluster not in self._routes.by_cluster:
            self._skipped.discard(cluster)
            self._routes.add(cluster)
            self._metrics.watch(cluster, lambda: self._routes.is_up(cluster))

    def remove_cluster(self, cluster: str) -> None:
        self._skipped.discard(cluster)
        self._metrics.forget(cluster)
        self._routes.remove(cluster)

    async def replicas(
        self,
        clusters: Iterable[str],
        resource: Resource,
        requirements: ReplicaRequirements | None,
        assumed: AssumedByCluster | None = None,
    ) -> Counts:
        """How many more replicas each cluster has room for."""
        return await self._ask(wire.REPLICAS, clusters, resource, lambda: requests.replicas(requirements), assumed)

    async def component_sets(
        self,
        clusters: Iterable[str],
        resource: Resource,
        components: Sequence[Component],
        assumed: AssumedByCluster | None = None,
    ) -> Counts:
        """How many more whole sets of the components each cluster has room for."""
        return await self._ask(
            wire.SETS, clusters, resource, lambda: requests.component_sets(resource.namespace, components), assumed
        )

    async def unschedulable(self, clusters: Iterable[str], resource: Resource, threshold: float) -> dict[str, int]:
        """How many of a workload's pods have found no node for more than `threshold` seconds, in each cluster."""
        return await self._ask(
            wire.UNSCHEDULABLE, clusters, resource, lambda: requests.unschedulable(resource, threshold), None
        )

    async def inventories(self, declared: Mapping[str, Sequence[Pool]]) -> dict[str, Inventory | None]:
        """Of the clusters whose declared pools are given. None for one whose estimator is not Moorage's."""
        found = await self._describe(
            wire.INVENTORIES, declared, msgspec.json.Decoder(Inventory).decode, _DESCRIBED_AT_ONCE
        )
        links = ((name, self._routes.link_of(name)) for name in declared)
        return {name: None for name, link in links if link and not link.describes} | found

    async def layouts(self, questions: Mapping[str, NodesQuestion]) -> dict[str, Layout]:
        return await self._describe(wire.LAYOUTS, questions, msgspec.json.Decoder(Layout).decode, 1)

    async def _describe(
        self, method: str, questions: Mapping[str, object], decode: Callable[[bytes], _T], at_once: int
    ) -> dict[str, _T]:
        await self._routes.known()
        by_link: dict[Link, list[str]] = {}
        for name in questions:
            if (link := self._routes.link_of(name)) and link.describes and not link.is_down:
                by_link.setdefault(link, []).append(name)
        parts = [
            (link, names[at : at + at_once]) for link, names in by_link.items() for at in range(0, len(names), at_once)
        ]
        calls = [
            _Addressed(link, names, Call(method, msgspec.json.encode({name: questions[name] for name in names})))
            for link, names in parts
        ]
        if sent := await self._send(calls):
            await asyncio.wait({reply for _, reply in sent})
        answers: dict[str, _T] = {}
        for (link, names, _), (result, reply) in ((each, task.result()) for each, task in sent):
            try:
                given = msgspec.json.decode(reply, type=dict[str, msgspec.Raw]) if result == "success" else {}
                answers |= {name: decode(bytes(given[name])) for name in names if name in given}
            except msgspec.DecodeError as error:
                link.warn("Estimator's answer cannot be read", f"{method}: {error}")
        return answers

    async def _ask(
        self,
        method: str,
        clusters: Iterable[str],
        resource: Resource,
        write_request: Callable[[], bytes],
        assumed: AssumedByCluster | None,
    ) -> Counts:
        metadata = requests.metadata(resource)
        # A Deployment removes its pending pods first.
        if method == wire.UNSCHEDULABLE and resource.kind != "Deployment":
            metadata += (wire.REMOVABLE_ONLY,)
        elif method != wire.UNSCHEDULABLE:
            metadata += (wire.WITH_CEILING,)
        try:
            common = write_request()
        except requests.MalformedClaim as error:
            log.warning("Estimators cannot be asked about this workload", workload=metadata[0][1], reason=str(error))
            return Counts()
        began = time.perf_counter()
        await self._routes.known()
        question = Call(method, common, metadata, resource.namespace)
        sent = await self._send(self._calls(question, clusters, assumed or {}))
        if sent:
            await asyncio.wait({reply for _, reply in sent})
        answers, ceilings = Counts(), dict[str, int]()
        for each, reply in sent:
            for cluster, result, count in _read(each, *reply.result(), ceilings):
                self._count(cluster, method, result)
                if result == "success" and count != wire.NO_OPINION:
                    answers[cluster] = max(0, count)
        answers.ceilings = ceilings
        self._metrics.duration.labels(method).observe(time.perf_counter() - began)
        return answers

    def _calls(self, question: Call, clusters: Iterable[str], assumed: AssumedByCluster) -> list[_Addressed]:
        calls, shared, additions = [], dict[FleetEstimator, list[str]](), {}
        for cluster in dict.fromkeys(clusters):
            route = self._routes.by_cluster.get(cluster)
            if route is None or (route if isinstance(route, Link) else route.link).is_down:
                self._count(cluster, question.method, "skipped" if cluster in self._skipped else "unavailable")
                continue
            if cluster in assumed and (addition := self._assumptions[question.method].serialize(assumed[cluster])):
                additions[cluster] = addition
            if isinstance(route, Link):
                request = requests.addressed_to(cluster) + question.request + additions.get(cluster, b"")
                calls.append(_Addressed(route, [cluster], question._replace(request=request)))
            else:
                shared.setdefault(route, []).append(cluster)
        for estimator, theirs in shared.items():
            calls += (_Addressed(estimator.link, *each) for each in fleet_estimator.calls(question, theirs, additions))
        return calls

    async def _send(self, calls: Sequence[_Addressed]) -> list[tuple[_Addressed, asyncio.Task[Reply]]]:
        """A call's time runs from when it is sent. Many go in turns, so that none is late for waiting on ourselves."""
        if len(calls) <= _FEW_CALLS:
            return [(each, each.link.ask(each.call)) for each in calls]
        sent = []
        async with self._sending:
            for first in range(0, len(calls), _CALLS_IN_A_TURN):
                turn = [(each, each.link.ask(each.call)) for each in calls[first : first + _CALLS_IN_A_TURN]]
                await asyncio.wait([reply for _, reply in turn], timeout=len(turn) * _SECONDS_A_CALL)
                sent += turn
        return sent

    def _count(self, cluster: str, method: str, result: Result) -> None:
        if cluster in self._routes.by_cluster or cluster in self._skipped:
            self._metrics.count(cluster, method, result)


def _read(sent: _Addressed, result: Result, reply: bytes, ceilings: dict[str, int]) -> list[tuple[str, Result, int]]:
    """Each cluster with its result and its count. It adds to the `ceilings`."""
    link, clusters, call = sent
    if result != "success":
        return [(cluster, result, 0) for cluster in clusters]
    try:
        if call.method != wire.MANY:
            own = pb.Answer.FromString(reply)
            ceilings |= {clusters[0]: max(0, own.ceiling)} if own.HasField("ceiling") else {}
            return [(clusters[0], result, own.count)]
        answer = pb.FleetAnswer.FromString(reply)
        ceilings |= {name: max(0, count) for name, count in answer.ceilings.items() if name in clusters}
        counts, refusals = list(zip(clusters, answer.counts, strict=True)), dict(answer.refusals)
    except (DecodeError, ValueError):
        link.warn("Estimator's answer cannot be read", call.method)
        return [(cluster, "error", 0) for cluster in clusters]
    for cluster, reason in heapq.nsmallest(_REFUSALS_LOGGED, refusals.items()):
        link.warn("Estimator refused a question", f"{cluster}: {reason}")
    return [(cluster, "error" if cluster in refusals else result, count) for cluster, count in counts]
