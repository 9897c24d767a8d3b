"""What Moorage depends on of Karmada's controllers: dispatching, status, summaries, evictions and their tasks."""

import asyncio
import collections
import datetime
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn

from moorage.api import jobs, wire
from moorage.api.binding import Binding, Key
from moorage.clock import Clock
from moorage.schema import quantity
from moorage.simulation import members
from moorage.simulation.api import ApiServer, Object
from moorage.simulation.members import Member, Report, Timing

_PAUSE, _EVICTION_TIMEOUT, _ROUNDING = 0.25, 600, 1e-6


class Controllers:
    def __init__(self, api: ApiServer, timing: Timing, clock: Clock) -> None:
        self._api, self._timing, self._clock = api, timing, clock
        self.members: dict[str, Member] = {}
        self.on_eviction: Callable[[Key, str], None] = lambda _key, _cluster: None
        self._unhealthy_since: dict[tuple[Key, str], float] = {}
        self._watched: dict[Key, None] = {}
        """The bindings that have an eviction task, or a policy under which they may get one."""
        self._unsummarized: set[str] = set()
        self._has_work, self._has_news = asyncio.Event(), asyncio.Event()
        api.on_binding, api.on_cluster = self._binding_changed, self._cluster_changed

    def member(self, name: str) -> Member:
        if name not in self.members:
            self.members[name] = Member(name, self._timing, self._clock, functools.partial(self._reported, name))
            self.members[name].on_pods = functools.partial(self._summarize_later, name)
        return self.members[name]

    def evict(self, key: Key, cluster: str, reason: str) -> None:
        self.on_eviction(key, cluster)
        body, replicas = self._api.bodies[key], self._api.bindings[key].targets[cluster]
        task = {"fromCluster": cluster, "purgeMode": "Gracefully", "reason": reason, "replicas": replicas}
        staying = [each for each in body["spec"]["clusters"] if each["name"] != cluster]
        after = list((tasks(body) | {cluster: task}).values())
        self._api.change(key, {"spec": {"clusters": staying or None, "gracefulEvictionTasks": after}})

    async def run(self) -> None:
        """Both sleep while there is nothing to do, or a week would take hours."""
        await asyncio.gather(self._evict(), self._report())

    async def _evict(self) -> NoReturn:
        while True:
            await self._next_beat(self._has_work, min(_PAUSE, self._timing.summary))
            repels = any(it.effect == "NoExecute" for each in self._api.clusters.values() for it in each.taints)
            for key in list(self._api.bindings if repels else self._watched):
                binding = self._api.bindings[key]
                if binding.evicting:
                    kept = tasks_to_keep(self._api.bodies[key], self._clock.now())
                    self._api.change(key, {"spec": {"gracefulEvictionTasks": kept or None}})
                for cluster in binding.targets:
                    if reason := self._reason_to_evict(binding, cluster):
                        self.evict(key, cluster, reason)
            if repels or self._watched:
                self._has_work.set()

    async def _report(self) -> NoReturn:
        while True:
            await self._next_beat(self._has_news, self._timing.summary)
            self.summarize(sorted(self._unsummarized))
            self._unsummarized.clear()
            self._has_news.clear()

    async def _next_beat(self, wanted: asyncio.Event, period: float) -> None:
        await wanted.wait()
        await asyncio.sleep(period - (self._clock.monotonic() + _ROUNDING) % period + _ROUNDING)
        wanted.clear()

    def _summarize_later(self, name: str) -> None:
        self._unsummarized.add(name)
        self._has_news.set()

    def _cluster_changed(self, name: str) -> None:
        self._has_work.set()
        self._summarize_later(name)

    def summarize(self, names: Iterable[str] = ()) -> None:
        for name in names or self.members:
            if (member := self.members.get(name)) and member.is_up and name in self._api.clusters:
                old = self._api.bodies[name]["status"]["resourceSummary"]
                used = {"allocated": member.used(pending=False), "allocating": member.used(pending=True)}
                if member.grown_at:
                    used["allocatable"] = sum(
                        (collections.Counter(it.node) for it in member.shapes), collections.Counter()
                    )
                patch = {
                    part: dict.fromkeys(old.get(part, ())) | _quantities(each) or None for part, each in used.items()
                }
                self._api.change(name, {"status": {"resourceSummary": patch}})

    def _reason_to_evict(self, binding: Binding, name: str) -> str:
        cluster, tolerations = self._api.clusters.get(name), binding.placement and binding.placement.cluster_tolerations
        if cluster and any(each.effect == "NoExecute" and each.repels(tolerations or ()) for each in cluster.taints):
            return "TaintUntolerated"
        if (tolerated := binding.failover.unhealthy_seconds) is None:
            return ""
        if not any(each.cluster == name and each.health == "Unhealthy" for each in binding.members):
            self._unhealthy_since.pop((binding.key, name), None)
            return ""
        since = self._unhealthy_since.setdefault((binding.key, name), self._clock.now())
        return "ApplicationFailure" if self._clock.now() - since > tolerated else ""

    def _binding_changed(self, old: Binding | None, new: Binding | None) -> None:
        if new and (new.evicting or new.failover.unhealthy_seconds is not None):
            self._watched[new.key] = None
            self._has_work.set()
        elif old:
            self._watched.pop(old.key, None)
        if new is None:
            for member in self.members.values():
                if old:
                    member.order(old, None)
            return
        if old is None:
            self._adopt(new)
        directly = {
            name for name, task in tasks(self._api.bodies[new.key]).items() if task.get("purgeMode") == "Directly"
        }
        # No new copy starts while one that is purged directly is still reported.
        waits = any(each.cluster in directly for each in new.members)
        for name, member in self.members.items():
            is_kept = name in new.evicting and name not in directly and name not in new.targets
            if not is_kept and not (waits and name in new.targets):
                member.order(new, new.targets.get(name))

    def _adopt(self, binding: Binding) -> None:
        for name, count in binding.targets.items():
            self.member(name).adopt(binding, count, is_finished=name in jobs.finished_in(binding))
        for each in binding.members if members.reports(binding) else ():
            if each.cluster not in binding.targets:
                asyncio.get_running_loop().call_later(self._timing.lag(), self._drop_report, each.cluster, binding.key)

    def _drop_report(self, cluster: str, key: Key) -> None:
        """One from before the simulation began, of a copy that is gone."""
        copy = self.member(cluster).copies.get(key)
        if copy is None or copy.reported is None or copy.reports:
            self._reported(cluster, key, None)

    def _reported(self, cluster: str, key: Key, report: Report | None) -> None:
        if key in self._api.bodies:
            stored = self._api.bodies[key].get("status", {}).get("aggregatedStatus", ())
            by_cluster = {each["clusterName"]: each for each in stored} | {cluster: report}
            listed = [each for _, each in sorted(by_cluster.items()) if each]
            self._api.change(key, {"status": {"aggregatedStatus": listed}})


