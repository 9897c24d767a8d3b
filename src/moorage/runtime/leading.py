"""The life of a program that watches the control plane and works while it leads: the scheduler, the descheduler.

Standbys watch too. That makes them ready, which a rolling update waits for, and lets them take over at once.
"""

import asyncio
import gc
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

import structlog

from moorage import errors, garbage
from moorage.decision.mirror import Mirror
from moorage.kube import karmada_version, lease
from moorage.kube.client import Client
from moorage.kube.errors import NotLeader
from moorage.kube.watch import why_not_current
from moorage.runtime.detected_version import DetectedVersion
from moorage.runtime.process import Runtime, first_to_end, keep_large_buffers_apart

Work = Callable[[Client], Coroutine[Any, Any, None]]
"""Gets a client that cannot write without the Lease. Returns after `runtime.stop`, with its writes finished."""


class Election(NamedTuple):
    namespace: str
    name: str
    timing: lease.Timing


async def run(
    client: Client,
    mirror: Mirror,
    election: Election | None,
    runtime: Runtime,
    detected: DetectedVersion | None,
    work: Work,
) -> None:
    """Load the caches, take the Lease unless `election` is None, and work. Raises Failure if it is lost.

    `detected` is None if a flag names Karmada's version.
    """
    watches, started = mirror.watches(client), asyncio.Event()

    async def loaded() -> None:
        for watch in watches.values():
            await watch.synced.wait()
        await mirror.workloads.loaded_or_failing()
        await mirror.inventories.refresh()

    async def poll() -> None:
        await started.wait()
        await mirror.decider.poll()
        await asyncio.Future()

    async def work_when_loaded(writer: Client) -> None:
        if detected and not await runtime.unless_stopped(detected.confirm()):
            return
        # A standby may get the Lease while it is still listing again after a restore of etcd.
        if await runtime.unless_stopped(loaded()):
            await work(writer)

    async def lead() -> None:
        # A process that cannot see the bindings must not keep one that can from leading.
        with garbage.rarely_collected():
            if not await runtime.unless_stopped(loaded()):
                return
        if not await runtime.unless_stopped(mirror.decider.start()):
            return
        started.set()
        if not detected and (mismatch := await karmada_version.mismatch(client, mirror.decider.karmada)):
            structlog.get_logger().warning(mismatch)
        gc.freeze()  # Otherwise each full collection walks every module and every cached object.
        keep_large_buffers_apart()
        working = _as_leader(client, election, runtime, work_when_loaded) if election else work_when_loaded(client)
        await (first_to_end([working, detected.watch()]) if detected else working)

    runtime.health.add_readiness("caches", lambda: why_not_current(watches))
    following = [mirror.workloads.run(client), mirror.inventories.run(), *(watch.run() for watch in watches.values())]
    await first_to_end([lead(), poll(), *following])


async def _as_leader(client: Client, election: Election, runtime: Runtime, work: Work) -> None:
    elector = lease.Elector(client, *election)
    try:
        if await runtime.unless_stopped(elector.acquire()):
            await first_to_end([work(client.with_fence(elector.fence)), elector.hold()])
    except NotLeader as error:
        raise errors.Failure(f"leaderelection lost: {error}") from None
    await elector.release()
