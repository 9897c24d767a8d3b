"""Adding to a day's record, and keeping it within its size."""

import collections
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from moorage.api import usage
from moorage.api.usage import OTHER, Day, Row

LARGEST = 128 << 10
_MOST_ROWS = 4000
_NAMES = ("queue", "namespace", "cluster")


def has(day: Day, part: Day) -> bool:
    """Whether a part has been added already, as by a write whose reply was lost."""
    return all(any(begin <= start and end <= until for begin, until in day.counted) for start, end in part.counted)


def added(day: Day, part: Day) -> Day:
    spans: list[tuple[float, float]] = []
    for start, end in sorted((*day.counted, *part.counted)):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return replace(day, counted=tuple(spans), rows=_summed((*day.rows, *part.rows)))


def bounded(day: Day) -> Day:
    """The smallest rows lose their cluster's name, then their namespace's, then their queue's. Totals stay exact."""
    most = _MOST_ROWS
    while True:
        rows = day.rows
        for unnamed in ({"cluster": OTHER}, {"cluster": OTHER, "namespace": OTHER}, dict.fromkeys(_NAMES, OTHER)):
            if len(rows) > most:
                rows = _by_size(rows)
                rows = _summed((*rows[: most // 2], *(replace(each, **unnamed) for each in rows[most // 2 :])))
        day = replace(day, rows=rows)
        if most == 1 or len(usage.packed(day)) <= LARGEST:
            return day
        most //= 2


def _summed(rows: Iterable[Row]) -> tuple[Row, ...]:
    sums = collections.defaultdict[tuple[str, str, str], dict[str, float]](dict)
    for each in rows:
        hours = sums[each.queue, each.namespace, each.cluster]
        for name, amount in each.hours.items():
            hours[name] = round(hours.get(name, 0) + amount, 7)
    return tuple(Row(*names, hours) for names, hours in sorted(sums.items()))


def _by_size(rows: Sequence[Row]) -> tuple[Row, ...]:
    """By the greatest part that each has of any resource, the largest first."""
    totals = collections.defaultdict[str, float](float)
    for each in rows:
        for name, amount in each.hours.items():
            totals[name] += amount
    return tuple(sorted(rows, key=lambda it: -max((n / totals[name] for name, n in it.hours.items() if n), default=0)))
