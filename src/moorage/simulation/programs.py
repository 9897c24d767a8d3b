"""A leader that can be killed at any write. The next starts with nothing but what is stored."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, NoReturn

from prometheus_client import CollectorRegistry

from moorage.api.binding import Binding, Key
from moorage.decision.decider import Decider
from moorage.decision.mirror import Mirror
from moorage.kube.errors import TransportError
from moorage.simulation.api import ApiServer, Connection, Object

Lead = Callable[[Connection], Coroutine[Any, Any, None]]
Prepare = Callable[[Mirror, CollectorRegistry], Lead]
"""Called before the mirror is fed, as in a standby."""


class Program:
    def __init__(
        self,
        api: ApiServer,
        new_decider: Callable[[], Decider],
        prepare: Prepare,
        admit: Callable[[Key, Object], Awaitable[None]],
    ) -> None:
        self._api, self._new_decider, self._prepare, self._admit = api, new_decider, prepare, admit
        self.dies_now: Callable[[], bool] = lambda: False
        """Asked before each write."""
        self.takeover_seconds = 0.0
        self.on_write: Callable[[Binding, Binding, Object], None] = lambda _old, _new, _patch: None
        self._leading: asyncio.Task[None] | None = None
        self._stand_by()

    async def run(self) -> NoReturn:
        """Raises whatever ends a leader that was not killed."""
        while True:
            await self.mirror.inventories.refresh()
            await self.mirror.decider.start()
            polling = asyncio.create_task(self.mirror.inventories.run())
            self._leading = leading = asyncio.create_task(self._lead(self._connect()))
            try:
                await asyncio.wait([leading])
            finally:
                leading.cancel()
                polling.cancel()
            if not leading.cancelled():
                leading.result()
            await asyncio.sleep(self.takeover_seconds)

    def kill(self) -> None:
        if self._leading:
            self._leading.cancel()
        self._leading = None
        self._api.mirrors.remove(self.mirror)
        self._stand_by()

    def _stand_by(self) -> None:
        self.mirror, self.registry = Mirror(self._new_decider()), CollectorRegistry()
        self._lead = self._prepare(self.mirror, self.registry)
        self._api.watch(self.mirror)

    def _connect(self) -> Connection:
        own = self.mirror

        async def admit(key: Key, patch: Object) -> None:
            await self._admit(key, patch)
            if self.mirror is own and self.dies_now():
                self.kill()
            if self.mirror is not own:
                raise TransportError("the program has been killed")

        connection = Connection(self._api, admit)
        connection.on_write = lambda old, new, patch: self.on_write(old, new, patch)
        return connection
