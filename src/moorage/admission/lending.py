"""What `lendingLimit` keeps idle. Quotas are not tied to clusters, so it is a part of all the fleet's free room."""

import collections
from collections.abc import Iterable, Sequence

from moorage.admission.entitlements import UseOf
from moorage.api.cluster import Cluster
from moorage.api.node_claims import NodeClaim
from moorage.api.resources import plus
from moorage.framework.sharing import Amounts, Flavor, Queue
from moorage.state import census
from moorage.state.state import State


class Lending:
    """Of one profile."""

    def __init__(self, queues: Iterable[Queue]) -> None:
        self._roots = {each.path[-1].name: each.path[-1] for each in queues}
        self._under = collections.defaultdict[str | None, dict[str, Queue]](dict)
        """Only the queues that keep something, and those above them."""
        for queue in queues:
            for each in queue.path if queue.lending_limit else ():
                self._under[each.parent and each.parent.name][each.name] = each

    def __bool__(self) -> bool:
        return any(self._under.values())

    def shortfall(self, queue: Queue, use_of: UseOf, more: Amounts, state: State, promised: Amounts) -> Amounts:
        """How much of `more` would come out of what others keep. What is `promised` looks free, and is not."""
        found = {}
        for name, amount in more.items():
            kept = 0
            for each in queue.path if amount > 0 else ():
                if use_of(each).get(name, 0) + amount <= each.guaranteed.get(name, 0):
                    break
                siblings = self._under[each.parent and each.parent.name].values()
                kept += sum(self._kept(other, name, use_of) for other in siblings if other.name != each.name)
            if kept and (lacking := kept + amount + promised.get(name, 0) - self._free(name, queue, use_of, state)) > 0:
                found[name] = lacking
        return found

    def _kept(self, queue: Queue, name: str, use_of: UseOf) -> int:
        below = sum(self._kept(each, name, use_of) for each in self._under[queue.name].values())
        if name not in queue.lending_limit:
            return below
        return max(below, queue.guaranteed.get(name, 0) - queue.lending_limit[name] - use_of(queue).get(name, 0))

    def _free(self, name: str, queue: Queue, use_of: UseOf, state: State) -> int:
        """Once the pods that are leaving have gone."""
        flavor = next((each for each in queue.flavors if each.name == name), Flavor(name, name))
        resource, free = flavor.resource, 0
        labelled = flavor.cluster_labels.items()
        clusters = [each for each in state.clusters.current() if each.ready and labelled <= each.labels.items()]
        for each in clusters:
            coming = plus(state.overstated(each.name), state.ledger.taken(each.name), -1)
            unasked = each.summary.total(resource) - state.usage.of_cluster(each.name).get(resource, 0)
            left = min(each.summary.left(resource) + coming.get(resource, 0), unasked)
            free += max(0, left + census.obtainable(each).get(resource, 0))
        if not flavor.node_labels:
            return free
        roots = self._roots | {queue.path[-1].name: queue.path[-1]}
        return min(free, _total(flavor, clusters) - sum(use_of(each).get(name, 0) for each in roots.values()))


def _total(flavor: Flavor, clusters: Sequence[Cluster]) -> int:
    """A cluster that tells of no pools may be all of this flavor."""
    claim, total = NodeClaim(tuple(flavor.node_labels.items())), 0
    for cluster in clusters:
        pools = (each for each in cluster.pools if each.shape.is_selected_by(claim))
        total += sum(each.max_nodes * each.shape.node.get(flavor.resource, 0) for each in pools)
        total += 0 if cluster.pools else cluster.summary.total(flavor.resource)
    return total
