"""Records core/v1 Events in the background, at the least cost to the work that they describe.

Events are best effort. Memory is bounded, requests have a budget of their own, and while the caller is busy only
Warnings are sent. Each Event's outcome is counted in `moorage_events_total`.
"""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn

import msgspec
import structlog

from moorage.clock import SYSTEM, Clock
from moorage.kube.client import path
from moorage.kube.errors import ApiError, KubeError, TransportError
from moorage.kube.event_series import MERGED_PREFIX, Correlator, EventType, Occurrence, Reference, Series
from moorage.kube.pacing import Backoff
from moorage.kube.requests import Requests

__all__ = ["Recorder", "Reference"]

BUFFERED = 1000  # of each type
LONGEST_MESSAGE = 8192
BACKOFF_SECONDS = (0.5, 8.0)
_ATTEMPTS = 5
_BUSY_POLL_SECONDS = 0.1
_COMPLAIN_EVERY_SECONDS = 60

_log = structlog.get_logger()


class Recorder:
    """Run `run` as a task. Call `flush` before cancelling it. `component` is the source that Events name."""

    def __init__(
        self,
        client: Requests,
        component: str,
        *,
        qps: float,
        burst: int,
        busy: Callable[[], bool] = lambda: False,
        clock: Clock = SYSTEM,
    ) -> None:
        self._client = client.with_budget(qps, burst)
        self._component, self._busy, self._clock = component, busy, clock
        self._warnings: deque[Occurrence] = deque(maxlen=BUFFERED)
        self._normals: deque[Occurrence] = deque(maxlen=BUFFERED)
        self._correlator = Correlator()
        self._arrived, self._drained = asyncio.Event(), asyncio.Event()
        self._drained.set()
        self._flushing = False
        self._quiet_until = 0.0
        self._outcomes = {
            (kind, outcome): client.metrics.events.labels(kind, outcome)
            for kind in ("Normal", "Warning")
            for outcome in ("sent", "dropped", "throttled", "failed")
        }

    def normal(self, about: Reference, reason: str, message: str) -> None:
        self._add(self._normals, about, "Normal", reason, message)

    def warning(self, about: Reference, reason: str, message: str) -> None:
        self._add(self._warnings, about, "Warning", reason, message)

    async def run(self) -> NoReturn:
        while True:
            if self._warnings:
                await self._deliver(self._warnings.popleft())
            elif self._normals and (self._flushing or not self._busy()):
                await self._deliver(self._normals.popleft())
            elif self._normals:
                await asyncio.sleep(_BUSY_POLL_SECONDS)
            else:
                self._drained.set()
                self._arrived.clear()
                await self._arrived.wait()

    async def flush(self, timeout: float) -> None:
        """Give `run` this long to send what is waiting, busy or not. The rest is dropped."""
        self._flushing = True
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self._drained.wait()
        finally:
            self._flushing = False
        for buffer in (self._warnings, self._normals):
            while buffer:
                self._outcomes[buffer.pop().type, "dropped"].inc()

    def _add(self, buffer: deque[Occurrence], about: Reference, kind: EventType, reason: str, message: str) -> None:
        if len(buffer) == buffer.maxlen:
            self._outcomes[kind, "dropped"].inc()
        if len(message) > LONGEST_MESSAGE:
            message = message[: LONGEST_MESSAGE - 3] + "..."
        buffer.append(Occurrence(about, kind, reason, message, int(self._clock.now() * 10**9), self._clock.monotonic()))
        self._drained.clear()
        self._arrived.set()

    async def _deliver(self, event: Occurrence) -> None:
        series = self._correlator.observe(event)
        outcome = "throttled"
        if series is not None:
            try:
                await self._write_patiently(event, series)
                outcome = "sent"
            except (KubeError, UnicodeError) as error:
                outcome = "failed"
                self._complain(event, error)
        self._outcomes[event.type, outcome].inc()

    async def _write_patiently(self, event: Occurrence, series: Series) -> None:
        backoff = Backoff(*BACKOFF_SECONDS)
        for _ in range(_ATTEMPTS - 1):
            try:
                return await self._write(event, series)
            except (ApiError, TransportError) as error:
                if isinstance(error, ApiError) and error.status < 500:
                    raise
                await backoff.wait()
        return await self._write(event, series)

    async def _write(self, event: Occurrence, series: Series) -> None:
        """Safe to repeat: the name is fixed and the count is absolute."""
        namespace = event.about.namespace or "default"
        latest = {
            "count": series.count,
            "lastTimestamp": _timestamp(event.wall_ns),
            "message": MERGED_PREFIX + event.message if series.merged else event.message,
        }
        if series.stored:
            try:
                await self._client.patch(path("v1", "events", namespace, series.name), msgspec.json.encode(latest))
                return
            except ApiError as error:
                if error.status != 404:  # Events expire, after an hour by default
                    raise
        whole: dict[str, Any] = latest | {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": namespace, "name": series.name},
            "involvedObject": event.about,
            "type": event.type,
            "reason": event.reason,
            "firstTimestamp": _timestamp(series.first_ns),
            "source": {"component": self._component},
            "reportingComponent": self._component,
        }
        try:
            await self._client.create(path("v1", "events", namespace), msgspec.json.encode(whole))
        except ApiError as error:
            if error.status != 409:  # an earlier attempt got through, though its reply did not
                raise
        series.stored = True

    def _complain(self, event: Occurrence, error: Exception) -> None:
        if isinstance(error, ApiError) and error.has_cause("NamespaceTerminating"):
            return
        if self._clock.monotonic() >= self._quiet_until:
            self._quiet_until = self._clock.monotonic() + _COMPLAIN_EVERY_SECONDS
            _log.warning("Cannot record Events", kind=event.about.kind, name=event.about.name, error=str(error))


def _timestamp(wall_ns: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(wall_ns // 10**9))
