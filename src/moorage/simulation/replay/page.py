"""A simulation as one HTML page without scripts: its tables, and plots of use and waiting over time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from moorage.preview.render import templating
from moorage.simulation.replay import tables
from moorage.simulation.replay.figures import Run, Series, Simulation

_COLOURS = ("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#ee8833", "#999999")
_OTHERS = "(other queues)"


class Plot(NamedTuple):
    title: str
    areas: Sequence[tuple[str, str]]
    """Each queue's name, and its polygon in a square of 100."""
    top: float
    capacity: float | None
    """How far down its line is."""


def render(simulation: Simulation) -> str:
    totals: dict[str, float] = {}
    for each in (each for run in simulation.runs for each in run.series):
        totals[each.queue] = totals.get(each.queue, 0) + sum(each.used)
    names = sorted(totals, key=lambda name: -totals[name])
    names = [*names[: len(_COLOURS) - 1], _OTHERS] if len(names) > len(_COLOURS) else names
    runs, points = simulation.runs[::-1], len(simulation.runs[0].series[0].used)
    rows = [
        _plots(f"{simulation.resource} in use", runs, names, lambda each: each.used, simulation.capacity),
        _plots(f"{simulation.resource} waited for", runs, names, lambda each: each.waiting, None),
    ]
    return (
        templating.environment("moorage.simulation.replay")
        .get_template("simulation.html")
        .render(
            headline=tables.headline(simulation),
            tables=list(tables.of(simulation)),
            rows=rows,
            colours=dict(zip(names, _COLOURS, strict=False)),
            times=[tables.span(simulation.step * points * quarter / 4) for quarter in range(5)],
        )
    )


def _plots(
    title: str,
    runs: Sequence[Run],
    names: Sequence[str],
    values: Callable[[Series], list[float]],
    capacity: float | None,
) -> list[Plot]:
    """One for each run, all to one scale."""
    stacks = []
    for run in runs:
        layers = np.zeros((len(names) + 1, len(run.series[0].used)))
        for each in run.series:
            layers[1 + names.index(each.queue if each.queue in names else _OTHERS)] += values(each)
        stacks.append(layers.cumsum(axis=0))
    top = float(np.ceil(max(1, capacity or 0, *(each.max() for each in stacks))))
    return [
        Plot(
            f"{title}, under {run.settings}" if len(runs) > 1 else title,
            [(name, _polygon(stack[at] / top, stack[at + 1] / top)) for at, name in enumerate(names)],
            top,
            100 - 100 * capacity / top if capacity else None,
        )
        for run, stack in zip(runs, stacks, strict=True)
    ]


def _polygon(lower: Sequence[float], upper: Sequence[float]) -> str:
    across = np.linspace(0, 100, len(lower))
    corners = [*zip(across, upper, strict=True), *reversed([*zip(across, lower, strict=True)])]
    return " ".join(f"{x:.1f},{100 - 100 * y:.1f}" for x, y in corners)
