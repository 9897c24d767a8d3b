"""How many nodes each of a cluster's pools has. An estimator counts them; otherwise they follow from the summary.

Say a cluster reports 24 GPUs and declares two pools with nodes of 8. Three nodes exist. If its bindings hold 16 GPUs of
the first pool's model, two of them are there, and the third may be in either pool.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from moorage.api import pools as pools_api
from moorage.api import resources
from moorage.api.cluster import Cluster
from moorage.api.pools import Pool
from moorage.api.resources import Pod

Amounts = Mapping[str, int]
# A node is often declared a little larger than it is: 8 CPUs for 7.9.
_ROUNDING = 0.25


class Census(NamedTuple):
    least: Sequence[int]
    likely: Sequence[int]
    """These fit the summary together. Earlier pools are taken to fill first."""
    most: Sequence[int]
    rest: Amounts
    """The CPUs and devices of nodes that are in no pool."""
    use: Mapping[int, Amounts]
    """Of the choosy pods, by the pools that could hold them: one bit for each."""
    choosy_cpu: int = 0
    """Of those pods, and of others that hold devices."""


def take(cluster: Cluster, choosy: Mapping[Pod, int], masks: dict[Pod, int]) -> Census:
    """`masks` remembers which of this cluster's pools can hold a pod."""
    pools, summary = cluster.pools, cluster.summary
    least = [each.min_nodes for each in pools]
    if cluster.inventory:
        return Census(least, least, least, {}, {})
    use: dict[int, dict[str, int]] = {}
    for pod, count in choosy.items():
        if pod not in masks:
            known = pools_api.counted(pod, pools)
            masks[pod] = sum(1 << at for at, each in enumerate(pools) if each.shape.holds(known))
        amounts = use.setdefault(masks[pod], {})
        for name, need in pod.needs:
            amounts[name] = amounts.get(name, 0) + need * count
    left = {name: summary.total(name) for name in summary.allocatable if name == "cpu" or resources.is_device(name)}
    likely, most = list(least), list(least)

    def fit(pool: Pool) -> int:
        main = pool.shape.main if pool.shape.main in left or not summary.is_uncounted(pool.shape.main) else "cpu"
        return int(max(0, left.get(main, 0)) / pool.shape.amount(main) + _ROUNDING)

    def add(at: int, nodes: int) -> None:
        for name in left:
            left[name] -= nodes * pools[at].shape.node.get(name, 0)

    for at, nodes in enumerate(least):
        add(at, nodes)
    # Devices first: they show how many of the CPUs belong to their nodes.
    for has_devices in (True, False):
        alike = [(at, each) for at, each in enumerate(pools) if each.shape.has_devices is has_devices]
        for at, pool in alike:
            needed = math.ceil(use.get(1 << at, {}).get(pool.shape.main, 0) / pool.shape.amount(pool.shape.main))
            add(at, more := max(0, min(min(needed, pool.max_nodes) - least[at], fit(pool))))
            least[at] += more
        for at, pool in alike:
            most[at] = min(pool.max_nodes, least[at] + fit(pool))
        for at, pool in alike:
            add(at, more := min(pool.max_nodes - least[at], fit(pool)))
            likely[at] = least[at] + more
    is_explained = 0 < summary.nodes <= sum(likely)
    rest = {} if is_explained else {name: amount for name, amount in left.items() if amount > 0}
    return Census(least, likely, most, rest, use, _choosy_cpu(cluster, use))


def _choosy_cpu(cluster: Cluster, use: Mapping[int, Amounts]) -> int:
    """Pods outside Karmada that hold devices are taken to hold the CPUs beside them too."""
    total = sum(each.get("cpu", 0) for each in use.values())
    for device, node in {each.shape.main: each.shape.node for each in cluster.pools if each.shape.has_devices}.items():
        unexplained = cluster.summary.used(device) - sum(each.get(device, 0) for each in use.values())
        total += max(0, unexplained) * node.get("cpu", 0) // node[device]
    return total


def obtainable(cluster: Cluster, *, resting: bool = False) -> dict[str, int]:
    """What growing to its ceilings would add, of each resource. Resting pools count only if asked for."""
    if not any(each.can_grow for each in cluster.pools):
        return {}
    by_name: dict[str, dict[str, int]] = {}
    for pool, nodes in zip(cluster.pools, take(cluster, {}, {}).likely, strict=True):
        most = by_name.setdefault(pool.name, {})
        for name, amount in pool.shape.whole().items() if resting or not pool.resting else ():
            most[name] = max(most.get(name, 0), min(amount * (pool.max_nodes - nodes), pools_api.UNBOUNDED))
    total: dict[str, int] = {}
    for each in by_name.values():
        total = resources.plus(total, each)
    return total


def at_its_largest(cluster: Cluster, names: Iterable[str]) -> dict[str, int]:
    """What a cluster would have of these resources with every pool at its ceiling."""
    more = obtainable(cluster, resting=True) if cluster.pools else {}
    return {name: cluster.summary.total(name) + more.get(name, 0) for name in names}
