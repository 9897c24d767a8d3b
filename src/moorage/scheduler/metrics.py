"""The live scheduler's metrics. Those that Karmada has keep its names."""

import functools

import prometheus_client as prometheus

from moorage.framework.metrics import buckets
from moorage.kube.workqueue import QueueMetrics

_EVENTS = ("BindingAdd", "BindingUpdate", "ClusterChanged", "ScheduleAttemptFailure")


class SchedulerMetrics:
    def __init__(self, registry: prometheus.CollectorRegistry) -> None:
        labels = ["result", "schedule_type"]
        attempts = prometheus.Counter(
            "karmada_scheduler_schedule_attempts_total",
            "Decisions, by whether they will be retried (error) or not (scheduled).",
            labels,
            registry=registry,
        )
        durations = prometheus.Histogram(
            "karmada_scheduler_e2e_scheduling_duration_seconds",
            "Time that a decision and its writes take, without the wait in the queue.",
            labels,
            buckets=buckets(0.001, 2, 15),
            registry=registry,
        )
        incoming = prometheus.Counter(
            "karmada_scheduler_queue_incoming_bindings_total",
            "Bindings queued, by cause.",
            ["event"],
            registry=registry,
        )
        writes = prometheus.Counter(
            "moorage_binding_writes_total",
            "Patches of bindings, by part (spec, status) and result (written, conflict, failed).",
            ["part", "result"],
            registry=registry,
        )
        self.pending = prometheus.Gauge(
            "scheduler_pending_bindings",
            "Bindings that are ready (active), or wait for a retry (backoff) or for clusters (unschedulable).",
            ["queue"],
            registry=registry,
        )
        self.served = prometheus.Gauge(
            "moorage_bindings_served", "Bindings that name one of this scheduler's profiles.", registry=registry
        )
        self.assumed = prometheus.Gauge(
            "moorage_bindings_assumed",
            "Bindings with replicas that count before members report them.",
            registry=registry,
        )
        self.attempts = functools.cache(attempts.labels)
        self.durations = functools.cache(durations.labels)
        self.incoming = functools.cache(incoming.labels)
        self.writes = functools.cache(writes.labels)
        self.queue = QueueMetrics(registry, "scheduler-queue")
        # Counters start at zero, so that the first increase shows in a rate.
        for event in _EVENTS:
            self.incoming(event)
        for result in ("scheduled", "error"):
            for schedule_type in ("ReconcileSchedule", "ScaleSchedule"):
                self.attempts(result, schedule_type)
        for part in ("spec", "status"):
            for result in ("written", "conflict", "failed"):
                self.writes(part, result)
