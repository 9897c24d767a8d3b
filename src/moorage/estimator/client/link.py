"""The connection to one estimator, and its circuit breaker.

A link is up, down, or in its first attempt after a start or a lost connection. Questions wait only for that first
attempt; while the link is down they fail at once. An estimator that runs into the deadline twice in a row is put down,
and comes up again only when it has answered that same question in time in the background.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Literal, NamedTuple

import grpc
import structlog

from moorage.estimator import wire
from moorage.estimator.client.addresses import Address, Unreachable
from moorage.estimator.client.dialling import dial
from moorage.estimator.client.settings import Settings

Result = Literal["success", "error", "timeout", "unavailable", "skipped"]
Reply = tuple[Result, bytes]

_FIRST_PAUSE = 0.1
# An estimator works on one at a time, so more would only spend their time in its queue.
_LARGE_CALLS_AT_ONCE = 8
_STEADY_AFTER = 2.0
_REPEAT_WARNING_AFTER = 300.0
_MOST_WARNINGS = 20  # different ones, in that time

log = structlog.get_logger()


class Call(NamedTuple):
    method: str
    request: bytes
    metadata: tuple[tuple[str, str], ...] = ()
    """The first entry names the workload."""
    namespace: str = ""
    """The workload's. The answer depends on no more of its name."""


