"""The room that a binding could obtain by letting pools grow, in replicas or in sets."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from moorage.api import pools as pools_api
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.resources import Component, demand
from moorage.framework import failures
from moorage.framework.bounds import UNLIMITED
from moorage.framework.run import Run
from moorage.state.arrays import Ints, Mask
from moorage.state.capacity import Capacity
from moorage.state.fleet import Fleet
from moorage.state.pool_room import Offer, PoolRoom


class Asker(Protocol):
    """A cycle."""

    @property
    def binding(self) -> Binding: ...
    @property
    def fleet(self) -> Fleet: ...
    @property
    def counts_sets(self) -> bool: ...
    @property
    def capacity(self) -> Capacity: ...
    @property
    def current(self) -> Mask: ...


def offer(run: Run, cycle: Asker) -> Offer:
    """By the pools alone."""
    if run.offer is None:
        pools, binding = cycle.fleet.pools, cycle.binding
        assert pools
        if cycle.counts_sets:
            run.offer = _for_a_set(run, cycle, pools, [each for each in binding.components if each.replicas > 0])
        elif binding.group:
            run.offer = _for_groups(pools, binding.group)
        else:
            run.offer = pools.obtainable(binding.pods(1)[0].pod if binding.is_counted else Component().pod)
    return run.offer


def within_ceilings(run: Run, cycle: Asker) -> Ints:
    """No more than every estimate allows, such as a quota in the member. They have to have run."""
    assert run.existing is not None
    most = np.full(len(cycle.fleet), UNLIMITED - 1)
    for _, estimate in run.trace.estimates:
        ceiling = estimate.replicas if estimate.ceiling is None else estimate.ceiling
        most = np.where(np.less(ceiling, 0), most, np.minimum(most, ceiling))
    within: Ints = np.clip(most - run.existing, 0, offer(run, cycle).pods)
    return within


def allowed(run: Run, cycle: Asker, obtainable: Ints) -> Ints:
    """The part that this try may use. No more than the binding needs, so that clusters still rank by what they have."""
    assert run.growing
    among = offer(run, cycle).price <= run.growing.most_price
    if run.growing.only_present:
        among &= cycle.current
    return np.minimum(obtainable, 1 if cycle.counts_sets else cycle.binding.replicas) * among


def in_words(run: Run, cycle: Asker, cluster: Cluster) -> str:
    """Nothing for a cluster that never grows."""
    pools = [each for each in cluster.pools if each.can_grow]
    if not pools:
        return ""
    if count := int(within_ceilings(run, cycle)[row := cycle.fleet.rows[cluster.name]]):
        return f"new nodes add room for {count}"
    if offer(run, cycle).pods[row]:
        return "new nodes would not help"
    pods = [pools_api.counted(each.pod, pools) for each in cycle.binding.pods(1)]
    suited = [each for each in pools if any(map(each.shape.holds, pods))]
    if resting := next((each for each in suited if each.resting), None):
        return failures.text(f"the pool {resting.name} rests: {resting.resting}")
    return failures.text(f"the pool {suited[0].name} is at its ceiling") if suited else "no new node could hold it"


def _for_a_set(run: Run, cycle: Asker, pools: PoolRoom, components: Sequence[Component]) -> Offer:
    """One set, where new nodes take some of its pods and existing ones the others."""
    fleet, capacity = cycle.fleet, cycle.capacity
    offers = [pools.obtainable(each.pod) for each in components]
    models, used = "CustomizedClusterResourceModeling" in run.gates, capacity.used("cpu")
    existing = [
        np.minimum(capacity.replicas(each.requirements, models=models), pools.free(each.pod, used))
        for each in components
    ]
    could, helps = np.ones(len(fleet), bool), np.zeros(len(fleet), bool)
    price = np.zeros(len(fleet))
    for component, new, old in zip(components, offers, existing, strict=True):
        could &= new.pods + old >= component.replicas
        helps |= new.pods > 0
        price += np.where(new.pods > 0, new.price, 0) * component.replicas
    sets = np.zeros(len(fleet), np.int64)
    for row in (could & helps).nonzero()[0].tolist():
        growth = pools.growth(row)
        rest = [Component("", growth.add(each.pod, each.replicas), each.requirements) for each in components]
        fits_alone = all(each.replicas <= old[row] for each, old in zip(rest, existing, strict=True))
        sets[row] = fits_alone and all(need <= capacity.left(name)[row] for name, need in demand(rest).items())
    return Offer(sets, price)


def _for_groups(pools: PoolRoom, group: Sequence[Component]) -> Offer:
    """Whole groups on new nodes, with every pod taken to be as large as the one of which fewest fit."""
    offers, size = [pools.obtainable(each.pod) for each in group], sum(each.replicas for each in group)
    price = sum((offer.price * each.replicas for offer, each in zip(offers, group, strict=True)), np.zeros(1))
    return Offer(np.minimum.reduce([each.pods for each in offers]) // size, price)