def tasks(binding: Object) -> dict[str, Object]:
    return {task["fromCluster"]: task for task in binding["spec"].get("gracefulEvictionTasks") or ()}


def tasks_to_keep(binding: Object, now: float) -> list[Object]:
    """What the graceful eviction controller leaves of the tasks. It believes any `Healthy`, however old."""
    status = binding.get("status", {})
    health = {each["clusterName"]: each.get("health") for each in status.get("aggregatedStatus", ())}
    is_scheduled = status.get("schedulerObservedGeneration") == binding["metadata"]["generation"]
    targets = binding["spec"].get("clusters") or ()
    looks_done = is_scheduled and all(health.get(each["name"]) == "Healthy" for each in targets)

    def lasts(task: Object) -> bool:
        if "suppressDeletion" in task:
            return bool(task["suppressDeletion"])
        age = int(now) - (wire.epoch(task["creationTimestamp"]) or 0)
        return not looks_done and age <= task.get("gracePeriodSeconds", _EVICTION_TIMEOUT)

    stamp = {"creationTimestamp": wire.timestamp(datetime.datetime.fromtimestamp(now, datetime.UTC))}
    return [stamp | task for task in tasks(binding).values() if "creationTimestamp" not in task or lasts(task)]


def _quantities(amounts: Mapping[str, int]) -> dict[str, Any]:
    return {name: quantity.canonical(name, amount) for name, amount in amounts.items()}
