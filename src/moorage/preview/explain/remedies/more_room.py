"""Changes that make a binding need less, or give a cluster more."""

import functools
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from moorage.api.binding import Binding
from moorage.api.cluster import Cluster
from moorage.api.pools import Pool
from moorage.api.resources import ReplicaRequirements, demand, is_device
from moorage.framework.cycle import Cycle
from moorage.preview.explain.remedies.edits import LARGE, MEDIUM, MODELS_GATE, Change, Edit, roomiest
from moorage.preview.plan import wording
from moorage.schema import quantity
from moorage.schema.quantity import Quantity
from moorage.state import census, supposed
from moorage.state.arrays import Mask

_CPU_UNITS = (10, 100)
_SIZE_UNITS = (1 << 20, 1 << 24, 1 << 27, 1 << 30)
_SHRINKING_STEPS = 20


def smaller_workload(binding: Binding, clusters: Collection[Cluster]) -> Iterator[Change]:
    if binding.is_counted and binding.replicas > 1:
        yield Change("replicas", functools.partial(_scale_down, binding), binding.replicas - 1)
    if not binding.is_counted or binding.requirements is None:
        return
    requirements = binding.requirements
    for name, amount in requirements.amounts.items():
        # A pod that asks for no cpu or no memory would fit, but not for long.
        # Nor is doing without a GPU any advice, where some cluster has one.
        is_needed = name in ("cpu", "memory") or (
            is_device(name) and any(census.at_its_largest(each, [name])[name] for each in clusters)
        )
        if steps := -(-amount // _unit(name, amount)) - is_needed:
            yield Change("requests", functools.partial(_lower_one, binding, requirements, name), steps)
    if requirements.amounts.keys() >= {"cpu", "memory"}:
        yield Change("requests", functools.partial(_lower_both, binding, requirements), _SHRINKING_STEPS - 1)


def larger_cluster(cycle: Cycle, among: Mask, *, models: bool) -> Iterator[Change]:
    binding = cycle.binding
    needs, steps = demand(binding.pods(1)), max(1, binding.replicas)
    for cluster in roomiest(cycle, among, 1, models=models) if needs else ():
        if suited := [at for at, pool in enumerate(cluster.pools) if pool.can_grow and _could_hold(pool, binding)]:
            yield Change("capacity", functools.partial(_higher_ceiling, binding, cluster, suited[0]), _pods(binding))
        elif not models or cluster.model_nodes is None:
            row, capacity = cycle.fleet.rows[cluster.name], cycle.fleet.capacity
            # The fleet's figure counts assumptions, but stops at 0 on a cluster that is overcommitted.
            left = {name: min(cluster.summary.left(name), int(capacity.left(name)[row])) for name in needs}
            yield Change("capacity", functools.partial(_larger_summary, binding, cluster, left), steps)
        elif all(any(name in run.capacity for run in cluster.model_nodes) for name in needs):
            yield Change("capacity", functools.partial(_more_nodes, binding, cluster), steps)


def without_models(cycle: Cycle) -> Iterator[Change]:
    if plain := [replace(cluster, model_nodes=None) for cluster in cycle.fleet if cluster.model_nodes is not None]:
        phrase = f"Estimate without the resource models (--feature-gates={MODELS_GATE}=false)"
        # Larger than any change to the binding, since it concerns every other binding too.
        yield Change.whole("models", phrase, 2 * LARGE, cycle.binding, plain)


def _unit(name: str, amount: int) -> int:
    """A unit in which people would write an amount of this size."""
    units = _SIZE_UNITS if quantity.is_size(name) else _CPU_UNITS if name == "cpu" else ()
    return max((unit for unit in units if unit * 16 <= amount), default=1)


def _rounded_up(name: str, amount: int) -> int:
    return -(-amount // _unit(name, amount)) * _unit(name, amount)


def _scale_down(binding: Binding, steps: int) -> Edit:
    fewer = binding.replicas - steps
    phrase = f"Scale down from {binding.replicas:,} to {wording.count(fewer, 'replica')}"
    return Edit(phrase, steps / binding.replicas, replace(binding, replicas=fewer))


def _lower_one(binding: Binding, requirements: ReplicaRequirements, name: str, steps: int) -> Edit:
    amount = requirements.amounts[name]
    return _lowered(binding, requirements, {name: _rounded_up(name, amount) - steps * _unit(name, amount)})


def _lower_both(binding: Binding, requirements: ReplicaRequirements, steps: int) -> Edit:
    lower = {}
    for name in ("cpu", "memory"):
        share = max(1, requirements.amounts[name] * (_SHRINKING_STEPS - steps) // _SHRINKING_STEPS)
        lower[name] = share - share % _unit(name, share)
    return _lowered(binding, requirements, lower)


def _lowered(binding: Binding, requirements: ReplicaRequirements, lower: Mapping[str, int]) -> Edit:
    spelled = {name: quantity.canonical(name, amount) for name, amount in lower.items()}
    parts = (f"the {name} request from {requirements.requests[name]} to {new}" for name, new in spelled.items())
    phrase = f"Lower {' and '.join(parts)}" if all(lower.values()) else f"Drop the {' and '.join(lower)} request"
    size = sum(1 - amount / requirements.amounts[name] for name, amount in lower.items())
    requests = requirements.requests | {name: Quantity(new) for name, new in spelled.items()}
    return Edit(phrase, size, replace(binding, requirements=replace(requirements, requests=requests)))


def _larger_summary(binding: Binding, cluster: Cluster, left: Mapping[str, int], steps: int) -> Edit:
    needs = demand(binding.pods(1))
    wanted = steps + max(0, min(left[name] // need for name, need in needs.items()))
    short = {name: wanted * need - left[name] for name, need in sorted(needs.items())}
    lacking = {name: _rounded_up(name, amount) for name, amount in short.items() if amount > 0}
    larger = supposed.with_more(cluster, lacking)
    what = " and ".join(f"{quantity.canonical(name, amount)} {name}" for name, amount in lacking.items())
    return Edit(f"Add or free {what} on {cluster.name}", MEDIUM * steps / max(1, binding.replicas), binding, [larger])


def _could_hold(pool: Pool, binding: Binding) -> bool:
    return not pool.resting and all(pool.shape.holds(each.pod) for each in binding.pods(1))


def _pods(binding: Binding) -> int:
    return max(1, sum(each.replicas for each in binding.pods(binding.replicas)))


def _higher_ceiling(binding: Binding, cluster: Cluster, at: int, steps: int) -> Edit:
    pools = list(cluster.pools)
    pools[at] = replace(pools[at], max_nodes=pools[at].max_nodes + steps)
    phrase = f"Let the pool {pools[at].name} on {cluster.name} have {wording.count(steps, 'more node')}"
    return Edit(phrase, MEDIUM * steps / _pods(binding), binding, [replace(cluster, pools=tuple(pools))])


def _more_nodes(binding: Binding, cluster: Cluster, steps: int) -> Edit:
    larger = supposed.with_nodes_for(cluster, binding.pods(steps))
    what = wording.count(steps, "more replica") if binding.is_counted else "one set of its components"
    phrase = f"Add nodes to {cluster.name} that its resource models count as room for {what}"
    return Edit(phrase, MEDIUM * steps / max(1, binding.replicas), binding, [larger])
