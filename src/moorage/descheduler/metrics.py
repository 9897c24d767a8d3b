"""The descheduler's metrics. The bindings that a round looks at stand for Karmada's queue."""

from collections.abc import Iterable

import prometheus_client as prometheus

from moorage.descheduler.moves import Reason
from moorage.kube.workqueue import QueueMetrics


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
        self.queue = QueueMetrics(registry, "descheduler")
        for strategy in strategies:
            for result in ("success", "error", "dry_run"):
                self.moves.labels(strategy, result)
                self.replicas.labels(strategy, result)
            for reason in Reason:
                self.held.labels(strategy, reason)
        for result in ("finished", "undone", "error"):
            self.handovers.labels(result)
