"""Timings of a decision's steps and plugins, under Karmada's names."""

import functools
import itertools
import operator

import prometheus_client as prometheus

# As in kube-scheduler: timing every plugin of every decision would cost more than most plugins do.
_PLUGINS_TIMED_ONE_IN = 10


def buckets(first: float, factor: float, count: int) -> list[float]:
    """By repeated multiplication, as in Go: a power rounds otherwise, and a bound's last digit is in its label."""
    return list(itertools.accumulate([factor] * (count - 1), operator.mul, initial=first))


class FrameworkMetrics:
    def __init__(self, registry: prometheus.CollectorRegistry) -> None:
        steps = prometheus.Histogram(
            "karmada_scheduler_scheduling_algorithm_duration_seconds",
            "Time that each step of a decision takes.",
            ["schedule_step"],
            buckets=buckets(0.001, 2, 15),
            registry=registry,
        )
        points = prometheus.Histogram(
            "karmada_scheduler_framework_extension_point_duration_seconds",
            "Time that all the plugins of an extension point take together, for the whole fleet.",
            ["extension_point", "result"],
            buckets=buckets(0.0001, 2, 12),
            registry=registry,
        )
        plugins = prometheus.Histogram(
            "karmada_scheduler_plugin_execution_duration_seconds",
            f"Time that one plugin takes for the whole fleet, in one decision out of {_PLUGINS_TIMED_ONE_IN}.",
            ["plugin", "extension_point", "result"],
            buckets=buckets(0.00001, 1.5, 20),
            registry=registry,
        )
        faults = prometheus.Counter(
            "moorage_plugin_errors_total",
            "Hooks that raised, returned an invalid result or overran their time, and failures that a plugin ignored.",
            ["plugin", "extension_point"],
            registry=registry,
        )
        self.step = functools.cache(steps.labels)
        self.point = functools.cache(points.labels)
        self.plugin = functools.cache(plugins.labels)
        self.faults = functools.cache(faults.labels)
        self._decisions = -1

    def times_plugins_now(self) -> bool:
        self._decisions += 1
        return self._decisions % _PLUGINS_TIMED_ONE_IN == 0


def point_label(point: str) -> str:
    """`preFilter` is `PreFilter` in metrics."""
    return point[0].upper() + point[1:]
