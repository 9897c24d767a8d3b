"""Tells of queues and preemptions: Events, and metrics that are read from the state when they are scraped."""

from collections.abc import Sequence

import structlog
from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from moorage import placing
from moorage.admission.admission import Admission
from moorage.admission.pending import Waiter
from moorage.admission.trials import Eviction
from moorage.api import sharing as records
from moorage.api.binding import Binding
from moorage.meters import Meters, start_at_zero
from moorage.scheduler.events import BindingEvents
from moorage.writes import claims

_QUEUE = ("scheduler", "queue")
_WAITS = "Time from a binding's first failure to its placement; 0 if it was placed at once."
_VICTIMS = "Bindings that were evicted or shrunk, for a higher priority or for a queue's guarantee."

_log = structlog.get_logger()


class AdmissionReports(Collector):
    """Without `admission` the metrics exist, and have no series."""

    def __init__(self, admission: Admission | None, events: BindingEvents, registry: CollectorRegistry) -> None:
        self._admission, self._events, meters = admission, events, Meters(registry, "moorage_")
        self._waits = meters.seconds("queue_wait", _WAITS, (1, 4, 10), *_QUEUE)
        self._victims = meters.counter("preemption_victims_total", _VICTIMS, "cause")
        start_at_zero(self._victims, ("priority", "guarantee"))
        registry.register(self)

    def admitted(self, binding: Binding) -> None:
        """`binding` is as it was before."""
        if (queue := self._queue_name(binding)) and records.lacking(binding):
            self._waits.labels(binding.scheduler_name, queue).observe(self._waited(binding))

    def preempted(self, preemptor: Binding, evictions: Sequence[Eviction]) -> None:
        losses = []
        for each in evictions:
            victim, lost = each.binding, placing.some([f"{n} in {name}" for name, n in each.lost.items()])
            is_outranked = victim.priority < preemptor.priority
            why = claims.justification(preemptor, victim, self._queue_name(preemptor))
            self._victims.labels("priority" if is_outranked else "guarantee").inc()
            message = f"Preempted by {preemptor.key}, which {why}. Replicas lost: {lost}"
            _log.info(
                "Preempted",
                binding=str(victim.key),
                by=str(preemptor.key),
                before=victim.targets,
                lost=each.lost,
                why=why,
            )
            self._events.tell(victim, records.PREEMPTED, message, warning=True)
            losses.append(f"{victim.key} ({lost})")
        if losses:
            self._events.tell(preemptor, "Preempting", f"Preempting {placing.some(losses)}", warning=False)

    def spared(self, preemptor: Binding, victims: Sequence[tuple[Binding, str]]) -> None:
        for victim, why in victims:
            _log.warning("Cannot preempt; trying others", binding=str(victim.key), by=str(preemptor.key), error=why)
            self._events.tell(
                victim, "PreemptionRefused", f"It cannot make way for {preemptor.key}: {why}", warning=True
            )

    def collect(self) -> list[Metric]:
        admission, by_resource = self._admission, (*_QUEUE, "resource")
        used = _gauge("used", "What a queue's bindings request: cores, bytes or units.", by_resource)
        guaranteed = _gauge("guaranteed", "A queue's guarantee.", by_resource)
        limit = _gauge("limit", "A queue's limit.", by_resource)
        waiting = _gauge("waiting", "A queue's bindings that lack replicas.", _QUEUE)
        head = _gauge("head_wait_seconds", "How long the first of them has waited.", _QUEUE)
        held_for = GaugeMetricFamily("moorage_claims", "Waiting bindings that room is held for.", labels=("waits_for",))
        if admission is None:
            return [used, guaranteed, limit, waiting, head, held_for]
        for key, queue in admission.known_queues().items():
            use = dict.fromkeys((*queue.guaranteed, *queue.limit), 0) | dict(admission.usage.of_queue(key))
            for gauge, amounts in ((used, use), (guaranteed, queue.guaranteed), (limit, queue.limit)):
                for name, amount in amounts.items():
                    gauge.add_metric((*key, name), amount / 1000 if name == "cpu" else amount)
            waiters: Sequence[Waiter] = admission.pending.by_queue.get(key, ())
            waiting.add_metric(key, len(waiters))
            head.add_metric(key, max((self._waited(admission.stored(each.key)) for each in waiters[:1]), default=0))
        held = [bool(each.record.victims) for each in list(admission.claims) if each.by_cluster]
        held_for.add_metric(("victims",), sum(held))
        held_for.add_metric(("room",), len(held) - sum(held))
        return [used, guaranteed, limit, waiting, head, held_for]

    def _waited(self, binding: Binding) -> float:
        return records.waited(binding, self._admission.now()) if self._admission else 0

    def _queue_name(self, binding: Binding) -> str:
        return self._admission.queue_of(binding.scheduler_name, binding.namespace).name if self._admission else ""


def _gauge(name: str, meaning: str, labels: Sequence[str]) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"moorage_queue_{name}", meaning, labels=labels)
