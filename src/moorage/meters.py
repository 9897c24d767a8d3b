"""Declaring Prometheus metrics, for every part of the program."""

import itertools
import operator
from collections.abc import Iterable

import prometheus_client as prometheus

Buckets = tuple[float, float, int]
"""The first bound, the factor between bounds, and their number."""


class Meters:
    """Each metric's name follows `prefix`."""

    def __init__(self, registry: prometheus.CollectorRegistry, prefix: str = "") -> None:
        self._registry, self._prefix = registry, prefix

    def counter(self, name: str, meaning: str, *labels: str) -> prometheus.Counter:
        return prometheus.Counter(self._prefix + name, meaning, labels, registry=self._registry)

    def gauge(self, name: str, meaning: str, *labels: str) -> prometheus.Gauge:
        return prometheus.Gauge(self._prefix + name, meaning, labels, registry=self._registry)

    def seconds(self, name: str, meaning: str, buckets: Buckets, *labels: str) -> prometheus.Histogram:
        # By repeated multiplication, as in Go: a power rounds otherwise, and a bound's last digit is in its label.
        first, factor, count = buckets
        bounds = list(itertools.accumulate([factor] * (count - 1), operator.mul, initial=first))
        name = f"{self._prefix}{name}_duration_seconds"
        return prometheus.Histogram(name, meaning, labels, buckets=bounds, registry=self._registry)


def start_at_zero(counter: prometheus.Counter, *values: Iterable[str]) -> None:
    """Make a series for each combination of label values, so that its first increase shows in a rate."""
    for labels in itertools.product(*values):
        counter.labels(*labels)
