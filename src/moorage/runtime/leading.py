"""The life of a program that watches the control plane and works while it leads: the scheduler, the descheduler.

    async with leading.connected(settings.api, runtime) as client:
        await leading.run(client, mirror, settings.election, runtime, work)

Standbys watch too. That makes them ready, which a rolling update waits for, and lets them take over at once.
"""

import asyncio
import contextlib
import gc
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from typing import Any

from moorage import errors
from moorage.api import binding, cluster
from moorage.cli.groups import service
from moorage.decision.mirror import Mirror
from moorage.kube import lease
from moorage.kube.client import Client, connect
from moorage.kube.credentials import Credentials
from moorage.kube.errors import CredentialsError, NotLeader
from moorage.kube.watch import Watch
from moorage.runtime.process import Runtime

Work = Callable[[Client], Coroutine[Any, Any, None]]
"""Gets a client that cannot write without the Lease. Returns after `runtime.stop`, with its writes finished."""


@contextlib.asynccontextmanager
async def connected(api: service.ApiConnection, runtime: Runtime) -> AsyncIterator[Client]:
    try:
        credentials = await Credentials.load(api.kubeconfig, api.master)
    except CredentialsError as error:
        raise errors.Failure(str(error)) from error
    async with connect(credentials, runtime.registry, qps=api.kube_api_qps, burst=api.kube_api_burst) as client:
        yield client


async def run(
    client: Client, mirror: Mirror, election: service.LeaderElection | None, runtime: Runtime, work: Work
) -> None:
    """Load the caches, take the Lease unless `election` is None or off, and work. Raises Failure if it is lost."""
    watches: dict[str, Watch[Any]] = {
        "clusters": Watch(client, cluster.PATH, cluster.decode, mirror.clusters),
        "resourcebindings": Watch(client, binding.NAMESPACED_PATH, binding.decode, mirror.resource_bindings),
        "clusterresourcebindings": Watch(
            client, binding.CLUSTER_PATH, binding.decode, mirror.cluster_resource_bindings
        ),
    }

    def unready() -> str | None:
        listing = [name for name, watch in watches.items() if not watch.synced.is_set()]
        return f"still listing {', '.join(listing)}" if listing else None

    async def loaded() -> None:
        for watch in watches.values():
            await watch.synced.wait()

    async def lead() -> None:
        # A process that cannot see the bindings must not keep one that can from leading.
        if not await _unless_stopped(loaded(), runtime):
            return
        gc.freeze()  # Otherwise each full collection walks every module and every cached object.
        if election and election.leader_elect:
            await _as_leader(client, election, runtime, work)
        else:
            await work(client)

    runtime.health.add_readiness("caches", unready)
    await _first_to_end([lead(), *(watch.run() for watch in watches.values())])


async def _as_leader(client: Client, election: service.LeaderElection, runtime: Runtime, work: Work) -> None:
    timing = lease.Timing(
        election.leader_elect_lease_duration, election.leader_elect_renew_deadline, election.leader_elect_retry_period
    )
    namespace, name = election.leader_elect_resource_namespace, election.leader_elect_resource_name
    elector = lease.Elector(client, namespace, name, timing)
    try:
        if await _unless_stopped(elector.acquire(), runtime):
            await _first_to_end([work(client.with_fence(elector.fence)), elector.hold()])
    except NotLeader as error:
        raise errors.Failure(f"leaderelection lost: {error}") from None
    await elector.release()


async def _unless_stopped(step: Coroutine[Any, Any, None], runtime: Runtime) -> bool:
    await _first_to_end([step, runtime.stop.wait()])
    return not runtime.stop.is_set()


async def _first_to_end(coroutines: Sequence[Coroutine[Any, Any, object]]) -> None:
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
