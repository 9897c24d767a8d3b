"""Constant change with every gate on. Fails unless memory and queues stay flat and all ends well."""

import collections
import contextlib
import itertools
import random
import time

from hack.benchmarks import generate, usage
from tests.support import scheduling
from tests.support.plane import ApiFailure, Plane, eventually

CLUSTERS, BINDINGS, CHANGES_A_SECOND, SAMPLES = 50, 500, 40, 10
MOST_GROWTH_MIB, MOST_QUEUED = 5, BINDINGS // 2


def add_arguments(parser):
    parser.add_argument("--minutes", type=float, default=20)


def measure(options):
    with Plane() as plane:
        world = _World(plane)
        scheduler = plane.moorage("scheduler", "--feature-gates=AllAlpha=true", "--kube-api-qps=200")
        eventually(lambda: scheduler.probe("/readyz") == 200, 60)
        samples, began, changes = [], time.monotonic(), 0
        for sample in range(1, SAMPLES + 1):
            while (elapsed := time.monotonic() - began) < options.minutes * 60 * sample / SAMPLES:
                time.sleep(max(0, changes / CHANGES_A_SECOND - elapsed))
                world.change()
                changes += 1
            samples.append(
                {
                    "seconds": round(elapsed),
                    "changes": changes,
                    "mib": usage.mib(scheduler, peak=False),
                    "cpu_seconds": round(usage.cpu_seconds(scheduler)),
                    "queued": round(scheduler.metric("scheduler_pending_bindings", queue="active")),
                    "failing": round(scheduler.metric("scheduler_pending_bindings", queue="unschedulable")),
                    "assumed": round(scheduler.metric("moorage_bindings_assumed")),
                }
            )
            yield samples[-1]
        scheduling.idles(scheduler)
        lost = [
            each
            for each in plane.bindings()
            if not scheduling.is_settled(each) and scheduling.condition(each).get("status") != "False"
        ]
        assert not lost, f"{len(lost)} bindings are neither placed nor refused"
        # The bounded caches take about ten minutes to fill.
        growth = samples[-1]["mib"] - samples[SAMPLES // 2]["mib"]
        assert growth <= MOST_GROWTH_MIB, f"memory grew by {growth} MiB in the second half"
        assert max(each["queued"] for each in samples) <= MOST_QUEUED, "the queue fell behind"
        assert scheduler.stop() == 0


class _World:
    def __init__(self, plane):
        self._plane, self._rng, self._numbers = plane, random.Random(0), itertools.count()
        self._clusters = collections.deque(generate.clusters(CLUSTERS))
        self._bindings = collections.deque(self._new_binding() for _ in range(BINDINGS))
        plane.create(*self._clusters, *self._bindings)

    def change(self):
        weights = {
            self._replace: 20,
            self._scale: 20,
            self._turn_healthy: 30,
            self._heartbeat: 28,
            self._relabel: 1,
            self._rejoin: 1,
        }
        with contextlib.suppress(ApiFailure):
            self._rng.choices(list(weights), list(weights.values()))[0]()

    def _new_binding(self):
        return generate.binding(next(self._numbers), self._rng, CLUSTERS)

    def _replace(self):
        self._plane.delete(self._bindings.popleft())
        self._bindings.append(self._plane.create(self._new_binding()))

    def _scale(self):
        replicas = 10**6 if self._rng.random() < 0.03 else self._rng.randint(1, 12)
        binding = self._rng.choice(self._bindings)
        if binding["spec"]["placement"]["replicaScheduling"].keys() & {"weightPreference"} or replicas <= 12:
            self._plane.patch(binding, {"spec": {"replicas": replicas}})

    def _turn_healthy(self):
        stored = self._plane.get(self._rng.choice(self._bindings))
        members = [
            {"clusterName": name, "health": "Healthy", "status": {"readyReplicas": count}}
            for name, count in scheduling.targets(stored).items()
        ]
        self._plane.patch_status(stored, {"aggregatedStatus": members})

    def _heartbeat(self):
        used = {"cpu": f"{self._rng.randint(0, 9000)}m"}
        self._plane.patch_status(self._rng.choice(self._clusters), {"resourceSummary": {"allocated": used}})

    def _relabel(self):
        cell = str(self._rng.randrange(CLUSTERS // generate.CLUSTERS_IN_A_CELL))
        self._plane.patch(self._rng.choice(self._clusters), {"metadata": {"labels": {"cell": cell}}})

    def _rejoin(self):
        cluster = self._rng.choice(self._clusters)
        self._plane.delete(cluster)
        self._plane.create(cluster)
