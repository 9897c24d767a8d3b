"""Leader election on a coordination.k8s.io/v1 Lease, interoperable with client-go.

    await elector.acquire()
    writer = client.with_fence(elector.fence)
    ...  # run elector.hold() beside the work; at shutdown finish the writes in flight, then:
    await elector.release()

Why two never lead at once: a rival waits the lease duration from when it *saw* our last renewal, and we stop
writing at the shorter renew deadline from when we *sent* it. Each measures on its own monotonic clock; the times
in the Lease are written for people and for client-go to see a change, and never read.
"""

import asyncio
import contextlib
import math
import random
import socket
import time
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
import structlog

from moorage.kube.client import Client, path
from moorage.kube.errors import ApiError, KubeError, NotLeader, TransportError

_Lease = dict[str, Any]  # untyped, so that fields we do not know are written back as they came
_BOOT_CLOCK = getattr(time, "CLOCK_BOOTTIME", None)


@dataclass(frozen=True)
class Timing:
    """In seconds. Raises ValueError unless the three fit together."""

    lease_duration: float = 15
    renew_deadline: float = 10
    retry_period: float = 2

    def __post_init__(self) -> None:
        if not self.lease_duration > self.renew_deadline > 1.2 * self.retry_period > 0:
            raise ValueError(
                f"leader election needs lease duration ({self.lease_duration:g}s) > renew deadline "
                f"({self.renew_deadline:g}s) > 1.2 x retry period ({self.retry_period:g}s) > 0"
            )

    @property
    def advertised_seconds(self) -> int:
        # client-go compares renewal times in whole seconds, so it can start counting up to a second early.
        return math.ceil(max(self.lease_duration, self.renew_deadline + 1))


