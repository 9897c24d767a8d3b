"""Guarded writes to bindings, and the Events that tell of them."""

import asyncio
from collections.abc import Callable
from typing import Protocol

import msgspec

from moorage.api import binding as bindings
from moorage.api.binding import Binding
from moorage.descheduler.moves import Held, Reason
from moorage.descheduler.patches import Spec
from moorage.kube.errors import ApiError, KubeError, TransportError
from moorage.kube.events import Reference

_ATTEMPTS = 4


class Api(Protocol):
    async def get(self, path: str) -> bytes: ...

    async def patch(self, path: str, body: bytes) -> bytes: ...


class Events(Protocol):
    def normal(self, about: Reference, reason: str, message: str) -> None: ...

    def warning(self, about: Reference, reason: str, message: str) -> None: ...


class WriteFailed(Exception):
    def __init__(self, cause: Exception, *, maybe_applied: bool) -> None:
        super().__init__(str(cause))
        self.maybe_applied = maybe_applied


class Writer:
    def __init__(self, api: Api, events: Events) -> None:
        self._api, self._events = api, events
        self._turn = asyncio.Lock()

    async def close(self) -> None:
        """Wait for the write that has begun, and let no other begin."""
        await self._turn.acquire()

    async def write(self, seen: Binding, change: Callable[[Spec], Spec]) -> None:
        """Patch the spec, provided that nothing we read of the binding has changed. Raises `Held` if it has."""
        async with self._turn:
            await self._write(seen, change)

    def tell(self, binding: Binding, reason: str, message: str, *, warning: bool = False) -> None:
        """One Event on the binding and one on its workload."""
        record, resource = self._events.warning if warning else self._events.normal, binding.resource
        for about in (
            Reference(bindings.API_VERSION, binding.key.kind, binding.name, binding.namespace, binding.uid),
            Reference(resource.api_version, resource.kind, resource.name, resource.namespace, resource.uid),
        ):
            record(about, reason, message)

    async def _write(self, seen: Binding, change: Callable[[Spec], Spec]) -> None:
        for _ in range(_ATTEMPTS):
            is_sent = False
            try:
                data = await self._api.get(seen.key.path)
                stored = bindings.decode(data)
                if _essence(stored) != _essence(seen):
                    break
                spec = change(msgspec.json.decode(data)["spec"])
                patch = {"metadata": {"resourceVersion": stored.resource_version}, "spec": spec}
                is_sent = True
                await self._api.patch(seen.key.path, msgspec.json.encode(patch))
                return
            except ApiError as error:
                if error.status == 404:
                    break
                if error.status != 409:
                    raise WriteFailed(error, maybe_applied=is_sent and error.status >= 500) from error
            except KubeError as error:
                is_unanswered = isinstance(error, TransportError) and error.maybe_applied
                raise WriteFailed(error, maybe_applied=is_unanswered) from error
        raise Held(Reason.CHANGED, "it changed while it was looked at")


def _essence(binding: Binding) -> Binding:
    return msgspec.structs.replace(binding, resource_version="", verbatim=bindings.Verbatim())
