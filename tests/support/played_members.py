"""Plays the members, and the controllers of Karmada that report on them, for the demo and its test.

It is no model of Karmada: it only makes replicas ready after a while, and keeps each cluster's summary true.
"""

import collections
import contextlib
import json
import time

from moorage.api import binding as binding_api
from moorage.api import resources
from moorage.schema import quantity
from tests.support.plane import CLUSTERS, ApiFailure, path_of


class PlayedMembers:
    def __init__(self, plane, start_seconds):
        self._plane, self._start_seconds = plane, start_seconds
        self._used_by_others = {}
        self._copies = {}
        """By binding and cluster: the replicas that were asked for, since when, and those that were ready before."""

    def step(self):
        used, present = collections.defaultdict(collections.Counter), set()
        for stored in self._plane.bindings():
            binding = binding_api.decode(json.dumps(stored).encode())
            for name, replicas in binding.targets.items():
                used[name].update(resources.demand(binding.pods(replicas)))
                present.add((binding.key, name))
            with self._unless_changed():
                self._report(stored, binding)
        self._copies = {key: copy for key, copy in self._copies.items() if key in present}
        for cluster in self._plane.list(CLUSTERS):
            with self._unless_changed():
                self._summarize(cluster, used[cluster["metadata"]["name"]])

    def _report(self, stored, binding):
        reports = [self._copy(binding, name, replicas) for name, replicas in sorted(binding.targets.items())]
        guard = {"metadata": {"resourceVersion": binding.resource_version}}
        if reports != stored.get("status", {}).get("aggregatedStatus", []):
            self._plane.request("PATCH", f"{path_of(stored)}/status", guard | {"status": {"aggregatedStatus": reports}})
        elif tasks := stored["spec"].get("gracefulEvictionTasks"):
            is_replaced = binding.observed_generation == binding.generation and all(
                each["health"] == "Healthy" for each in reports
            )
            kept = [
                each
                for each in tasks
                if each.get("suppressDeletion") or not (is_replaced or each["purgeMode"] == "Directly")
            ]
            if kept != tasks:
                self._plane.patch(stored, guard | {"spec": {"gracefulEvictionTasks": kept or None}})

    def _copy(self, binding, name, replicas):
        asked, since, ready = self._copies.get((binding.key, name), (None, 0, 0))
        if asked != replicas:
            since, ready = time.monotonic(), min(ready, replicas)
        if time.monotonic() - since >= self._start_seconds:
            ready = replicas
        self._copies[binding.key, name] = replicas, since, ready
        counts = {"replicas": replicas, "readyReplicas": ready, "updatedReplicas": replicas}
        health = "Healthy" if ready == replicas or binding.is_job else "Unhealthy"
        return {
            "clusterName": name,
            "applied": True,
            "health": health,
            "status": {"active": replicas} if binding.is_job else counts,
        }

    def _summarize(self, cluster, used):
        reported = cluster["status"]["resourceSummary"].get("allocated", {})
        amounts = resources.amounts({name: quantity.Quantity(each) for name, each in reported.items()})
        total = collections.Counter(self._used_by_others.setdefault(cluster["metadata"]["name"], amounts)) + used
        if dict(total) != amounts:
            allocated = {name: quantity.canonical(name, total[name]) for name in {*total, *amounts}}
            self._plane.patch_status(cluster, {"resourceSummary": {"allocated": allocated}})

    @contextlib.contextmanager
    def _unless_changed(self):
        try:
            yield
        except ApiFailure as failure:
            if failure.status not in (404, 409):
                raise
