"""Counts the bindings that are kept in a cluster against their policy."""

import functools

from moorage.api.binding import Binding, Key
from moorage.api.losses import Loss
from moorage.decision.decide import Decision
from moorage.framework.outcomes import NoClusterFit
from moorage.safety import threats
from moorage.scheduler.metrics import SchedulerMetrics

_NO_CLUSTER = "no-cluster"


class Holds:
    def __init__(self, metrics: SchedulerMetrics) -> None:
        self._reasons: dict[Key, set[str]] = {}
        for reason in (*Loss, _NO_CLUSTER):
            metrics.held.labels(reason).set_function(functools.partial(self._count, reason))

    def decided(self, decision: Decision, placed: Binding) -> None:
        self.forget(placed.key)
        if decision.failure and placed.targets:
            reasons = {str(each.loss) for each in threats.refused(decision.threats)}
            if reasons := reasons or ({_NO_CLUSTER} if decision.failure.reason == NoClusterFit.reason else set()):
                self._reasons[placed.key] = reasons

    def forget(self, key: Key) -> None:
        self._reasons.pop(key, None)

    def _count(self, reason: str) -> int:
        return sum(reason in each for each in list(self._reasons.values()))
