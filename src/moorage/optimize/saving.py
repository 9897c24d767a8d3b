"""Lowers the cost: the replica that saves most goes to the cheapest cluster that has room for it."""

import asyncio
import heapq
from collections.abc import Mapping

import numpy as np

from moorage.api.cluster import Cluster
from moorage.optimize.model import Model, Workload
from moorage.schema import quantity
from moorage.state.arrays import Floats, Mask

Prices = Mapping[str, Mapping[str, float]]
"""By cluster and resource, for a core, a GiB or a unit."""

# A replica that saves less than this part of what an average one costs is not worth moving.
_SMALLEST = 0.01
_AT_A_STRETCH = 200


def rates(model: Model, labelled: Prices) -> Floats:
    """For each unit in which a resource is counted. Not a number for a cluster whose price is not known."""
    found = np.full(model.size.shape, np.nan)
    for row, cluster in enumerate(model.fleet):
        # Where only pools have prices, a cluster that cannot grow is paid for already.
        is_free = not labelled and not any(each.can_grow for each in cluster.pools)
        if (prices := _of_pools(cluster) | dict(labelled.get(cluster.name, {}))) or is_free:
            found[row] = [prices.get(name, 0) / quantity.unit(name) for name in model.resources]
    return found


async def save(model: Model, rates: Floats, ceiling: float) -> None:
    priced = model.is_up & ~np.isnan(rates).any(axis=1)
    if not (priced.any() and model.workloads):
        return
    rates, names = np.nan_to_num(rates), model.fleet.names
    least = _SMALLEST * float((model.used * rates).sum()) / max(1, model.replicas)
    lowest = rates[priced].min(axis=0)
    # Each entry has the most that a replica could save. That is worked out exactly once it is the best.
    waiting = [
        (-float(each.needs @ (rates[row] - lowest)), at, row)
        for at, each in enumerate(model.workloads)
        for row in each.spare
        if priced[row]
    ]
    heapq.heapify(waiting)
    tries = 0
    while waiting and model.left > 0 and -waiting[0][0] > least:
        if (tries := tries + 1) % _AT_A_STRETCH == 0:
            await asyncio.sleep(0)
        _, at, source = heapq.heappop(waiting)
        fewest, most = model.portions(workload := model.workloads[at], source)
        if not most:
            continue
        room, costs = model.room(workload, source, ceiling), rates @ workload.needs
        suits = priced & (room >= fewest) & (costs < costs[source] * (1 - model.aims.min_gain))
        if not suits.any():
            continue
        saving = float(costs[source] - costs[suits].min())
        if saving > least and not (waiting and saving < -waiting[0][0] * (1 - 1e-9)):
            to = _emptiest(model, workload, suits & (costs <= costs[suits].min()))
            count = min(most, int(room[to]))
            why = f"a replica costs {1 - costs[to] / costs[source]:.0%} less in {names[to]} than in {names[source]}"
            model.move(workload, source, to, count, "cost", count * saving, why)
        heapq.heappush(waiting, (-saving, at, source))


def _emptiest(model: Model, workload: Workload, among: Mask) -> int:
    return int(np.where(among, ((model.during + workload.needs) / model.size).max(axis=1), np.inf).argmin())


def _of_pools(cluster: Cluster) -> dict[str, float]:
    """By its cheapest pool for each resource that nodes are measured by."""
    found: dict[str, float] = {}
    for pool in cluster.pools:
        if pool.price is not None and (amount := pool.shape.node.get(name := pool.shape.main)):
            found[name] = min(found.get(name, np.inf), pool.price * quantity.unit(name) / amount)
    return found
