"""One search, goal by goal. A later goal undoes no earlier one.

Every moving replica counts at both ends, so any of the moves can be made, in any order, without the others.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from moorage.api import move
from moorage.api.binding import Key
from moorage.decision.decider import Decider
from moorage.optimize import levelling, mending, saving
from moorage.optimize.aims import Aims, Proposed
from moorage.optimize.model import Barred, Model, Workload
from moorage.optimize.saving import Prices
from moorage.reserve.reserve import Reserve, Terms
from moorage.state.arrays import Mask


class Found(NamedTuple):
    moves: list[Proposed]
    """The best first."""
    budget: int
    """What could be moved in all, with what has been `spent`."""
    movable: int
    """How many workloads could."""


async def search(
    decider: Decider,
    aims: Aims,
    prices: Prices,
    *,
    spent: int = 0,
    frozen: Collection[Key] = (),
    supposed: Collection[Key] = (),
    barred: Barred | None = None,
    has_begun: bool = False,
) -> Found:
    """With `has_begun` it goes on where an earlier search has ended, although what is left to gain may be small."""
    model = Model(decider.snapshot(), aims, barred or {})
    await model.read(frozen, supposed)
    budget = aims.budget(model.replicas)
    model.left, rates, ceiling = budget - spent, saving.rates(model, prices), aims.max_load
    for at, goal in enumerate(aims.goals if model.workloads else ()):

        def suits(workload: Workload, source: int, minds_cost: bool = "cost" in aims.goals[:at]) -> Mask:
            costs = rates @ workload.needs
            return ~(costs > costs[source]) if minds_cost else np.ones(len(costs), bool)

        if goal == "survive":
            await mending.mend(model, reserve_of(model.decider))
        elif goal == "level":
            await levelling.level(model, has_begun=has_begun, only_the_peak="cost" in aims.goals[at:], suits=suits)
            ceiling = min(ceiling, float(model.loads()[model.is_up].max(initial=0)))
        else:
            await saving.save(model, rates, ceiling)
    if "survive" in aims.goals[:-1] and model.workloads:
        await mending.protect(model, reserve_of(model.decider), aims.goals[aims.goals.index("survive") + 1 :])
    return Found(model.proposals(), budget, len(model.workloads))


def reserve_of(snapshot: Decider) -> Reserve:
    """Where the scheduler keeps none, the losses are those of regions."""
    return snapshot.reserve or snapshot.keep_reserve(Terms("region"))


def intent(proposed: Proposed, max_surge: move.Surge, deadline: float) -> move.Intent:
    return move.Intent(
        cause=move.OPTIMIZE,
        message=proposed.why,
        max_surge=max_surge,
        deadline_seconds=deadline,
        targets=dict(proposed.targets),
    )
