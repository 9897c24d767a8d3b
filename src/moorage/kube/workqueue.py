"""The `workqueue_*` metrics that dashboards expect of a Kubernetes controller."""

import time
from collections.abc import Hashable

from prometheus_client import CollectorRegistry

from moorage.meters import Meters

_BUCKETS = (1e-8, 10, 12)


class QueueMetrics:
    def __init__(self, registry: CollectorRegistry, queue: str) -> None:
        meters, by = Meters(registry, "workqueue_"), {"name": queue, "controller": queue}
        self.adds = meters.counter("adds_total", "Bindings that became ready to be handled.", *by).labels(**by)
        self.retries = meters.counter("retries_total", "Failures that will be tried again.", *by).labels(**by)
        depth = meters.gauge("depth", "Bindings that are ready to be handled.", *by, "priority")
        self.depth = depth.labels(**by, priority="")
        self._waited = meters.seconds("queue", "Time from being ready to being handled.", _BUCKETS, *by).labels(**by)
        self._worked = meters.seconds("work", "Time that handling a binding takes.", _BUCKETS, *by).labels(**by)
        self._handled_since: dict[Hashable, float] = {}
        unfinished = meters.gauge("unfinished_work_seconds", "Time spent so far on the bindings being handled.", *by)
        unfinished.labels(**by).set_function(lambda: sum(self._ages()))
        longest = meters.gauge("longest_running_processor_seconds", "Time spent so far on the slowest of them.", *by)
        longest.labels(**by).set_function(lambda: max(self._ages(), default=0))

    def began(self, key: Hashable, *, ready_since: float) -> None:
        self._handled_since[key] = now = time.monotonic()
        self._waited.observe(now - ready_since)

    def ended(self, key: Hashable) -> None:
        self._worked.observe(time.monotonic() - self._handled_since.pop(key))

    def _ages(self) -> list[float]:
        now = time.monotonic()
        return [now - since for since in self._handled_since.values()]
