"""A simulation's figures as tables. Where two runs differ, a cell reads `old -> new`."""

import collections
from collections.abc import Callable, Iterator, Sequence

from moorage.preview.plan import wording
from moorage.preview.render.table import Table
from moorage.simulation.replay.figures import Figures, Run, Simulation

_UNITS = (("d", 86400), ("h", 3600), ("m", 60))
_MOST_REASONS = 5


def headline(simulation: Simulation) -> str:
    new, *old = simulation.runs
    capacity = f"{simulation.capacity:,g} {simulation.resource}"
    settings = f"{old[0].settings} -> {new.settings}" if old else new.settings
    return f"{wording.count(new.overall.jobs, 'job')} of {simulation.trace} on {capacity}, under {settings}"


def of(simulation: Simulation) -> Iterator[Table]:
    runs, resource = simulation.runs[::-1], simulation.resource
    sentences = [
        f"Busy while there was work for every {resource}: {_cell([_percent(each.busy) for each in runs])}.",
        f"Work lost to preemption: {_cell([_percent(_lost_share(each.overall)) for each in runs])}.",
        f"The last job ends after {_cell([span(each.seconds) for each in runs])}.",
    ]
    yield _table("By queue", "Queue", runs, lambda run: [*run.queues, run.overall], resource)._replace(
        sentences=sentences
    )
    if len(runs[0].sizes) > 1:
        yield _table("By size", resource, runs, lambda run: run.sizes, resource)
    if len(runs[0].priorities) > 1:
        yield _table("By priority", "Priority", runs, lambda run: run.priorities, resource)
    unfinished = collections.defaultdict[str, list[str]](list)
    for each in runs[-1].jobs:
        if each.why_unfinished:
            unfinished[each.why_unfinished].append(each.name)
    rows = [(names[0], f"{len(names) - 1:,}" if names[1:] else "", why) for why, names in unfinished.items()]
    if rows:
        header, shown = ("Job", "Others like it", "Why"), rows[:_MOST_REASONS]
        more = (
            [f"-o json has {wording.count(len(rows) - len(shown), 'more reason')}."] if len(rows) > len(shown) else []
        )
        yield Table("Never finished", header, shown, "reason", more, alarming=len(shown))


def span(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds / size:.{1 if seconds < 100 * size else 0}f}".removesuffix(".0") + unit


def _table(
    title: str, first: str, runs: Sequence[Run], part: Callable[[Run], Sequence[Figures]], resource: str
) -> Table:
    by_name = [{each.name: each for each in part(run)} for run in runs]
    names = sorted(dict.fromkeys(name for each in by_name[::-1] for name in each), key=lambda name: name == "(all)")
    rows = [(name, *map(_cell, zip(*(_row(each.get(name)) for each in by_name), strict=True))) for name in names]
    header = (
        first,
        "Jobs",
        "Unfinished",
        "Median wait",
        "95%",
        "Longest",
        f"{resource} hours",
        "Evictions",
        "Lost hours",
    )
    return Table(title, header, rows, "row")


def _row(of: Figures | None) -> Sequence[str]:
    if of is None:
        return ["-"] * 8
    waits = map(span, (of.median_wait, of.wait_p95, of.longest_wait))
    return f"{of.jobs:,}", f"{of.unfinished:,}", *waits, _hours(of.hours), f"{of.evictions:,}", _hours(of.lost_hours)


def _hours(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 100 or not hours else f"{hours:.3g}"


def _lost_share(of: Figures) -> float | None:
    """Of the work that was done."""
    return of.lost_hours / (of.hours - of.lost_hours) if of.hours > of.lost_hours else None


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def _cell(values: Sequence[str]) -> str:
    return " -> ".join(dict.fromkeys(values))
