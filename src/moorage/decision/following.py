"""Keeps a mirror current for a command that a person runs, which should fail at once where a service would wait."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any

from moorage.api import binding as binding_api
from moorage.api import cluster as cluster_api
from moorage.api.binding import Binding
from moorage.decision.mirror import Mirror
from moorage.kube.client import Client
from moorage.kube.watch import Watch


class Following:
    def __init__(
        self,
        client: Client,
        mirror: Mirror,
        decode: Callable[[bytes], Binding] = binding_api.decode,
        *,
        reads_workloads: bool = True,
    ) -> None:
        self._client, self._mirror, self._reads_workloads = client, mirror, reads_workloads
        self.watches: list[Watch[Any]] = list(mirror.watches(client, decode).values())

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Raises `KubeError` for a wrong server or a missing right, at which a watch would try again for ever."""
        for collection in (cluster_api.PATH, binding_api.NAMESPACED_PATH, binding_api.CLUSTER_PATH):
            await self._client.get(f"{collection}?limit=1")
        tasks = [asyncio.create_task(watch.run()) for watch in self.watches]
        tasks.append(asyncio.create_task(self._mirror.inventories.run()))
        if self._reads_workloads:
            tasks.append(asyncio.create_task(self._mirror.workloads.run(self._client)))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def loaded(self) -> None:
        """Then the decider has been started."""
        for watch in self.watches:
            await watch.synced.wait()
        await self._mirror.workloads.loaded_or_failing()
        await self._mirror.inventories.refresh()
        await self._mirror.decider.start()

    def staleness(self) -> str:
        """Why the mirror may be behind; nothing while it is current."""
        for watch in self.watches:
            if watch.failure or watch.is_stale():
                cause = f" ({watch.failure.latest})" if watch.failure else ""
                return f"nothing has come from the API server for {watch.staleness():.0f} s{cause}"
        return ""
