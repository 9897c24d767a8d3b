"""Steers a workload that names no model away from the flavors of which its queue may have no more."""

import numpy as np

from moorage import Bounds, Cycle, Queues, Refusal, Strategy, placing

_REASON = "cluster(s) would take the queue over its limit for a flavor"


def of(cycle: Cycle, queues: Queues) -> Bounds | Refusal | None:
    """A flavor that it counts for everywhere is left to the check of the limit, which a preemption can cure."""
    binding, queue = cycle.binding, queues.of(cycle.binding.namespace)
    limited = [(it, each.name) for it in queue.path for each in queue.flavors if each.name in it.limit]
    if not limited or binding.evicted_replicas or not (need := queues.need(binding)):
        return None
    everywhere, left = queues.charge(binding), dict[str, int]()
    for above, name in limited:
        if name not in everywhere:
            left[name] = max(0, min(above.limit[name] - queues.use(above).get(name, 0), left.get(name, 2**62)))
    charges = {each.name: queues.charge(binding, each.name) for each in cycle.fleet.at(cycle.feasible)} if left else {}
    charged = [cycle.fleet.rows[name] for name, charge in charges.items() if not left.keys().isdisjoint(charge)]
    if not charged:
        return None
    is_divided, by_cluster = placing.is_divided(cycle), cycle.placement.spread_by("cluster")
    lacking = need["pods"] if binding.is_counted else 1
    room = cycle.free + cycle.obtainable if cycle.minds_capacity else np.full(len(cycle.fleet), lacking)
    more = np.full(len(cycle.fleet), lacking)
    # What is left goes to the present targets first, and then to the roomiest clusters.
    for row in sorted(charged, key=lambda row: (not cycle.current[row], -room[row])):
        each = {name: amount / lacking for name, amount in charges[cycle.fleet.names[row]].items() if name in left}
        more[row] = min(lacking, *(int(left[name] / amount) for name, amount in each.items()))
        if not (by_cluster and by_cluster.max_groups == 1):
            more[row] = min(more[row], room[row]) if is_divided else more[row]
            left |= {name: left[name] - int(amount * more[row]) for name, amount in each.items()}
    if not binding.is_counted or (cycle.placement.strategy is Strategy.DUPLICATED and not binding.targets):
        return Refusal(more < lacking, _REASON, for_lack_of_room=True)
    return Bounds(_REASON, most=np.where(more < lacking, cycle.held + more, cycle.most))