class Link:
    def __init__(
        self,
        about: Mapping[str, str],
        settings: Settings,
        *,
        discover: Callable[[], Awaitable[list[Address]]],
        longest_pause: Callable[[], float],
    ) -> None:
        """`about` names the estimator in the log."""
        self._about = about
        self._settings = settings
        self._discover = discover
        self._longest_pause = longest_pause
        self._channel: grpc.aio.Channel | None = None
        self._attempted = asyncio.Event()
        self._broken = asyncio.Event()
        self._timed_out_at: float | None = None  # since the last answer
        self._too_slow_for: Call | None = None
        self._in_flight: set[asyncio.Future[None]] = set()
        self._asked: dict[Hashable, asyncio.Task[Reply]] = {}
        self._turns = asyncio.Semaphore(_LARGE_CALLS_AT_ONCE)
        self._stubs: dict[str, grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]] = {}
        self._warned_at: dict[str, float] = {}
        self.describes = True
        """False once this connection has shown that the estimator lacks our methods for that."""

    @property
    def is_up(self) -> bool:
        return self._channel is not None

    @property
    def is_down(self) -> bool:
        return self._channel is None and self._attempted.is_set()

    def ask(self, call: Call) -> asyncio.Task[Reply]:
        """Failures are logged, not raised. Those who ask the same meanwhile share the task, so do not cancel it."""
        key = (call.method, call.request, call.namespace, call.metadata[1:])
        if (task := self._asked.get(key)) is None:
            task = self._asked[key] = asyncio.create_task(self._ask(call, key))
        return task

    async def _ask(self, call: Call, key: Hashable) -> Reply:
        try:
            if call.method not in (wire.MANY, wire.INVENTORIES, wire.LAYOUTS):
                return await self._call(call)
            async with self._turns:
                return await self._call(call)
        finally:
            del self._asked[key]

    async def _call(self, call: Call) -> Reply:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._settings.timeout
        if not self._attempted.is_set():
            await self._await_attempt(deadline)
        if (channel := self._channel) is None:
            return "unavailable", b""
        self._in_flight.add(ended := loop.create_future())
        sent_at = loop.time()
        try:
            reply = await self._stub(channel, call.method)(
                call.request, timeout=deadline - sent_at, metadata=call.metadata
            )
        except grpc.aio.AioRpcError as error:
            return self._failed(channel, call, sent_at, error), b""
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return "unavailable", b""  # how grpc reports that the channel was closed under a call
        finally:
            self._in_flight.remove(ended)
            ended.set_result(None)
        self._timed_out_at = None
        return "success", reply

    def _stub(self, channel: grpc.aio.Channel, method: str) -> "grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]":
        if method not in self._stubs:
            self._stubs[method] = channel.unary_unary(wire.path_of(method))
        return self._stubs[method]

    async def keep_connected(self) -> None:
        pause = _FIRST_PAUSE
        try:
            while True:
                try:
                    if await self._connect_and_serve() >= _STEADY_AFTER:
                        pause = _FIRST_PAUSE
                        continue
                except Unreachable as reason:
                    self.warn("Estimator is unreachable; going on without it", str(reason))
                except Exception:
                    log.exception("Connecting to an estimator failed unexpectedly", **self._about)
                self._attempted.set()
                await asyncio.sleep(pause * random.uniform(0.8, 1.0))
                pause = min(2 * pause, self._longest_pause())
        finally:
            self._attempted.set()

    async def _await_attempt(self, deadline: float) -> None:
        try:
            async with asyncio.timeout_at(deadline):
                await self._attempted.wait()
        except TimeoutError:
            self._attempted.set()
            self.warn("Estimator is unreachable; going on without it", "still connecting at the deadline")

    async def _connect_and_serve(self) -> float:
        """Returns for how many seconds the link was up."""
        reasons = []
        for address in await self._discover():
            try:
                async with dial(address, self._settings) as channel:
                    self._stubs.clear()
                    await self._try_the_slow_call(channel)
                    log.info("Connected to the estimator", address=str(address), **self._about)
                    return await self._serve(channel)
            except Unreachable as reason:
                reasons.append(str(reason))
        raise Unreachable("; ".join(dict.fromkeys(reasons)))

    async def _try_the_slow_call(self, channel: grpc.aio.Channel) -> None:
        if call := self._too_slow_for:
            try:
                await self._stub(channel, call.method)(
                    call.request, timeout=self._settings.timeout, metadata=call.metadata
                )
            except grpc.aio.AioRpcError as error:
                if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                    raise Unreachable(f"it still takes more than {self._settings.timeout:g}s to answer") from error
            self._too_slow_for = None

    async def _serve(self, channel: grpc.aio.Channel) -> float:
        loop = asyncio.get_running_loop()
        began = loop.time()
        self._broken.clear()
        self._warned_at.clear()
        self.describes = True
        self._timed_out_at = None
        self._channel = channel
        self._attempted.set()
        watcher = asyncio.ensure_future(channel.wait_for_state_change(grpc.ChannelConnectivity.READY))
        watcher.add_done_callback(lambda _: self._break(channel))
        try:
            await self._broken.wait()
            lasted = loop.time() - began
            # A server that is shutting down still answers the calls it has taken.
            if self._in_flight:
                await asyncio.wait(self._in_flight)
            return lasted
        finally:
            self._channel = None
            watcher.cancel()

    def _break(self, channel: grpc.aio.Channel) -> None:
        if channel is self._channel:
            self._channel = None
            self._broken.set()
            # After an estimator's rollout another one is usually there at once: that is worth waiting for.
            if not self._too_slow_for:
                self._attempted.clear()

    def _failed(self, channel: grpc.aio.Channel, call: Call, sent_at: float, error: grpc.aio.AioRpcError) -> Result:
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            self.warn("Lost the estimator during a call; going on without its answer", error.details() or "")
            self._break(channel)
            return "unavailable"
        if error.code() == grpc.StatusCode.UNIMPLEMENTED and call.method in (wire.INVENTORIES, wire.LAYOUTS):
            self.describes = False
            return "skipped"
        if error.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
            self.warn("Estimator refused a question", f"{call.method}: {error.code().name}: {error.details()}")
            return "error"
        self.warn("Estimator is slow; going on without its answer", f"no answer in {self._settings.timeout:g}s")
        # Calls that overlap count as one: a single pause, on either side, makes them all late.
        if self._timed_out_at is None:
            self._timed_out_at = asyncio.get_running_loop().time()
        elif sent_at >= self._timed_out_at and channel is self._channel:
            self._too_slow_for = call
            self._break(channel)
        return "timeout"

    def warn(self, message: str, reason: str) -> None:
        now = asyncio.get_running_loop().time()
        self._warned_at = {text: at for text, at in self._warned_at.items() if now - at < _REPEAT_WARNING_AFTER}
        if reason not in self._warned_at and len(self._warned_at) < _MOST_WARNINGS:
            self._warned_at[reason] = now
            log.warning(message, reason=reason, **self._about)
