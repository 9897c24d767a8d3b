"""Days' records added up. These structs are the format of `moorage usage -o json`."""

import collections
import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

import msgspec

from moorage.accounting.meter import DAY_SECONDS
from moorage.accounting.recorder import EVERY_SECONDS
from moorage.api.usage import Day, Row

GROUPS = ("day", "scheduler", "department", "queue", "namespace", "cluster")
# A takeover takes a moment even when all is well.
_SHORTEST_GAP = 1.0


class _Part(msgspec.Struct, kw_only=True, rename="camel"):
    pass


class Line(_Part, kw_only=True):
    names: dict[str, str]
    """One for each of `by`."""
    hours: dict[str, float]
    """In cores, GiB or whole units. A flavor counts beside its resource."""
    cost: float | None
    """Of the hours that have a price."""


class Gap(_Part, kw_only=True):
    """No leader counted, so nothing of this time is in the lines."""

    scheduler: str
    begin: datetime.datetime
    end: datetime.datetime


class UsageReport(_Part, kw_only=True):
    api_version: Literal["moorage/v1alpha1"]
    kind: Literal["UsageReport"]
    since: datetime.date
    until: datetime.date
    """Both are included, and are days in UTC."""
    by: list[str]
    lines: list[Line]
    gaps: list[Gap]
    unpriced: list[str]
    """The clusters that were used and have no price, if any has one."""


def of(
    records: Iterable[Day],
    *,
    since: datetime.date,
    until: datetime.date,
    by: Sequence[str],
    namespace: str,
    prices: Mapping[str, Mapping[str, float]],
    now: float,
) -> UsageReport:
    records, unpriced = list(records), set[str]()
    lines: dict[tuple[str, ...], Line] = {}
    for day in (each for each in records if since <= each.day <= until):
        for row in (each for each in day.rows if namespace in ("", each.namespace)):
            names = {group: _name(group, day, row) for group in by}
            line = lines.setdefault(tuple(names.values()), Line(names=names, hours={}, cost=None))
            for name, hours in row.hours.items():
                line.hours[name] = round(line.hours.get(name, 0) + hours, 6)
            if own := prices.get(row.cluster):
                line.cost = round((line.cost or 0) + sum(row.hours.get(it, 0) * price for it, price in own.items()), 6)
            elif prices:
                unpriced.add(row.cluster)
    return UsageReport(
        api_version="moorage/v1alpha1",
        kind="UsageReport",
        since=since,
        until=until,
        by=list(by),
        lines=[line for _, line in sorted(lines.items())],
        gaps=list(_gaps(records, _midnight(since), _midnight(until) + DAY_SECONDS, now)),
        unpriced=sorted(unpriced),
    )


def _name(group: str, day: Day, row: Row) -> str:
    of_the_day = {"day": str(day.day), "scheduler": day.scheduler, "department": row.queue.partition("/")[0]}
    return of_the_day[group] if group in of_the_day else str(getattr(row, group))


def _gaps(records: Sequence[Day], begin: float, end: float, now: float) -> Iterator[Gap]:
    spans = collections.defaultdict[str, list[tuple[float, float]]](list)
    for each in records:
        spans[each.scheduler] += each.counted
    for scheduler, counted in sorted(spans.items()):
        reached, last = begin, max((until for _, until in counted), default=0)
        # The latest minutes have yet to be stored.
        ending = min(end, last if now - last < 3 * EVERY_SECONDS else now)
        for start, until in (*sorted(counted), (ending, ending)):
            if min(start, ending) - reached >= _SHORTEST_GAP:
                yield Gap(scheduler=scheduler, begin=_date(reached), end=_date(min(start, ending)))
            reached = max(reached, until)


def _midnight(day: datetime.date) -> float:
    return datetime.datetime.combine(day, datetime.time(), datetime.UTC).timestamp()


def _date(seconds: float) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(round(seconds), datetime.UTC)
