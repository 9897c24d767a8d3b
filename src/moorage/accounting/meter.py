"""Counts resource-hours exactly, from each change of what a binding holds."""

import collections
import datetime
from collections.abc import Mapping

from moorage.admission.admission import Admission
from moorage.api.resources import plus
from moorage.api.usage import Day, Row
from moorage.framework.sharing import Amounts, Queue
from moorage.schema import quantity
from moorage.state.usage import Holding

DAY_SECONDS = 86400

_Names = tuple[str, str, str, str]
"""Of the scheduler, the queue, the namespace and the cluster."""


class Meter:
    """It counts the bindings of this scheduler's profiles only, so that two releases add up."""

    def __init__(self, admission: Admission, schedulers: Mapping[str, object]) -> None:
        self._admission, self._schedulers = admission, schedulers
        self._began = round(admission.now(), 3)
        self._rates: dict[_Names, tuple[float, Amounts]] = {}
        """Each with the time since which it has not been added up."""
        self._seconds = collections.defaultdict[_Names, dict[str, float]](dict)
        self._closed: list[Day] = []
        for key in list(admission.state.bindings.stored):
            self._changed(None, admission.usage.get(key))
        admission.on_usage = self._changed

    def take(self) -> list[Day]:
        """What has been used since the last call: a part for each scheduler and day."""
        self._close(self._now())
        closed, self._closed = self._closed, []
        return closed

    def _now(self) -> float:
        """It never goes back. Days that have ended are closed first."""
        now = max(self._began, round(self._admission.now(), 3))
        while now >= (midnight := (self._began // DAY_SECONDS + 1) * DAY_SECONDS):
            self._close(midnight)
        return now

    def _changed(self, old: Holding | None, new: Holding | None) -> None:
        before, after = self._charges(old), self._charges(new)
        if before != after:
            now = self._now()
            for names in before.keys() | after.keys():
                self._add_up(names, now, plus(after.get(names, {}), before.get(names, {}), -1))

    def _charges(self, held: Holding | None) -> dict[_Names, Amounts]:
        found = {}
        for cluster, part in held.parts.items() if held else ():
            if (scheduler := part.binding.scheduler_name) in self._schedulers:
                queue = self._admission.queue_of(scheduler, part.namespace)
                found[scheduler, full_name(queue), part.namespace, cluster] = part.charged
        return found

    def _add_up(self, names: _Names, now: float, change: Amounts) -> None:
        since, rate = self._rates.pop(names, (now, {}))
        for name, amount in rate.items() if now > since else ():
            self._seconds[names][name] = self._seconds[names].get(name, 0) + amount * (now - since)
        if rate := plus(rate, change):
            self._rates[names] = max(now, since), rate

    def _close(self, now: float) -> None:
        for names in list(self._rates):
            self._add_up(names, now, {})
        day = datetime.datetime.fromtimestamp(self._began, datetime.UTC).date()
        for scheduler in self._schedulers if now > self._began else ():
            rows = tuple(
                Row(*names[1:], _in_hours(each)) for names, each in self._seconds.items() if names[0] == scheduler
            )
            counted = ((self._began, now),)
            self._closed.append(
                Day(api_version="moorage/v1alpha1", scheduler=scheduler, day=day, counted=counted, rows=rows)
            )
        self._seconds.clear()
        self._began = now


def full_name(queue: Queue) -> str:
    return "/".join(each.name.rpartition("/")[2] for each in reversed(queue.path))


def _in_hours(seconds: Mapping[str, float]) -> dict[str, float]:
    return {name: amount / 3600 / quantity.unit(name) for name, amount in seconds.items() if name != "pods"}
