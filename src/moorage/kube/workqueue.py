"""The `workqueue_*` metrics that dashboards expect of a Kubernetes controller."""

import time
from collections.abc import Hashable

import prometheus_client as prometheus

# As Go's repeated multiplication rounds them.
_BUCKETS = [1e-8, 1e-7, 1e-6, 9.999999999999999e-06, 9.999999999999999e-05, 0.001, 0.01, 0.1, 1, 10, 100, 1000]


class QueueMetrics:
    def __init__(self, registry: prometheus.CollectorRegistry, queue: str) -> None:
        labels = {"name": queue, "controller": queue}

        def counter(name: str, text: str) -> prometheus.Counter:
            return prometheus.Counter(f"workqueue_{name}", text, labels, registry=registry).labels(**labels)

        def gauge(name: str, text: str, **more: str) -> prometheus.Gauge:
            return prometheus.Gauge(f"workqueue_{name}", text, labels | more, registry=registry).labels(
                **labels, **more
            )

        def histogram(name: str, text: str) -> prometheus.Histogram:
            made = prometheus.Histogram(f"workqueue_{name}", text, labels, buckets=_BUCKETS, registry=registry)
            return made.labels(**labels)

        self.adds = counter("adds_total", "Bindings that became ready to be handled.")
        self.retries = counter("retries_total", "Failures that will be tried again.")
        self.depth = gauge("depth", "Bindings that are ready to be handled.", priority="")
        self._waited = histogram("queue_duration_seconds", "Time from being ready to being handled.")
        self._worked = histogram("work_duration_seconds", "Time that handling a binding takes.")
        self._handled_since: dict[Hashable, float] = {}
        unfinished = gauge("unfinished_work_seconds", "Time spent so far on the bindings being handled.")
        unfinished.set_function(lambda: sum(self._ages()))
        longest = gauge("longest_running_processor_seconds", "Time spent so far on the slowest of them.")
        longest.set_function(lambda: max(self._ages(), default=0))

    def began(self, key: Hashable, *, ready_since: float) -> None:
        self._handled_since[key] = now = time.monotonic()
        self._waited.observe(now - ready_since)

    def ended(self, key: Hashable) -> None:
        self._worked.observe(time.monotonic() - self._handled_since.pop(key))

    def _ages(self) -> list[float]:
        now = time.monotonic()
        return [now - since for since in self._handled_since.values()]
