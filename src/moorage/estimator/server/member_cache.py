"""Keeps a `Member` in step with the member cluster's API server."""

import asyncio
import itertools
from collections.abc import Callable, Iterable
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from moorage.estimator.member import autoscalers, devices, objects
from moorage.estimator.member.device_classes import DeviceClass
from moorage.estimator.member.limit_ranges import reduce_limit_range
from moorage.estimator.member.pods import reduce_pod
from moorage.estimator.member.quotas import reduce_quota
from moorage.estimator.member.state import Member
from moorage.estimator.member.workloads import revision_of
from moorage.estimator.server.owners import Owners
from moorage.kube.client import Client, path
from moorage.kube.watch import Failure, Watch, why_not_current

_Object = TypeVar("_Object")
_Kept = TypeVar("_Kept")
_Kept_contra = TypeVar("_Kept_contra", contravariant=True)

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_DEVICES = "resource.k8s.io/v1"
_OBJECTS_BETWEEN_CALLS, _LOOK_EVERY = 200, 0.02
# Among many members, resuming watches is most of the idle work. Two kinds are enough to notice a dead or restored one.
_WATCH_SECONDS, _OTHER_WATCH_SECONDS = {"nodes": (90, 120), "pods": (90, 120)}, (300, 600)


class Store(Protocol[_Kept_contra]):
    def keys(self) -> Iterable[str]: ...
    def put(self, key: str, kept: _Kept_contra, /) -> None: ...
    def remove(self, key: str, /) -> None: ...


class Feed(Generic[_Kept]):
    """Carries one kind of object from JSON into its store, keeping only what `reduce` returns."""

    def __init__(self, kind: type[_Object], reduce: Callable[[_Object], _Kept], store: Store[_Kept]) -> None:
        parse = msgspec.json.Decoder(kind).decode
        self.decode: Callable[[bytes], _Kept] = lambda data: reduce(parse(data))
        self._store = store

    async def replace(self, listed: dict[str, _Kept], unreadable: set[str]) -> None:
        # Calls are answered meanwhile. Adding before removing makes those answers too low rather than too high.
        steps = itertools.count(1)
        for key, kept in listed.items():
            self._store.put(key, kept)
            if next(steps) % _OBJECTS_BETWEEN_CALLS == 0:
                await asyncio.sleep(0)
        for key in list(self._store.keys()):
            if key not in listed and key not in unreadable:
                self._store.remove(key)
            if next(steps) % _OBJECTS_BETWEEN_CALLS == 0:
                await asyncio.sleep(0)

    def changed(self, key: str, kept: _Kept) -> None:
        self._store.put(key, kept)

    def deleted(self, key: str) -> None:
        self._store.remove(key)


def feeds_of(member: Member) -> dict[str, Feed[Any]]:
    """By the path of the collection that each one reads."""
    return {
        path("v1", "nodes"): Feed(objects.Node, lambda node: node, member.nodes),
        path("v1", "pods"): Feed(objects.Pod, reduce_pod, member.pods),
        path("v1", "resourcequotas"): Feed(objects.ResourceQuota, reduce_quota, member.quotas),
        path("v1", "limitranges"): Feed(objects.LimitRange, reduce_limit_range, member.limit_ranges),
        path("apps/v1", "deployments"): Feed(objects.Templated, revision_of, member.workloads.deployments),
        path("apps/v1", "replicasets"): Feed(objects.Templated, revision_of, member.workloads.replica_sets),
    }


def optional_feeds_of(member: Member) -> dict[tuple[str, str], Feed[Any]]:
    """By collection and field selector. A member may lack any of these, and a role may."""
    growth, held = member.growth, member.devices
    events = {
        (path("v1", "events"), f"source={source}"): Feed(autoscalers.Event, autoscalers.reduce_event, signs)
        for source, signs in growth.signs.items()
    }
    status = path("v1", "configmaps"), f"metadata.name={autoscalers.STATUS_NAME}"
    return events | {
        status: Feed(autoscalers.ConfigMap, autoscalers.reduce_status, growth.statuses),
        (path("karpenter.sh/v1", "nodepools"), ""): Feed(
            autoscalers.NodePoolObject, autoscalers.reduce_node_pool, growth.node_pools
        ),
        (path(_DEVICES, "deviceclasses"), ""): Feed(DeviceClass, lambda it: it, held.classes),
        (path(_DEVICES, "resourceslices"), ""): Feed(devices.Slice, lambda it: it, held.slices),
        (path(_DEVICES, "resourceclaims"), ""): Feed(devices.Claim, lambda it: it, held.claims),
    }


class MemberCache:
    """Watches for as long as its context lasts."""

    def __init__(self, api: Client, *, quotas: bool, among_many: bool = False) -> None:
        self.member = Member()
        self.owners = Owners(api)
        self._watches: dict[str, Watch[Any]] = {}
        for collection, feed in feeds_of(self.member).items():
            resource = collection.rpartition("/")[2]
            if quotas or resource != "resourcequotas":
                selector = _UNFINISHED if resource == "pods" else ""
                lasts = _WATCH_SECONDS.get(resource, _OTHER_WATCH_SECONDS) if among_many else None
                self._watches[resource] = Watch(api, collection, feed.decode, feed, selector, lasts=lasts)
        lasts = _OTHER_WATCH_SECONDS if among_many else None
        self._optional = {
            where: Watch(api, where[0], feed.decode, feed, where[1], optional=True, lasts=lasts)
            for where, feed in optional_feeds_of(self.member).items()
        }
        of_devices = [watch for (where, _), watch in self._optional.items() if _DEVICES in where]
        of_growth = [watch for watch in self._optional.values() if watch not in of_devices]
        self.member.devices.are_known = lambda: all(it.synced.is_set() and not it.refused_with for it in of_devices)
        self.member.growth.is_known = lambda: all(it.synced.is_set() and it.refused_with != 403 for it in of_growth)

    async def __aenter__(self) -> None:
        self._tasks = [
            asyncio.create_task(watch.run()) for watch in (*self._watches.values(), *self._optional.values())
        ]

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)

    async def loaded(self) -> None:
        for watch in self._watches.values():
            await watch.synced.wait()
        while not all(watch.synced.is_set() or watch.failure for watch in self._optional.values()):  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_EVERY)

    def why_not_current(self) -> str | None:
        return why_not_current(self._watches)

    def failure(self) -> Failure | None:
        """Of the watch that has been failing the longest."""
        failures = (watch.failure for watch in self._watches.values() if watch.failure)
        return min(failures, key=lambda failure: failure.since, default=None)

    def count_objects(self) -> int:
        """Those that it holds, or that it is reading to hold in their place."""
        return max(self.member.count_objects(), sum(watch.being_listed for watch in self._watches.values()))
