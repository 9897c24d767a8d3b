"""Runs a long-lived program: its event loop, its endpoints and its signals.

def run(settings: Settings, invocation: Invocation) -> int:
    async def program(runtime: process.Runtime) -> None:
        runtime.health.add_readiness("caches", lambda: None if loaded() else "still listing")
        await runtime.stop.wait()

    return process.run(settings.endpoints.addresses(), program)
"""

import asyncio
import contextlib
import ctypes
import os
import platform
import resource
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import prometheus_client
import structlog

from moorage import errors
from moorage.kube.client import Client, connect
from moorage.kube.credentials import Credentials
from moorage.kube.errors import CredentialsError
from moorage.runtime import endpoints, loops, version

_M_MMAP_THRESHOLD = -3


@dataclass(frozen=True)
class Runtime:
    stop: asyncio.Event
    """Set by SIGTERM or SIGINT. The program should finish what it has begun, and return."""
    registry: prometheus_client.CollectorRegistry
    health: endpoints.Health

    @contextlib.asynccontextmanager
    async def connected(self, kubeconfig: str, master: str, *, qps: float, burst: int) -> AsyncIterator[Client]:
        try:
            credentials = await Credentials.load(kubeconfig, master)
        except CredentialsError as error:
            raise errors.Failure(str(error)) from error
        async with connect(credentials, self.registry, qps=qps, burst=burst) as client:
            yield client

    async def unless_stopped(self, step: Coroutine[Any, Any, None]) -> bool:
        """Run `step` until it ends or the program is told to stop. Returns whether the program should go on."""
        await first_to_end([step, self.stop.wait()])
        return not self.stop.is_set()


Program = Callable[[Runtime], Awaitable[int | None]]


def run(addresses: endpoints.Addresses, program: Program) -> int:
    """Run `program` to its end and return the exit status: its own, 0 for None, and 1 if it raises."""
    log = structlog.get_logger()
    _allow_many_connections()
    try:
        with loops.runner(_new_loop) as runner:
            return loops.run(runner, _supervise(addresses, program)) or 0
    except errors.UsageError:
        raise
    except errors.Failure as error:
        log.error("Cannot go on", error="; ".join(map(str, error.args)))
    except Exception:
        log.exception("Stopped by an unexpected error")
    return 1


async def first_to_end(coroutines: Sequence[Coroutine[Any, Any, object]]) -> None:
    """Run them until one returns or raises, and cancel the rest."""
    tasks = [asyncio.create_task(each) for each in coroutines]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in ended:
        task.result()


def keep_large_buffers_apart() -> None:
    """A connection reads into buffers of 256 KiB that it hardly touches, and which then cost nothing.

    Left to itself, glibc would soon put them on the heap, which would then fragment and keep growing.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 128 * 1024)


def _allow_many_connections() -> None:
    """Container runtimes may start us with 1,024 files, and there are connections for each member."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # macOS names a limit that it does not grant
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _new_loop() -> asyncio.AbstractEventLoop:
    try:
        import uvloop
    except ImportError:
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()


async def _supervise(addresses: endpoints.Addresses, program: Program) -> int | None:
    runtime = Runtime(stop=asyncio.Event(), registry=endpoints.new_registry(), health=endpoints.Health())
    with _stop_on_signals(runtime.stop):
        structlog.get_logger().info("Starting", version=version.describe("moorage"))
        async with endpoints.serve(addresses, registry=runtime.registry, health=runtime.health):
            return await program(runtime)


@contextlib.contextmanager
def _stop_on_signals(stop: asyncio.Event) -> Iterator[None]:
    """Plain handlers rather than the loop's, so that a second signal works even when the loop is stuck."""
    loop = asyncio.get_running_loop()
    signalled = False

    def begin_stopping(number: int) -> None:
        structlog.get_logger().info("Stopping; another signal ends at once", signal=signal.Signals(number).name)
        stop.set()

    def handle(number: int, _frame: object) -> None:
        nonlocal signalled
        if signalled:
            # The default action would do nothing to process 1 of a container.
            os._exit(128 + number)
        signalled = True
        loop.call_soon_threadsafe(begin_stopping, number)

    previous = {number: signal.signal(number, handle) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
