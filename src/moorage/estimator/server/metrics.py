"""The estimator's metrics, under the names, labels and buckets of Karmada's."""

import contextlib
import time
from collections.abc import Iterator

import prometheus_client

from moorage.estimator import wire

_PREFIX = "karmada_scheduler_estimator_estimating"
_POINT = "estimating_plugin_extension_point"


class Metrics:
    def __init__(self, registry: prometheus_client.CollectorRegistry) -> None:
        def histogram(
            name: str, text: str, labels: list[str], first: float, factor: float, count: int
        ) -> prometheus_client.Histogram:
            buckets = [first]
            while len(buckets) < count:  # Not `factor**n`, which rounds differently and so changes the `le` labels.
                buckets.append(buckets[-1] * factor)
            name = f"{_PREFIX}_{name}_duration_seconds"
            return prometheus_client.Histogram(name, text, labels, buckets=buckets, registry=registry)

        self._requests = prometheus_client.Counter(
            f"{_PREFIX}_request", "Requests, by result and method.", ["result", "type"], registry=registry
        )
        self._steps = histogram(
            "algorithm", "Time in each step of a request.", ["result", "type", "step"], 0.001, 2, 10
        )
        self.points = histogram("plugin_extension_point", "Time to work out a capacity.", [_POINT], 0.0001, 2, 12)
        self.limits = histogram(
            "plugin_execution",
            "Time to work out the node or quota limit.",
            ["estimating_plugin", _POINT],
            1e-5,
            1.5,
            20,
        )
        for method in (wire.REPLICAS, wire.SETS, wire.UNSCHEDULABLE):
            for result in ("success", "error"):
                self._requests.labels(result, method)

    @contextlib.contextmanager
    def step(self, method: str, step: str) -> Iterator[None]:
        """Time a step. The step `Total` also counts the request."""
        began, result = time.perf_counter(), "error"
        try:
            yield
            result = "success"
        finally:
            self._steps.labels(result, method, step).observe(time.perf_counter() - began)
            if step == "Total":
                self._requests.labels(result, method).inc()
