"""Which estimator each cluster's questions go to: the first fleet estimator that lists it, or else its own."""

import asyncio
import functools
from collections.abc import Coroutine
from typing import Any

from moorage.estimator.client import addresses
from moorage.estimator.client.fleet_estimator import FleetEstimator
from moorage.estimator.client.link import Link
from moorage.estimator.client.settings import Settings
from moorage.kube.client import Client
from moorage.kube.errors import ApiError, KubeError

# Service lookups have their own budget: after a start all clusters need one at once, and writes must not queue behind.
_LOOKUP_QPS, _LOOKUP_BURST, _LOOKUPS_AT_ONCE = 100, 500, 16
_RETRIES_A_SECOND = 5
_LONGEST_PAUSE = 5.0


class Routes:
    def __init__(self, settings: Settings, api: Client) -> None:
        self._settings, self._api = settings, api.with_budget(_LOOKUP_QPS, _LOOKUP_BURST)
        self._lookups = asyncio.Semaphore(_LOOKUPS_AT_ONCE)
        self._fleet_estimators = [
            FleetEstimator(addresses.Address(*each), settings, self._route_all) for each in settings.fleet_estimators
        ]
        self.by_cluster: dict[str, Link | FleetEstimator] = {}
        self._connecting: dict[str, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def open(self) -> None:
        for each in self._fleet_estimators:
            self._start(each.run(), "fleet estimator")

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def known(self) -> None:
        """Waits only after a start, until each fleet estimator has listed its members or failed to."""
        if untried := [each for each in self._fleet_estimators if not each.has_been_tried]:
            await asyncio.gather(*(each.list_members() for each in untried))

    def add(self, cluster: str) -> None:
        if shared := next((each for each in self._fleet_estimators if cluster in each.members), None):
            self._disconnect(cluster)
            self.by_cluster[cluster] = shared
        elif cluster not in self._connecting:
            discover = functools.partial(self._discover, cluster)
            link = Link({"cluster": cluster}, self._settings, discover=discover, longest_pause=self._longest_pause)
            self.by_cluster[cluster] = link
            self._connecting[cluster] = self._start(link.keep_connected(), f"estimator of {cluster}")

    def remove(self, cluster: str) -> None:
        self.by_cluster.pop(cluster, None)
        self._disconnect(cluster)

    def link_of(self, cluster: str) -> Link | None:
        route = self.by_cluster.get(cluster)
        return route.link if isinstance(route, FleetEstimator) else route

    def is_up(self, cluster: str) -> bool:
        return (link := self.link_of(cluster)) is not None and link.is_up

    def _route_all(self) -> None:
        for cluster in self.by_cluster:
            self.add(cluster)

    def _disconnect(self, cluster: str) -> None:
        if task := self._connecting.pop(cluster, None):
            task.cancel()

    def _start(self, work: Coroutine[Any, Any, None], name: str) -> asyncio.Task[None]:
        task = asyncio.create_task(work, name=name)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _discover(self, cluster: str) -> list[addresses.Address]:
        # A cluster that has just joined is not listed yet. If it is now, this link is ended before it dials.
        for each in self._fleet_estimators:
            await each.list_members()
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
        return max(_LONGEST_PAUSE, sum(not self.is_up(cluster) for cluster in self._connecting) / _RETRIES_A_SECOND)
