"""What a scheduler or descheduler reports about its estimators. A cluster's series go when the cluster does."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry

from moorage.meters import Meters

_REQUESTS = "Questions for a cluster's estimator, by result: success, error, timeout, unavailable or skipped."
_DURATION = "Time spent waiting for all the estimators that one question went to."


class Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        meters = Meters(registry, "moorage_estimator_")
        self._up = meters.gauge(
            "client_up", "Whether a cluster's estimator is connected and answering in time.", "cluster"
        )
        self._requests = meters.counter("client_requests", _REQUESTS, "cluster", "method", "result")
        self.duration = meters.seconds("client", _DURATION, (0.001, 2, 14), "method")

    def watch(self, cluster: str, is_up: Callable[[], bool]) -> None:
        self._up.labels(cluster).set_function(is_up)

    def count(self, cluster: str, method: str, result: str) -> None:
        self._requests.labels(cluster, method, result).inc()

    def forget(self, cluster: str) -> None:
        self._up.remove_by_labels({"cluster": cluster})
        self._requests.remove_by_labels({"cluster": cluster})
