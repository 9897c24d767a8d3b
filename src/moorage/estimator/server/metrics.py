"""The estimator's metrics. Those that Karmada's has too keep its names, labels and buckets."""

import contextlib
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry

from moorage.estimator import wire
from moorage.meters import Meters, start_at_zero

_POINT = "estimating_plugin_extension_point"
_LIMITS = "Time to work out the node or quota limit."


class Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        meters = Meters(registry, "karmada_scheduler_estimator_estimating_")
        seconds = meters.seconds
        self._requests = meters.counter("request", "Requests, by result and method.", "result", "type")
        self._steps = seconds("algorithm", "Time in each step of a request.", (0.001, 2, 10), "result", "type", "step")
        self.points = seconds("plugin_extension_point", "Time to work out a capacity.", (0.0001, 2, 12), _POINT)
        self.limits = seconds("plugin_execution", _LIMITS, (1e-5, 1.5, 20), "estimating_plugin", _POINT)
        start_at_zero(self._requests, ("success", "error"), (wire.REPLICAS, wire.SETS, wire.UNSCHEDULABLE))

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


class MemberStates:
    """One series for each member."""

    def __init__(self, registry: CollectorRegistry) -> None:
        meaning = "1 for a member's state: current, loading, down, unreachable, unauthorized, too_large or not_proxied."
        self._gauge = Meters(registry).gauge("moorage_estimator_member_state", meaning, "cluster", "state")
        self._states: dict[str, str] = {}

    def set(self, cluster: str, state: str) -> None:
        self.forget(cluster)
        self._states[cluster] = state
        self._gauge.labels(cluster, state).set(1)

    def forget(self, cluster: str) -> None:
        if state := self._states.pop(cluster, None):
            self._gauge.remove(cluster, state)
