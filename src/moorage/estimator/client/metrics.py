"""What a scheduler or descheduler reports about its estimators. A cluster's series go when the cluster does."""

from collections.abc import Callable

import prometheus_client


class Metrics:
    def __init__(self, registry: prometheus_client.CollectorRegistry) -> None:
        self._up = prometheus_client.Gauge(
            "moorage_estimator_client_up",
            "Whether a cluster's estimator is connected and answering in time.",
            ["cluster"],
            registry=registry,
        )
        self._requests = prometheus_client.Counter(
            "moorage_estimator_client_requests",
            "Questions for a cluster's estimator, by result: success, error, timeout, unavailable or skipped.",
            ["cluster", "method", "result"],
            registry=registry,
        )
        self.duration = prometheus_client.Histogram(
            "moorage_estimator_client_duration_seconds",
            "Time spent waiting for all the estimators that one question went to.",
            ["method"],
            buckets=[0.001 * 2**step for step in range(14)],
            registry=registry,
        )

    def watch(self, cluster: str, is_up: Callable[[], bool]) -> None:
        self._up.labels(cluster).set_function(is_up)

    def count(self, cluster: str, method: str, result: str) -> None:
        self._requests.labels(cluster, method, result).inc()

    def forget(self, cluster: str) -> None:
        self._up.remove_by_labels({"cluster": cluster})
        self._requests.remove_by_labels({"cluster": cluster})
