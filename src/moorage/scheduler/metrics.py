"""The live scheduler's metrics. Those that Karmada has keep its names."""

import functools

from prometheus_client import CollectorRegistry

from moorage.api.move import DRAIN, MAKE_ROOM, OPTIMIZE, SAFE_MOVES
from moorage.kube.workqueue import QueueMetrics
from moorage.meters import Meters, start_at_zero

MOVE_STATES = ("moving", "waiting", "blocked", "given_up")
HELD_REASONS = ("volumes", "running-work", "availability", "contents", "no-cluster")

_ATTEMPTS = "Decisions, by whether they will be retried (error) or not (scheduled)."
_DURATIONS = "Time that a decision and its writes take, without the wait in the queue."
_WRITES = "Patches of bindings, by part (spec, status) and result (written, conflict, failed)."
_MARGIN = "The share of the fleet that is to spare after a loss. Below 0, the share that would find no room."
_PENDING = "Bindings that are ready (active), or wait for a retry (backoff) or for clusters (unschedulable)."


class SchedulerMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.registry = registry
        karmadas, ours = Meters(registry, "karmada_scheduler_"), Meters(registry, "moorage_")
        attempts = karmadas.counter("schedule_attempts_total", _ATTEMPTS, "result", "schedule_type")
        durations = karmadas.seconds("e2e_scheduling", _DURATIONS, (0.001, 2, 15), "result", "schedule_type")
        incoming = karmadas.counter("queue_incoming_bindings_total", "Bindings queued, by cause.", "event")
        writes = ours.counter("binding_writes_total", _WRITES, "part", "result")
        self.pending = Meters(registry).gauge("scheduler_pending_bindings", _PENDING, "queue")
        self.served = ours.gauge("bindings_served", "Bindings that name one of this scheduler's profiles.")
        self.assumed = ours.gauge("bindings_assumed", "Bindings with replicas that count before members report them.")
        self.attempts, self.durations = functools.cache(attempts.labels), functools.cache(durations.labels)
        self.incoming, self.writes = functools.cache(incoming.labels), functools.cache(writes.labels)
        self.moves = ours.gauge("moves", "Moves under way, or that hold a workload where it was, by state.", "state")
        self.held = ours.gauge(
            "bindings_held", "Bindings kept in a cluster against their policy, by what would be lost.", "reason"
        )
        self.write_pace = ours.gauge("write_pace", "Writes of bindings that may be in flight. NaN with a fixed limit.")
        self.reserve_margin = ours.gauge("reserve_margin_ratio", _MARGIN, "loss")
        self.stalled_moves = ours.gauge("moves_stalled", "Those of them that have made no progress for long.")
        ends = ours.counter("move_ends_total", "Moves that finished, were blocked or were given up.", "cause", "result")
        self.move_ends = ends.labels
        start_at_zero(
            ends,
            (SAFE_MOVES, DRAIN, OPTIMIZE, MAKE_ROOM, "Rebalance", "ViolatedAffinity"),
            ("finished", "blocked", "given_up"),
        )
        self.queue = QueueMetrics(registry, "scheduler-queue")
        for reason in HELD_REASONS:
            self.held.labels(reason).set(0)
        start_at_zero(incoming, ("BindingAdd", "BindingUpdate", "ClusterChanged", "ScheduleAttemptFailure"))
        start_at_zero(attempts, ("scheduled", "error"), ("ReconcileSchedule", "ScaleSchedule"))
        start_at_zero(writes, ("spec", "status"), ("written", "conflict", "failed"))
