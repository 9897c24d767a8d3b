"""Each queue's use on each of the last days, from the scheduler's usage records."""

import collections
import datetime
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from moorage.api.usage import Day

DAYS = 14


class Trend(NamedTuple):
    queue: str
    """With its parents, as in `research/vision`. It includes the queues under it."""
    resource: str
    averages: Sequence[tuple[datetime.date, float | None]]
    """In cores, GiB or whole units, over the time in which a leader counted. None for a day on which none did."""

    @property
    def peak(self) -> float:
        return max(average or 0 for _, average in self.averages)


def days_until(last: datetime.date) -> list[datetime.date]:
    return [last - datetime.timedelta(days=ago) for ago in reversed(range(DAYS))]


def of(records: Iterable[Day], last: datetime.date) -> list[Trend]:
    """Of devices, or of cpu for a queue that has used none. A parent comes just before those under it."""
    days, counted = days_until(last), set[datetime.date]()
    sums = collections.defaultdict[tuple[tuple[str, ...], str], dict[datetime.date, float]](dict)
    for record in records:
        if record.day not in days or not (hours := sum(end - begin for begin, end in record.counted) / 3600):
            continue
        counted.add(record.day)
        for row in record.rows:
            for path in itertools.accumulate((name,) for name in row.queue.split("/")):
                for resource in (each for each in row.hours if each not in ("memory", "pods", "ephemeral-storage")):
                    own = sums[path, resource]
                    own[record.day] = own.get(record.day, 0) + row.hours[resource] / hours
    with_devices = {path for path, resource in sums if resource != "cpu"}
    return [
        Trend("/".join(path), resource, [(day, own.get(day, 0) if day in counted else None) for day in days])
        for (path, resource), own in sorted(sums.items())
        if resource != "cpu" or path not in with_devices
    ]
