"""A control plane that is followed by watches."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Callable

from moorage.api import binding as binding_api
from moorage.api.binding import Binding
from moorage.api.usage import Recent
from moorage.decision.decider import Decider
from moorage.decision.following import Following
from moorage.decision.mirror import Mirror
from moorage.kube.client import Client
from moorage.preview.input import records
from moorage.preview.input.manifests import Findings
from moorage.status import leaders
from moorage.status.forecaster import Forecaster
from moorage.status.index import Index

_LEASE_SECONDS, _TURNS_FOR_THE_PAST = 3.0, 20


class Live:
    def __init__(
        self,
        client: Client,
        decider: Decider,
        lease_namespace: str,
        decode: Callable[[bytes], Binding] = binding_api.decode,
        *,
        reads_workloads: bool = False,
    ) -> None:
        self._client, self._lease_namespace = client, lease_namespace
        self.mirror, self.index = Mirror(decider), Index(decider)
        self._following = Following(
            client, self.mirror, decode, reads_workloads=reads_workloads or bool(decider.admission)
        )
        self.forecaster = Forecaster(decider, self._count)
        self.staleness = self._following.staleness
        self.leaders = leaders.Leaders([])
        self.is_loaded = False
        self.version = 0
        """Counts the changes."""
        self.mirror.binding_listeners += (self.index.binding_changed, self._count)
        self.mirror.cluster_listeners.append(self._count)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Raises `KubeError` if the control plane cannot be read at all."""
        async with self._following.running():
            task = asyncio.create_task(self._follow())
            try:
                yield
            finally:
                task.cancel()

    async def wait_until_loaded(self) -> None:
        """Raises what a plugin raises as it starts."""
        await self._following.loaded()
        await self.read_the_past()
        await self.look_again()
        self.is_loaded = True

    async def _follow(self) -> None:
        for turn in itertools.count(1):
            await asyncio.sleep(_LEASE_SECONDS)
            if not turn % _TURNS_FOR_THE_PAST:
                await self.read_the_past()
            await self.look_again()

    async def look_again(self) -> None:
        """At what no watch brings."""
        self.index.catch_up()
        self.leaders = await leaders.read(self._client, self._lease_namespace)

    async def read_the_past(self) -> None:
        """Without the right to, expected starts rest on the finished Jobs that are still there."""
        if admission := self.mirror.decider.admission:
            findings = Findings()
            for record in records.take_out(await records.recent(self._client, findings), Recent, findings)[1]:
                admission.past.load(record)

    def _count(self, *_change: object) -> None:
        self.version += 1
