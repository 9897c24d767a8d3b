"""Mends a reserve that is short, by moving workloads out of the way of those that have nowhere else to go."""

import asyncio
import bisect
import itertools
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from moorage.api.binding import Binding
from moorage.api.resources import plus
from moorage.optimize.aims import Goal
from moorage.optimize.model import Model, Workload
from moorage.reserve.packing import Packed
from moorage.reserve.reserve import Reserve

# Each try packs every loss.
_MOST_TRIES, _MOST_DESTINATIONS = 400, 3
_NOISE = 1e-12


async def mend(model: Model, reserve: Reserve) -> None:
    """`reserve` is that of the model's decider, which is changed by each move."""
    tries, losses = iter(range(_MOST_TRIES)), reserve.losses
    while model.left > 0 and (short := {each: it for each in losses if (it := reserve.packed(each)).short}):
        total = sum(each.short for each in short.values())
        ways = itertools.chain.from_iterable(_ways(model, reserve, *each) for each in short.items())
        for (loss, workload, source, to, fewest, most), _ in zip(ways, tries, strict=False):
            await asyncio.sleep(0)
            if best := _best_count(model, reserve, workload, (source, to), (fewest, most), total):
                count, after = best
                _apply(model, workload.binding, _shifted(model, workload, source, to, count))
                model.move(
                    workload, source, to, count, "survive", total - after, f"it makes room for the loss of {loss}"
                )
                break
        else:
            break
    for workload in model.moved.values():
        workload.spare.clear()  # Later goals leave it as it is.


async def protect(model: Model, reserve: Reserve, later: Collection[Goal]) -> None:
    """Drops the moves of later goals that would make a loss worse."""
    for proposed in (each for each in model.proposals() if each.goal in later):
        await asyncio.sleep(0)
        if reserve.endangered(proposed.binding, proposed.targets):
            del model.moved[proposed.binding.key]
        else:
            _apply(model, proposed.binding, proposed.targets)


def _ways(
    model: Model, reserve: Reserve, loss: str, packed: Packed
) -> Iterator[tuple[str, Workload, int, int, int, int]]:
    """First those that leave the clusters which are wanted, and then those that leave the lost ones."""
    lost, loads = reserve.clusters_of(loss), model.loads()
    for sources in (packed.wanted, lost):
        present = [(each, row) for row in sources.nonzero()[0].tolist() for each in model.on[row]]
        for workload, source in sorted(present, key=lambda it: -float((it[0].needs / model.size[it[1]]).max())):
            fewest, most = model.portions(workload, source)
            room = model.room(workload, source, model.aims.max_load) if most else np.zeros(len(lost), int)
            order = np.lexsort((loads, lost, packed.wanted))
            for to in order[room[order] >= max(1, fewest)][:_MOST_DESTINATIONS].tolist():
                yield loss, workload, source, to, fewest, min(most, int(room[to]))


def _best_count(
    model: Model, reserve: Reserve, workload: Workload, way: tuple[int, int], counts: tuple[int, int], total: float
) -> tuple[int, float] | None:
    """The fewest replicas that help as much as any number that was tried, and what is then still short."""

    def short_with(count: int) -> float:
        return reserve.shortfall(workload.binding, _shifted(model, workload, *way, count), reserve.losses)

    fewest, most = counts
    tried = {
        count: short_with(count) for count in {min(most, fewest << power) for power in range(most.bit_length() + 1)}
    }
    if (lowest := min(tried.values())) >= total - _NOISE:
        return None
    enough = min(count for count, short in tried.items() if short <= lowest + _NOISE)
    between = range(max(fewest, enough // 2), enough + 1)
    return between[bisect.bisect_left(between, True, key=lambda count: short_with(count) <= lowest + _NOISE)], lowest


def _shifted(model: Model, workload: Workload, source: int, to: int, count: int) -> dict[str, int]:
    names = model.fleet.names
    return plus(model.targets(workload), {names[source]: -count, names[to]: count})


def _apply(model: Model, binding: Binding, targets: Mapping[str, int]) -> None:
    state = model.decider.state
    before = (state.bindings.get(binding.key) or binding).targets
    state.bindings.intend(binding.key, targets)
    for name, more in plus(targets, before, -1).items():
        state.move_pods(name, binding.pods(-more if more < 0 else None), binding.pods(more if more > 0 else None))
