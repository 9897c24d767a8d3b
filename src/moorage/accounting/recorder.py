"""The leader stores what it has counted once a minute, and goes on from what the last leader stored."""

import asyncio
import contextlib
from collections.abc import Mapping

import msgspec
import prometheus_client
import structlog
from msgspec.structs import replace

from moorage.accounting import days
from moorage.accounting.meter import Meter
from moorage.admission.admission import Admission
from moorage.api import usage
from moorage.api.usage import OTHER, Day, R, Recent
from moorage.kube import client as kube
from moorage.kube.errors import ApiError, KubeError
from moorage.meters import Meters

EVERY_SECONDS = 60.0
_LAST_WRITE_SECONDS, _FIRST_READ_SECONDS, _WARN_EVERY_SECONDS = 5.0, 5.0, 3600.0
_MOST_SERIES, _MOST_UNSTORED = 20_000, 64
_HOURS = "What bindings have requested, times how long: in cores, GiB or units. A flavor counts beside its resource."
_COLLECTION = kube.path("v1", "configmaps", usage.NAMESPACE)

_log = structlog.get_logger()


class Recorder:
    def __init__(
        self,
        client: kube.Client,
        admission: Admission,
        schedulers: Mapping[str, object],
        registry: prometheus_client.CollectorRegistry,
    ) -> None:
        self._client, self._admission, self._schedulers = client, admission, schedulers
        self._meter, meters = Meter(admission, schedulers), Meters(registry, "moorage_usage_")
        self._hours = meters.counter("hours_total", _HOURS, "scheduler", "queue", "namespace", "cluster", "resource")
        self._failures = meters.counter("write_failures_total", "Times that the usage records could not be stored.")
        self._series: set[tuple[str, ...]] = set()
        self._in_doubt: Day | None = None
        """A part whose write may have been applied. Nothing is added to it, so that it can be recognised."""
        self._unstored: dict[str, Day] = {}
        self._recent: dict[str, Recent] = {}
        """By scheduler, as last read or written."""
        self._warned_at = -_WARN_EVERY_SECONDS

    async def load(self) -> None:
        """Before the first decision. If it fails, it is tried again before anything is stored."""
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(_FIRST_READ_SECONDS):
                for scheduler in self._schedulers:
                    await self._load(scheduler)

    async def run(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(EVERY_SECONDS):
                    await stop.wait()
            await self.store(_LAST_WRITE_SECONDS if stop.is_set() else EVERY_SECONDS)

    async def store(self, seconds: float = EVERY_SECONDS) -> None:
        """What cannot be stored in so many seconds is kept for the next time."""
        for part in self._meter.take():
            self._count(part)
            earlier = self._unstored.get(part.name)
            self._unstored[part.name] = days.bounded(days.added(earlier, part)) if earlier else part
        for name in list(self._unstored)[:-_MOST_UNSTORED]:
            del self._unstored[name]
        try:
            async with asyncio.timeout(seconds):
                while self._in_doubt or self._unstored:
                    self._in_doubt = self._in_doubt or self._unstored.pop(next(iter(self._unstored)))
                    await self._add(self._in_doubt)
                    self._in_doubt = None
                for scheduler in self._schedulers:
                    await self._store_recent(scheduler)
        except (KubeError, TimeoutError) as error:
            self._failures.inc()
            if (now := self._admission.state.clock.monotonic()) - self._warned_at >= _WARN_EVERY_SECONDS:
                self._warned_at = now
                _log.warning("Cannot store the usage records; will retry", error=str(error) or "timed out")

    def _count(self, part: Day) -> None:
        for row in part.rows:
            for resource, hours in row.hours.items():
                labels = part.scheduler, row.queue, row.namespace, row.cluster, resource
                if labels not in self._series and len(self._series) >= _MOST_SERIES:
                    labels = part.scheduler, row.queue, OTHER, OTHER, resource
                self._series.add(labels)
                self._hours.labels(*labels).inc(hours)

    async def _add(self, part: Day) -> None:
        stored, version = await self._read(part.name, Day)
        if stored is None or stored.day < part.day:
            stored = replace(part, counted=(), rows=())
        if stored.day == part.day and not days.has(stored, part):
            await self._write(days.bounded(days.added(stored, part)), version)

    async def _load(self, scheduler: str) -> None:
        blank = Recent(api_version="moorage/v1alpha1", scheduler=scheduler)
        self._recent[scheduler] = (await self._read(blank.name, Recent))[0] or blank
        self._admission.past.load(self._recent[scheduler])

    async def _store_recent(self, scheduler: str) -> None:
        if scheduler not in self._recent:
            await self._load(scheduler)
        admission = self._admission
        record = admission.past.saved(scheduler, admission.known_queues(), admission.now())
        while len(usage.packed(record)) > 2 * days.LARGEST and any(each.runs for each in record.queues.values()):
            fewer = {name: replace(it, runs=it.runs[(len(it.runs) + 1) // 2 :]) for name, it in record.queues.items()}
            record = replace(record, queues=fewer)
        if record.queues != self._recent[scheduler].queues:
            await self._write(record, (await self._read(record.name, Recent))[1])
            self._recent[scheduler] = record

    async def _read(self, name: str, kind: type[R]) -> tuple[R | None, str]:
        """And the ConfigMap's version, if there is one."""
        try:
            body = msgspec.json.decode(await self._client.get(f"{_COLLECTION}/{name}"))
        except ApiError as error:
            if error.status != 404:
                raise
            return None, ""
        try:
            return usage.read(body, kind), body["metadata"]["resourceVersion"]
        except ValueError as error:
            _log.warning("A usage record cannot be read, and is begun again", config_map=name, error=str(error))
            return None, body["metadata"]["resourceVersion"]

    async def _write(self, record: Day | Recent, version: str) -> None:
        body = msgspec.json.encode(usage.as_config_map(record, version))
        await (
            self._client.update(f"{_COLLECTION}/{record.name}", body)
            if version
            else self._client.create(_COLLECTION, body)
        )
