"""The descheduler's metrics. The `workqueue` ones keep the names and labels of Karmada's."""

import contextlib
import time
from collections.abc import Iterable, Iterator

import prometheus_client as prometheus

from moorage.descheduler.moves import Reason
from moorage.framework.metrics import buckets

_QUEUE = {"name": "descheduler", "controller": "descheduler"}


class Metrics:
    def __init__(self, registry: prometheus.CollectorRegistry, strategies: Iterable[str]) -> None:
        def counter(name: str, text: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(f"moorage_descheduler_{name}_total", text, labels, registry=registry)

        def gauge(name: str, text: str) -> prometheus.Gauge:
            return prometheus.Gauge(f"moorage_descheduler_{name}", text, registry=registry)

        self.rounds = counter("rounds", "Rounds that have ended.")
        self.moves = counter("moves", "Writes that take replicas away, by result.", "strategy", "result")
        self.replicas = counter("replicas", "Replicas that those writes take away.", "strategy", "result")
        self.held = counter("held", "Bindings left alone, counted in each round.", "strategy", "reason")
        self.handovers = counter("handovers", "Moves with eviction tasks that have ended, by result.", "result")
        self.round_seconds = gauge("last_round_duration_seconds", "Time that the last round took.")
        self.moving = gauge("moving_bindings", "Bindings that count against maxMoving.")
        self.stalled = gauge("stalled_bindings", "Bindings whose old copy has waited too long for its replacements.")
        self.queue = _QueueMetrics(registry)
        for strategy in strategies:
            for result in ("success", "error", "dry_run"):
                self.moves.labels(strategy, result)
                self.replicas.labels(strategy, result)
            for reason in Reason:
                self.held.labels(strategy, reason)
        for result in ("finished", "undone", "error"):
            self.handovers.labels(result)


class _QueueMetrics:
    """A round's bindings stand for Karmada's queue."""

    def __init__(self, registry: prometheus.CollectorRegistry) -> None:
        def counter(name: str, text: str) -> prometheus.Counter:
            return prometheus.Counter(f"workqueue_{name}", text, _QUEUE, registry=registry).labels(**_QUEUE)

        def gauge(name: str, text: str, **more: str) -> prometheus.Gauge:
            labels = _QUEUE | more
            return prometheus.Gauge(f"workqueue_{name}", text, labels, registry=registry).labels(**labels)

        def histogram(name: str, text: str) -> prometheus.Histogram:
            bounds = buckets(1e-8, 10, 12)
            made = prometheus.Histogram(f"workqueue_{name}", text, _QUEUE, buckets=bounds, registry=registry)
            return made.labels(**_QUEUE)

        self.retries = counter("retries_total", "Failures that the next round will try again.")
        self._adds = counter("adds_total", "Bindings that a strategy took a closer look at.")
        self._depth = gauge("depth", "Bindings that wait for that look.", priority="")
        self._waited = histogram("queue_duration_seconds", "Time that a binding waits for it.")
        self._worked = histogram("work_duration_seconds", "Time that it takes.")
        self._queued_at = 0.0
        self._began: list[float] = []
        unfinished = gauge("unfinished_work_seconds", "Time spent so far on the bindings being looked at.")
        unfinished.set_function(lambda: sum(self._ages()))
        longest = gauge("longest_running_processor_seconds", "Time spent so far on the slowest of them.")
        longest.set_function(lambda: max(self._ages(), default=0))

    def fill(self, count: int) -> None:
        self._queued_at = time.monotonic()
        self._adds.inc(count)
        self._depth.set(count)

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        self._began.append(began := time.monotonic())
        self._depth.dec()
        self._waited.observe(began - self._queued_at)
        try:
            yield
        finally:
            self._began.remove(began)
            self._worked.observe(time.monotonic() - began)

    def _ages(self) -> list[float]:
        return [time.monotonic() - began for began in list(self._began)]
