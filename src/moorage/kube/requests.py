"""What the scheduler and the descheduler need of a `Client`, so that a simulation can stand in for the API server."""

from typing import Protocol

from moorage.kube.metrics import Metrics


class Requests(Protocol):
    @property
    def metrics(self) -> Metrics: ...

    def with_budget(self, qps: float, burst: int) -> "Requests": ...

    async def get(self, path: str) -> bytes: ...

    async def create(self, collection: str, body: bytes) -> bytes: ...

    async def patch(self, path: str, body: bytes) -> bytes: ...
