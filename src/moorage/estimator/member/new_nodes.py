"""The nodes that a member could add: by its declared pools, by Karpenter's, and by the cluster autoscaler's groups."""

import collections
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from moorage.api import resources
from moorage.api.pools import UNBOUNDED, Pool, Shape
from moorage.estimator.member import node_groups
from moorage.estimator.member.autoscalers import NodeGroup, NodePool
from moorage.estimator.member.node_groups import KARPENTER_POOL, Group

_MOST_NODES = 5000  # Kubernetes' own limit
_SHAPES_OF_A_MODEL = 3
# A new node may have other values of these than the nodes so far.
_VARYING = ("hostname", "/zone", "zone-id", "karpenter.sh/capacity-type")
_OF_GPUS = ("gpu", "accelerator")


def of(
    groups: Sequence[Group],
    declared: Sequence[Pool],
    node_pools: Mapping[str, NodePool],
    autoscaled: Sequence[NodeGroup],
    *,
    has_nodes_coming: bool,
) -> Iterator[Pool]:
    """With `has_nodes_coming`, nodes that have not registered are left out: their waiting pods stand for them."""
    by_pool = collections.defaultdict[str, list[Group]](list)
    for each in groups:
        by_pool[each.pool].append(each)
    named, covered = {each.name: each for each in declared}, set[str]()
    for pool in declared:
        own = by_pool[pool.name]
        addable, resting = pool.max_nodes - _count(own), ""
        alike = [
            it
            for it in autoscaled
            if any(each.autoscaled_as == it.name for each in own) or node_groups.is_called(it.name, pool.name)
        ]
        if alike:
            addable, resting = (
                min(addable, sum(each.max_nodes for each in alike) - _count(own)),
                min(each.resting for each in alike),
            )
        for name in {pool.name, *(each.shape.labels.get(KARPENTER_POOL, "") for each in own)} & node_pools.keys():
            left = _left(
                node_pools[name],
                [each for each in groups if each.shape.labels.get(KARPENTER_POOL) == name],
                has_nodes_coming,
            )
            addable = min(addable, _addable(left, own[0].capacity if own else pool.shape.node))
            resting, covered = resting or _not_ready(node_pools[name]), covered | {name}
        covered |= {each.name for each in alike}
        yield replace(pool, min_nodes=0, max_nodes=max(0, addable), resting=resting)
    for name, found in sorted(node_pools.items()):
        if found.grows and name not in covered and name not in named:
            yield from _of_karpenter(name, found, by_pool[name], _left(found, by_pool[name], has_nodes_coming))
    for group in autoscaled:
        if group.name not in covered and (own := [each for each in groups if each.autoscaled_as == group.name]):
            addable = max(0, min(group.max_nodes - _count(own), _MOST_NODES))
            # A group with several sizes may get any of them.
            smallest = min(own, key=lambda each: each.shape.amount(each.shape.main))
            yield Pool(smallest.pool, _as_new(smallest.shape, ("hostname",)), 0, addable, resting=group.resting)


def _of_karpenter(name: str, pool: NodePool, own: Sequence[Group], left: Mapping[str, int]) -> Iterator[Pool]:
    labels, resting = {**pool.labels, KARPENTER_POOL: name}, _not_ready(pool)
    if not own:
        shape = Shape(_unseen(pool, left), labels, pool.taints, pool.requirements)
        yield Pool(name, shape, 0, int(all(amount > 0 for amount in left.values())), resting=resting)
    by_model = collections.defaultdict[object, list[Group]](list)
    for each in own:
        model = [value for key, value in each.shape.labels.items() if any(word in key for word in _OF_GPUS)]
        by_model[each.shape.main, each.shape.labels.get("kubernetes.io/arch"), *model[:1]].append(each)
    for alike in by_model.values():
        alike.sort(key=lambda each: -each.shape.amount(each.shape.main))
        # The largest, and the smallest for what is left under a limit.
        for each in [*alike[: _SHAPES_OF_A_MODEL - 1], *alike[_SHAPES_OF_A_MODEL - 1 :][-1:]]:
            seen = _as_new(each.shape, _VARYING)
            shape = Shape(seen.node, {**seen.labels, **labels}, pool.taints, pool.requirements)
            yield Pool(name, shape, 0, _addable(left, each.capacity), resting=resting)


def _unseen(pool: NodePool, left: Mapping[str, int]) -> dict[str, int]:
    """A NodePool lists no sizes. Until it has a node, it stands as one node as large as its limits."""
    keys = [*pool.labels, *(each.key for each in pool.requirements if each.operator in ("In", "Exists", "Gt"))]
    devices = [each.key for each in pool.taints if each.key.endswith("/gpu")]
    if not (devices or any(map(resources.is_device, left))) and any(word in key for key in keys for word in _OF_GPUS):
        devices = ["nvidia.com/gpu"]
    limited = {
        name: min(max(amount, 1), UNBOUNDED) for name, amount in left.items() if resources.is_node_resource(name)
    }
    return dict.fromkeys(("cpu", *devices), UNBOUNDED) | {"pods": left.get("nodes", _MOST_NODES) * 110} | limited


def _left(pool: NodePool, own: Sequence[Group], has_nodes_coming: bool) -> dict[str, int]:
    """Of its limits."""
    used = collections.Counter({"nodes": _count(own)})
    for each in own:
        used.update({name: amount * len(each.nodes) for name, amount in each.capacity.items()})
    reported = {} if has_nodes_coming else pool.used
    return {
        name: limit - max(used[name], reported.get(name, 0))
        for name, limit in pool.limits.items()
        if limit or name in ("cpu", "nodes")
    }


def _addable(left: Mapping[str, int], capacity: Mapping[str, int]) -> int:
    """A whole new node has to fit under each limit."""
    sizes = {**capacity, "nodes": 1}
    return max(0, min([_MOST_NODES, *(amount // sizes[name] for name, amount in left.items() if sizes.get(name))]))


def _as_new(shape: Shape, varying: Sequence[str]) -> Shape:
    labels = {key: value for key, value in shape.labels.items() if not key.endswith(tuple(varying))}
    return Shape(
        shape.node, labels, shape.taints, tuple(each for each in shape.choices if not each.key.endswith(tuple(varying)))
    )


def _not_ready(pool: NodePool) -> str:
    return "" if pool.is_ready else "its NodePool is not ready"


def _count(groups: Sequence[Group]) -> int:
    return sum(len(each.nodes) for each in groups)
