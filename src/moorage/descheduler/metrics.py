"""The descheduler's metrics. The bindings that a round looks at stand for Karmada's queue."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry

from moorage.kube.workqueue import QueueMetrics
from moorage.meters import Meters, start_at_zero
from moorage.moves.held import Reason


class Metrics:
    def __init__(self, registry: CollectorRegistry, strategies: Sequence[str]) -> None:
        meters = Meters(registry, "moorage_descheduler_")
        counter, gauge = meters.counter, meters.gauge
        self.rounds = counter("rounds", "Rounds that have ended.")
        self.moves = counter("moves", "Writes that take replicas away, by result.", "strategy", "result")
        self.replicas = counter("replicas", "Replicas that those writes take away.", "strategy", "result")
        self.held = counter("held", "Bindings left alone, counted in each round.", "strategy", "reason")
        self.handovers = counter("handovers", "Moves with eviction tasks that have ended, by result.", "result")
        self.round_seconds = gauge("last_round_duration_seconds", "Time that the last round took.")
        self.moving = gauge("moving_bindings", "Bindings that count against maxMoving.")
        self.stalled = gauge("stalled_bindings", "Bindings whose old copy has waited too long for its replacements.")
        self.queue = QueueMetrics(registry, "descheduler")
        for each in (self.moves, self.replicas):
            start_at_zero(each, strategies, ("success", "error", "dry_run"))
        start_at_zero(self.held, strategies, Reason)
        start_at_zero(self.handovers, ("finished", "undone", "error"))
