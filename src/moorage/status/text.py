"""A status for the terminal."""

from collections.abc import Iterator

from moorage.preview.input.manifests import some
from moorage.preview.plan import wording
from moorage.preview.render import table, terminal
from moorage.preview.render.terminal import BLANK, Line, line
from moorage.status import report, tables

NO_QUEUES = "Queues and places in them are shown when the scheduler's settings are given, with --values or --config."
_MOST_ROWS = 15


def render(status: report.FleetStatus, *, width: int | None, everything: bool) -> Iterator[Line]:
    if status.stale:
        yield from terminal.paragraph(f"Stale: {status.stale}.", width, style="red")
    phases = ", ".join(f"{number:,} {phase}" for phase, number in status.bindings.items() if number)
    bindings = wording.count(sum(status.bindings.values()), "binding") + (f": {phases}" if phases else "")
    yield line(f"{wording.count(status.clusters, 'cluster')}, {bindings}.", "bold")
    if unwell := [f"{name} is {state}" for name, state in status.unwell_clusters.items()]:
        yield from terminal.paragraph(f"{some(unwell)}.", width, style="red")
    for warning in status.queue_warnings:
        yield from terminal.paragraph(warning, width, style="yellow")
    yield BLANK
    for each in tables.of(status):
        yield from table.lines(each, width, None if everything else _MOST_ROWS)
    if status.waiting:
        advice = f"To see what would make one fit: moorage explain {status.waiting[0].binding}."
        yield from terminal.paragraph(advice + ("" if status.queues else f" {NO_QUEUES}"), width, style="dim")
