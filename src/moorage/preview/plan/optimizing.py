"""`--optimize`: the descheduler's search, with each move put to the scheduler's own step."""

import collections
import math
from collections.abc import Mapping, MutableMapping

from moorage.api import move
from moorage.api.binding import Key
from moorage.decision.decider import Decider
from moorage.optimize import saving, search
from moorage.optimize.aims import Aims, Proposed
from moorage.optimize.model import Model
from moorage.optimize.saving import Prices
from moorage.preview.plan.results import Optimization, Planned, Standing
from moorage.preview.plan.rounds import Observer, Round

# Each further search keeps off the clusters that were refused, and may use the room that earlier moves have freed.
_MOST_SEARCHES = 4


async def run(
    round_: Round, aims: Aims, prices: Prices, outcomes: MutableMapping[Key, Planned], explainer: Observer | None
) -> Optimization:
    """It changes the `outcomes` of what it moves."""
    decider, made, barred = round_.decider, list[Proposed](), collections.defaultdict[Key, set[str]](set)
    before = _standing(decider, aims, prices)
    frozen = {key for key, each in outcomes.items() if each.after != each.binding.targets or each.failure}
    searches, supposed = [], {key for key, each in outcomes.items() if not each.binding.members}
    for _ in range(_MOST_SEARCHES):
        spent = sum(each.replicas for each in made)
        found = await search.search(
            decider, aims, prices, spent=spent, frozen=frozen, supposed=supposed, barred=barred, has_begun=bool(made)
        )
        searches.append(found)
        for proposed in found.moves:
            key, intent = proposed.binding.key, search.intent(proposed, move.DEFAULT_SURGE, move.DEFAULT_DEADLINE)
            if outcome := await round_.ask(key, intent, explainer):
                outcomes[key] = outcome
                frozen.add(key)
                made.append(proposed)
            else:
                barred[key] |= {
                    name for name, n in proposed.targets.items() if n > proposed.binding.targets.get(name, 0)
                }
        if not found.moves or sum(each.replicas for each in made) >= found.budget:
            break
    made.sort(key=lambda each: (aims.goals.index(each.goal), -each.gain))
    return Optimization(made, searches[0].budget, searches[0].movable, before, _standing(decider, aims, prices))


def _standing(decider: Decider, aims: Aims, prices: Prices) -> Standing:
    model = Model(decider.snapshot(), aims, {})
    reserve, rates = search.reserve_of(model.decider), saving.rates(model, prices)
    costs = [each for each in (model.used * rates).sum(axis=1).tolist() if not math.isnan(each)]
    loads: Mapping[str, float] = {
        name: load
        for name, load, is_up in zip(model.fleet.names, model.loads().tolist(), model.is_up, strict=True)
        if is_up
    }
    return Standing(loads, sum(costs) or None, {loss: reserve.margin(loss) for loss in reserve.losses})
