"""The scheduler's real parts over an API in memory."""

import time

from prometheus_client import CollectorRegistry

from moorage.scheduler.concurrency import PluginLimiter, WriteSlots
from moorage.scheduler.events import BindingEvents
from moorage.scheduler.metrics import SchedulerMetrics
from moorage.scheduler.placer import Placer
from moorage.writes.guarded import BindingWriter
from moorage.writes.placement import PlacementWriter


class Recorder(list):
    def normal(self, about, reason, message):
        self.append((about.kind, reason, message))

    warning = normal


def a_placer(mirror, api, clock=time.time):
    decider = mirror.decider
    return Placer(
        decider,
        PlacementWriter(BindingWriter(api, mirror), decider, clock),
        BindingEvents(dict.fromkeys(decider.profiles, Recorder())),
        slots=WriteSlots(1),
        limiter=PluginLimiter(lambda _: None, lambda: 1),
        waiting={},
        metrics=SchedulerMetrics(CollectorRegistry()),
    )