class Elector:
    """One candidacy. Once leadership is lost or released, it is over."""

    def __init__(self, client: Client, namespace: str, name: str, timing: Timing) -> None:
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        # The retry period paces these requests; they must never queue behind others.
        self._client = client.going_first().with_fence(None)
        self._metadata = {"namespace": namespace, "name": name}
        self._collection = path("coordination.k8s.io/v1", "leases", namespace)
        self._path = path("coordination.k8s.io/v1", "leases", namespace, name)
        self._timing = timing
        self._log = structlog.get_logger(lease=f"{namespace}/{name}")
        self._ours: _Lease | None = None  # as we last wrote it, unless a later write is in doubt
        self._certain_until = -math.inf
        self._rival: dict[str, Any] = {}
        self._rival_until = -math.inf
        self._may_hold = False
        self._released = asyncio.Event()
        self._turn = asyncio.Lock()  # a release must come after any renewal in flight
        client.metrics.leading.labels("").set_function(lambda: self.leading)

    @property
    def leading(self) -> bool:
        return _now() < self._certain_until and not self._released.is_set()

    def fence(self) -> None:
        """Raise NotLeader unless the Lease is certainly ours. It reads the clock, so it holds after any pause."""
        if not self.leading:
            raise NotLeader(f"this process does not hold the Lease {self._metadata['name']}")

    async def acquire(self) -> None:
        """Wait, through any failure, until we lead."""
        self._log.info("Waiting for the Lease", identity=self.identity)
        while not self._released.is_set():
            try:
                async with self._turn, _within(self._timing.renew_deadline / 2):
                    await self._try_to_acquire()
            except KubeError as error:
                if not (isinstance(error, ApiError) and error.status == 409):  # a rival was quicker
                    self._log.warning("Cannot read or take the Lease; retrying", error=str(error))
            if self.leading:
                self._log.info("Leading", identity=self.identity)
                return
            await self._pause(self._timing.retry_period * random.uniform(1, 1.2))
        raise NotLeader("the candidacy was withdrawn")

    async def hold(self) -> None:
        """Renew until `release` is called. Raises NotLeader as soon as the Lease may be somebody else's."""
        timing, failure = self._timing, "the process was paused or its event loop blocked"
        due = self._certain_until - timing.renew_deadline + timing.retry_period
        try:
            while True:
                await self._pause(min(due, self._certain_until) - _now())
                if self._released.is_set():
                    return
                if not self.leading:
                    raise NotLeader(f"the Lease was not renewed within {timing.renew_deadline:g}s: {failure}")
                due = _now() + timing.retry_period
                try:
                    # Half the deadline at most, which leaves time for another try on another connection.
                    async with self._turn, _within(min(timing.renew_deadline / 2, self._certain_until - _now())):
                        await self._renew()
                    failure = "the process was paused or its event loop blocked"
                except NotLeader:
                    raise
                except KubeError as error:
                    failure = str(error)
                    self._log.warning("Cannot renew the Lease; retrying", error=failure)
        except NotLeader:
            self._certain_until = -math.inf
            raise

    async def release(self, timeout: float = 5) -> None:
        """Close the fence and, if the Lease is ours, free it so that a standby need not wait. Failure is logged."""
        self._released.set()
        try:
            async with _within(timeout), self._turn:
                while self._may_hold and (lease := await self._read()) and _holder(lease) == self.identity:
                    lease["spec"] |= {"holderIdentity": "", "leaseDurationSeconds": 1, "renewTime": _timestamp()}
                    try:
                        await self._client.update(self._path, msgspec.json.encode(lease))
                    except ApiError as error:
                        if error.status != 409:
                            raise
                    else:
                        self._may_hold = False
                        self._log.info("Released the Lease")
        except KubeError as error:
            self._log.warning("Cannot release the Lease; it will expire", error=str(error))

    async def _try_to_acquire(self) -> None:
        lease = await self._read()
        spec = lease["spec"] if lease else {}
        if lease and _holder(lease) not in ("", self.identity):
            if spec != self._rival:
                if _holder(lease) != self._rival.get("holderIdentity"):
                    self._log.info("Standing by", leader=_holder(lease))
                self._rival = spec
                self._wait_for_rival()
        elif self._rival:
            if lease and (spec.get("leaseTransitions") or 0) >= (self._rival.get("leaseTransitions") or 0):
                self._rival_until = -math.inf  # released
            else:
                # Deleted, or restored from a backup, under its holder, who may still believe in it.
                self._wait_for_rival()
            self._rival = {}
        if _now() >= self._rival_until:
            self._certain_until = await self._claim(lease)

    def _wait_for_rival(self) -> None:
        self._rival_until = _now() + (self._rival.get("leaseDurationSeconds") or self._timing.lease_duration)

    async def _renew(self) -> None:
        lease, self._ours = self._ours, None
        if lease is not None:
            try:
                self._extend(await self._claim(lease))
                return
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
        lease = await self._read()
        if lease is not None and _holder(lease) != self.identity:
            raise NotLeader(f"the Lease was taken by {_holder(lease) or 'nobody: its holder was cleared'}")
        self._extend(await self._claim(lease))

    def _extend(self, until: float) -> None:
        if _now() < self._certain_until:  # a fence that has closed stays closed
            self._certain_until = until

    async def _claim(self, lease: _Lease | None) -> float:
        """Write ourselves in, guarded by the resourceVersion read. Returns until when that makes us leader."""
        spec, stamp = dict(lease["spec"]) if lease else {}, _timestamp()
        if spec.get("holderIdentity") != self.identity:
            transitions = (spec.get("leaseTransitions") or 0) + 1 if lease else 0
            spec |= {"holderIdentity": self.identity, "acquireTime": stamp, "leaseTransitions": transitions}
        spec |= {"renewTime": stamp, "leaseDurationSeconds": self._timing.advertised_seconds}
        self._may_hold = True
        sent_at = _now()
        if lease:
            reply = await self._client.update(self._path, msgspec.json.encode(lease | {"spec": spec}))
        else:
            new = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": self._metadata, "spec": spec}
            reply = await self._client.create(self._collection, msgspec.json.encode(new))
        self._ours = _decode(reply)
        return sent_at + self._timing.renew_deadline

    async def _read(self) -> _Lease | None:
        try:
            return _decode(await self._client.get(self._path))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def _pause(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._released.wait()


@contextlib.asynccontextmanager
async def _within(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise TransportError(f"no answer within {seconds:.3g}s") from None


def _decode(body: bytes) -> _Lease:
    try:
        lease = msgspec.json.decode(body, type=_Lease)
    except ValueError as error:
        raise TransportError(f"the reply is not a Lease: {error}") from None
    if lease.get("kind") != "Lease":
        raise TransportError("the reply is not a Lease")
    return {"spec": {}} | lease


def _holder(lease: _Lease) -> str:
    return lease["spec"].get("holderIdentity") or ""


def _now() -> float:
    """Monotonic seconds. Linux's boot clock also counts while the machine is suspended."""
    return time.monotonic() if _BOOT_CLOCK is None else time.clock_gettime(_BOOT_CLOCK)


def _timestamp() -> str:
    return datetime.fromtimestamp(time.time(), UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
