"""Follows the Cluster objects, and keeps a `ProxiedMember` for each."""

import asyncio
import dataclasses
import functools
from collections.abc import Collection
from urllib.parse import urlencode

import grpc
from prometheus_client import CollectorRegistry

from moorage.api import cluster as cluster_api
from moorage.estimator.server.member_cache import MemberCache
from moorage.estimator.server.members import NotProxied, Refusal, not_known
from moorage.estimator.server.metrics import MemberStates
from moorage.estimator.server.proxied_member import ProxiedMember, Rules
from moorage.kube.client import Client
from moorage.kube.errors import ApiError, KubeError
from moorage.kube.watch import Watch

_LOADING_AT_ONCE = 4


class InvalidSelector(ValueError):
    pass


@dataclasses.dataclass(frozen=True, slots=True)
class _Seen:
    uid: str
    why_down: str
    is_pull: bool


@dataclasses.dataclass(frozen=True, slots=True)
class _Followed:
    seen: _Seen
    member: ProxiedMember
    task: asyncio.Task[None] | None


def _see(data: bytes) -> _Seen:
    cluster = cluster_api.decode(data)
    why = "is being removed" if cluster.terminating else "" if cluster.ready else "is not ready"
    return _Seen(cluster.uid, why and f"its Cluster {why}", cluster.sync_mode == "Pull")


class AllMembers:
    """Watches for as long as its context lasts. It is the sink of its own watch."""

    def __init__(self, karmada: Client, selector: str, rules: Rules, registry: CollectorRegistry) -> None:
        self._karmada, self._selector, self._rules = karmada, selector, rules
        self._watch = Watch(karmada, cluster_api.PATH, _see, self, label_selector=selector)
        self._followed: dict[str, _Followed] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._turns = asyncio.Semaphore(_LOADING_AT_ONCE)
        self._states = MemberStates(registry)

    async def __aenter__(self) -> None:
        self._keep(asyncio.create_task(self._watch.run()))

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def loaded(self) -> None:
        """Waits for the Clusters, and for no member. Raises `InvalidSelector`, of which the API server is the judge."""
        while self._selector and not self._watch.synced.is_set():
            try:
                await self._karmada.get(
                    f"{cluster_api.PATH}?{urlencode({'labelSelector': self._selector, 'limit': 1})}"
                )
                break
            except KubeError as error:
                if isinstance(error, ApiError) and error.status == 400:
                    raise InvalidSelector(str(error)) from None
                await asyncio.sleep(1)  # The watch reports it.
        await self._watch.synced.wait()

    def why_not_current(self) -> str | None:
        return None if self._watch.synced.is_set() else "still listing clusters"

    def names(self) -> Collection[str]:
        return self._followed.keys()

    def cache_of(self, cluster: str) -> MemberCache:
        if (followed := self._followed.get(cluster)) is None:
            among = f" that matches {self._selector}" if self._selector else ""
            raise Refusal(f"there is no Cluster {cluster}{among}", grpc.StatusCode.NOT_FOUND)
        if followed.member.state == "not_proxied":
            raise NotProxied(
                f"the proxy does not reach it: {followed.member.reason}", grpc.StatusCode.FAILED_PRECONDITION
            )
        if followed.member.cache is None:
            raise not_known(followed.member.reason)
        return followed.member.cache

    def replace(self, objects: dict[str, _Seen], unreadable: set[str]) -> None:
        for name in self._followed.keys() - objects.keys() - unreadable:
            self.deleted(name)
        for name, seen in objects.items():
            self.changed(name, seen)

    def changed(self, name: str, seen: _Seen) -> None:
        if name in self._followed and self._followed[name].seen == seen:
            return
        self.deleted(name)
        member = ProxiedMember(
            name,
            self._karmada,
            self._rules,
            self._turns,
            functools.partial(self._states.set, name),
            is_pull=seen.is_pull,
        )
        if seen.why_down:
            member.enter("down", seen.why_down)
        else:
            member.enter("loading", "it is still being read")
        task = None if seen.why_down else self._keep(asyncio.create_task(member.follow()))
        self._followed[name] = _Followed(seen, member, task)

    def deleted(self, name: str) -> None:
        if followed := self._followed.pop(name, None):
            self._states.forget(name)
            if followed.task:
                followed.task.cancel()

    def _keep(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
