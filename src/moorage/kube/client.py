"""Requests to an API server, in bytes.

    async with connect(await Credentials.load(kubeconfig), registry, qps=40, burst=60) as client:
        reply = await client.patch(path("apps/v1", "deployments", "shop", "web"), b'{"spec":{"replicas":3}}')

A request is repeated only when the server has said that it did nothing (401, 429). Anything else is the caller's to
retry, since only the caller knows whether its write is still right.
"""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import importlib.metadata
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from urllib.parse import quote

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from prometheus_client import CollectorRegistry, Counter
from yarl import URL

from moorage.kube.credentials import Credentials, Identity
from moorage.kube.errors import ApiError, TransportError
from moorage.kube.metrics import Metrics, metrics_in
from moorage.kube.pacing import TokenBucket

Fence = Callable[[], None]
"""Raises, normally NotLeader, to stop a write."""

_THROTTLED_ATTEMPTS = 5
_LONGEST_THROTTLED_WAIT = 10.0  # a longer Retry-After goes to the caller, who may have better things to do
_LONGEST_FIRST_WAIT, _HEAD_START = 1.0, 0.3
_GATHER_SECONDS, _LARGE_CHUNK = 0.02, 2**16
_NETWORK_ERRORS = (aiohttp.ClientError, OSError)  # TimeoutError is an OSError


def path(api_version: str, plural: str, namespace: str = "", name: str = "", subresource: str = "") -> str:
    """The URL path of a collection, an object or a subresource."""
    parts = ["/apis" if "/" in api_version else "/api", api_version]
    if namespace:
        parts += ["namespaces", quote(namespace, safe="")]
    parts += [plural, quote(name, safe=""), subresource]
    return "/".join(filter(None, parts))


@contextlib.asynccontextmanager
async def connect(
    credentials: Credentials, registry: CollectorRegistry, *, qps: float = -1, burst: int = 0, timeout: float = 30
) -> AsyncIterator[Client]:
    """Open a connection pool. `qps` and `burst` are as in `TokenBucket`; `timeout` limits each attempt."""
    budget = TokenBucket(qps, burst)
    session = aiohttp.ClientSession(
        # No limit, so that the Lease never waits for a connection. Callers bound their own concurrency.
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None),
        headers={"Accept": "application/json", "User-Agent": f"moorage/{importlib.metadata.version('moorage')}"},
    )
    async with session, contextlib.AsyncExitStack() as cleanup:
        cleanup.push_async_callback(credentials.close)
        metrics = metrics_in(registry)
        yield Client(_Pool(session, credentials, metrics), metrics, budget, timeout)


