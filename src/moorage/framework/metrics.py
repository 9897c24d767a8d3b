"""Timings of a decision's steps and plugins, under Karmada's names."""

import functools

from prometheus_client import CollectorRegistry

from moorage.meters import Meters

# As in kube-scheduler: timing every plugin of every decision would cost more than most plugins do.
_PLUGINS_TIMED_ONE_IN = 10
_STEP = "Time that each step of a decision takes."
_POINT = "Time that all the plugins of an extension point take together, for the whole fleet."
_PLUGIN = f"Time that one plugin takes for the whole fleet, in one decision out of {_PLUGINS_TIMED_ONE_IN}."
_FAULTS = "Hooks that raised, returned an invalid result or overran their time, and failures that a plugin ignored."


class FrameworkMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        seconds = Meters(registry, "karmada_scheduler_").seconds
        steps = seconds("scheduling_algorithm", _STEP, (0.001, 2, 15), "schedule_step")
        points = seconds("framework_extension_point", _POINT, (0.0001, 2, 12), "extension_point", "result")
        plugins = seconds("plugin_execution", _PLUGIN, (0.00001, 1.5, 20), "plugin", "extension_point", "result")
        faults = Meters(registry).counter("moorage_plugin_errors_total", _FAULTS, "plugin", "extension_point")
        self.step, self.point = functools.cache(steps.labels), functools.cache(points.labels)
        self.plugin, self.faults = functools.cache(plugins.labels), functools.cache(faults.labels)
        self._decisions = -1

    def times_plugins_now(self) -> bool:
        self._decisions += 1
        return self._decisions % _PLUGINS_TIMED_ONE_IN == 0


def point_label(point: str) -> str:
    """`preFilter` is `PreFilter` in metrics."""
    return point[0].upper() + point[1:]
