"""Lowers the peak load. The replica that relieves the fullest cluster most goes to the emptiest that takes it."""

import asyncio
from typing import NamedTuple

import numpy as np

from moorage.optimize.model import Model, Suits, Workload
from moorage.state.arrays import Floats

# Once begun, it goes on until two clusters are this close. A step lowers its source by about half as much.
_CLOSE = 0.01
# Resources within a few points of the fullest one count too.
_SHARPNESS = 40
# A replica that frees less than this part of its cluster's average one is not worth moving.
_SMALLEST = 0.05
_AT_A_STRETCH = 50


class _Step(NamedTuple):
    workload: Workload
    to: int
    replicas: int
    relief: float


async def level(model: Model, *, has_begun: bool, only_the_peak: bool, suits: Suits) -> None:
    """`suits` is true of the clusters that earlier goals allow. With `only_the_peak`, later goals have the rest."""
    stuck, gap, steps = ~model.is_up, _CLOSE if has_begun else max(_CLOSE, model.aims.min_gain), 0
    while model.left > 0 and not stuck.all():
        loads = model.loads()
        source = int(np.where(stuck, -1, loads).argmax())
        if loads[source] - loads[model.is_up].min() < gap:
            return
        if (steps := steps + 1) % _AT_A_STRETCH == 0:
            await asyncio.sleep(0)
        if (step := _best_step(model, source, loads, gap, suits)) is None:
            if only_the_peak:
                return
            stuck[source] = True
            continue
        names = model.fleet.names
        why = f"{names[source]} is {loads[source]:.0%} full, and {names[step.to]} {loads[step.to]:.0%}"
        model.move(step.workload, source, step.to, step.replicas, "level", step.relief, why)
        if gap > _CLOSE:
            stuck, gap = ~model.is_up, _CLOSE


def _best_step(model: Model, source: int, loads: Floats, gap: float, suits: Suits) -> _Step | None:
    if not (present := model.on[source]):
        return None
    shares = model.used[source] / model.size[source]
    weights = np.exp(_SHARPNESS * (shares - shares.max()))
    needs = np.array([each.needs for each in present])
    relief = needs @ (weights / weights.sum() / model.size[source]) * (needs[:, shares.argmax()] > 0)
    ceiling, lower = min(model.aims.max_load, loads[source] - _CLOSE / 2), loads <= loads[source] - gap
    for at in np.argsort(-relief, kind="stable").tolist():
        if relief[at] <= _SMALLEST * relief.mean():
            break
        fewest, most = model.portions(workload := present[at], source)
        if not most:
            continue
        room = model.room(workload, source, ceiling) * lower * suits(workload, source)
        if not (room >= fewest).any():
            continue
        after = np.where(room >= fewest, ((model.used + fewest * workload.needs) / model.size).max(axis=1), np.inf)
        after[[row for row, count in workload.counts.items() if count]] -= _CLOSE  # It should not be scattered.
        to = int(after.argmin())
        replicas = max(fewest, min(most, int(room[to]), int(_CLOSE / 2 / relief[at])))
        return _Step(workload, to, replicas, replicas * float(relief[at]))
    return None