@dataclasses.dataclass(frozen=True)
class Client:
    """Every method may raise ApiError, TransportError or CredentialsError, and writes whatever the fence raises."""

    _pool: _Pool
    metrics: Metrics
    _budget: TokenBucket
    _timeout: float
    _fence: Fence | None = None
    _prefix: str = ""
    _goes_first: bool = False
    _is_metadata_only: bool = False

    def metadata_only(self) -> Client:
        """A client whose reads give only each object's metadata. A `get` with a query is taken for a list."""
        return dataclasses.replace(self, _is_metadata_only=True)

    def going_first(self) -> Client:
        """A client without a budget. When it is told 429, the others wait until it has tried again."""
        return dataclasses.replace(self.with_budget(-1, 0), _goes_first=True)

    def through(self, prefix: str) -> Client:
        """A client for the API server behind a proxy path of this one."""
        return dataclasses.replace(self, _prefix=self._prefix + prefix)

    def with_budget(self, qps: float, burst: int) -> Client:
        """A client on the same connections, with a request budget of its own."""
        return dataclasses.replace(self, _budget=TokenBucket(qps, burst))

    def with_fence(self, fence: Fence | None) -> Client:
        """A client on the same connections and budget that calls `fence` at the last moment before each write."""
        return dataclasses.replace(self, _fence=fence)

    async def get(self, path: str, *, timeout: float | None = None) -> bytes:
        return await self._request("GET", path, None, timeout)

    async def create(self, collection: str, body: bytes, *, timeout: float | None = None) -> bytes:
        return await self._request("POST", collection, _Write(body, "application/json", self._fence), timeout)

    async def update(self, path: str, body: bytes, *, timeout: float | None = None) -> bytes:
        return await self._request("PUT", path, _Write(body, "application/json", self._fence), timeout)

    async def patch(self, path: str, body: bytes, *, timeout: float | None = None) -> bytes:
        """Send a JSON merge patch. A `metadata.resourceVersion` in it makes it conditional."""
        return await self._request("PATCH", path, _Write(body, "application/merge-patch+json", self._fence), timeout)

    async def stream(self, path: str, *, silence: float, reuse: bool = True) -> AsyncGenerator[bytes, None]:
        """Yield a long reply as it arrives, giving up after `silence` seconds without a byte. Uses no budget.

        Without `reuse` the connection ends with the reply, and so do its buffers, which never shrink.
        """
        path, identity = self._prefix + path, await self._pool.credentials.current()
        headers = self._accept(is_list=False) + (() if reuse else (("Connection", "close"),))
        try:
            async with asyncio.timeout(min(silence, self._timeout)):
                reply = await self._pool.send("GET", path, None, identity, headers)
            try:
                while True:
                    async with asyncio.timeout(silence):
                        chunk = await reply.content.readany()
                    if not chunk:
                        return
                    yield chunk
                    if len(chunk) < _LARGE_CHUNK:
                        await _let_bytes_gather(reply)
            finally:
                reply.release()  # closes the connection unless the reply was read to its end
        except _NETWORK_ERRORS as error:
            raise self._pool.failed("GET", path, None, error) from error
        except ApiError as error:
            if error.status == 401:
                await self._pool.credentials.replace(identity)
            raise

    def _accept(self, *, is_list: bool) -> tuple[tuple[str, str], ...]:
        if not self._is_metadata_only:
            return ()
        form = f"application/json;as=PartialObjectMetadata{'List' if is_list else ''};g=meta.k8s.io;v=v1"
        return (("Accept", f"{form},application/json"),)

    async def _request(self, method: str, path: str, write: _Write | None, timeout: float | None) -> bytes:
        path, throttled, reauthenticated = self._prefix + path, 0, False
        while True:
            await self._budget.take()
            if not self._goes_first and (pause := self._pool.paused_until - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            identity = await self._pool.credentials.current()
            try:
                return await self._attempt(method, path, write, identity, timeout or self._timeout)
            except ApiError as error:
                wait = 1 if error.retry_after is None else error.retry_after
                if error.status == 429 and self._goes_first:
                    wait = self._pool.pause_others(wait)
                throttled += error.status == 429
                if error.status == 429 and throttled < _THROTTLED_ATTEMPTS and wait <= _LONGEST_THROTTLED_WAIT:
                    await asyncio.sleep(wait * random.uniform(1, 1.25))
                elif error.status == 401 and not reauthenticated and await self._pool.credentials.replace(identity):
                    reauthenticated = True
                else:
                    raise

    async def _attempt(self, method: str, path: str, write: _Write | None, identity: Identity, timeout: float) -> bytes:
        if write is not None:
            write.begin()
        accept = self._accept(is_list="?" in path)
        try:
            async with asyncio.timeout(timeout), await self._pool.send(method, path, write, identity, accept) as reply:
                return await reply.read()
        except _NETWORK_ERRORS as error:
            if write is not None and write.stopped_by:
                raise write.stopped_by from None
            raise self._pool.failed(method, path, write, error) from error


async def _let_bytes_gather(reply: aiohttp.ClientResponse) -> None:
    """Waking for each message of a busy watch costs a quarter more CPU than reading them a few at a time."""
    transport = reply.connection and reply.connection.transport
    if transport is None or transport.is_closing() or not transport.is_reading():
        return
    transport.pause_reading()
    try:
        await asyncio.sleep(_GATHER_SECONDS)
    finally:
        if not transport.is_closing():
            transport.resume_reading()


class _Write(aiohttp.BytesPayload):
    """A request body that checks the fence as it goes out.

    A check before calling aiohttp would be too early: connecting takes time, and other tasks may block the loop
    meanwhile. aiohttp holds the headers back until the body is written, and nothing else runs between this check
    and the socket.
    """

    def __init__(self, body: bytes, content_type: str, fence: Fence | None) -> None:
        super().__init__(body, content_type=content_type)
        self._fence = fence
        self.sent = False
        self.stopped_by: Exception | None = None

    @property
    def consumed(self) -> bool:
        """Keeps aiohttp from resending a PUT whose reply was lost, which would then conflict with itself."""
        return self.sent

    def begin(self) -> None:
        self.sent = False
        if self._fence:
            self._fence()  # spares a connection when the answer is already no

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        if self._fence:
            try:
                self._fence()
            except Exception as refusal:
                self.stopped_by = refusal  # aiohttp reports it as a connection error
                raise
        self.sent = True
        await super().write_with_length(writer, content_length)


class _Pool:
    """The connections, credentials and request counts that clients share."""

    def __init__(self, session: aiohttp.ClientSession, credentials: Credentials, metrics: Metrics) -> None:
        self.credentials = credentials
        self.paused_until = 0.0
        self._session = session
        self._requests = metrics.requests
        self._host = URL(credentials.server).host_port_subcomponent
        self._counters: dict[tuple[int | str, str], Counter] = {}

    async def send(
        self,
        method: str,
        path: str,
        write: _Write | None,
        identity: Identity,
        headers: tuple[tuple[str, str], ...] = (),
    ) -> aiohttp.ClientResponse:
        """Return a successful reply with its body unread."""
        try:
            reply = await self._session.request(
                method,
                URL(self.credentials.server + path, encoded=True),
                data=write,
                headers=identity.headers + headers,
                ssl=identity.tls,
                server_hostname=identity.tls_server_name,
                proxy=identity.proxy,
                allow_redirects=False,
            )
        except BaseException:  # a timeout arrives here as a cancellation
            self._count("<error>", method)
            raise
        self._count(reply.status, method)
        if reply.status < 300:
            return reply
        async with reply:
            raise ApiError.parse(reply.status, await reply.read(), reply.headers.get("Retry-After", ""))

    def pause_others(self, retry_after: float) -> float:
        """Returns how long to wait. A busy server asks for ever longer waits, which a Lease cannot afford."""
        wait = min(retry_after, _LONGEST_FIRST_WAIT)
        self.paused_until = time.monotonic() + wait + _HEAD_START
        return wait

    def failed(self, method: str, path: str, write: _Write | None, error: Exception) -> TransportError:
        if isinstance(error, aiohttp.ClientHttpProxyError):  # its own text shows the proxy's password
            cause = f"the proxy answered {error.status}"
        else:
            cause = str(error) or ("timed out" if isinstance(error, TimeoutError) else type(error).__name__)
        message = f"{method} {self.credentials.server}{path.partition('?')[0]}: {cause}"
        return TransportError(message, maybe_applied=write is not None and write.sent)

    def _count(self, code: int | str, method: str) -> None:
        counter = self._counters.get((code, method))
        if counter is None:
            counter = self._counters[code, method] = self._requests.labels(code, method, self._host)
        counter.inc()
