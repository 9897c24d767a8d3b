"""A member's nodes, sorted into groups that are alike, each with the pool that it belongs to."""

import collections
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from moorage.api import resources
from moorage.api.pools import Pool, Shape
from moorage.api.selectors import Requirement
from moorage.estimator.member.nodes import Listed

KARPENTER_POOL = "karpenter.sh/nodepool"
OTHER = "other"
_POOL_LABELS = (
    KARPENTER_POOL,
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
)
_MODEL_LABELS = (
    "nvidia.com/gpu.product",
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "k8s.amazonaws.com/accelerator",
    "kubernetes.azure.com/accelerator",
)
# A cordon or a failure passes, and the estimator's own counts heed them.
_PASSING_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/", "ToBeDeletedByCluster")
_MOST_VALUES, _SIZE_TOLERANCE = 16, 0.25


class Group(NamedTuple):
    pool: str
    shape: Shape
    """No node has more than this for workloads."""
    nodes: Sequence[str]
    capacity: Mapping[str, int]
    """Of one node, as Karpenter's limits count it."""
    autoscaled_as: str = ""
    """The name of its group in the cluster autoscaler."""


def of(
    nodes: Mapping[str, Listed],
    *,
    devices: Mapping[str, Mapping[str, int]],
    daemons: Mapping[str, Mapping[str, int]],
    declared: Sequence[Pool],
    autoscaled: Collection[str],
) -> list[Group]:
    alike = collections.defaultdict[tuple[str, str, object], list[tuple[str, dict[str, int]]]](list)
    for name, node in nodes.items():
        size = {**devices.get(name, {}), **{key: n for key, n in node.reported.items() if n and _is_counted(key)}}
        group = _autoscaled_as(name, node.labels, autoscaled)
        own = next((each.name for each in declared if _is_in(each.shape, node.labels, size)), None)
        pool = own or node.labels.get(KARPENTER_POOL) or group or _labelled(node.labels)
        traits = (
            frozenset(each for each in node.taints if not each.key.startswith(_PASSING_TAINTS)),
            tuple(sorted((key, n) for key, n in size.items() if resources.is_device(key))),
            (round(size.get("cpu", 0) / 1000), round(size.get("memory", 0) / 2**32)),
            tuple(map(node.labels.get, _MODEL_LABELS)),
        )
        alike[pool, group, traits].append((name, resources.plus(size, daemons.get(name, {}), -1)))
    groups = [_group(pool, group, members, nodes) for (pool, group, _), members in alike.items()]
    return sorted(
        groups, key=lambda each: (each.pool, sorted(each.shape.node.items()), sorted(each.shape.labels.items()))
    )


def is_called(group: str, name: str) -> bool:
    """Clouds put a pool's name in the middle of a longer one, as in `eks-gpus-1a2b`."""
    return f"-{name}-" in f"-{group}-"


def _group(
    pool: str, autoscaled_as: str, members: Sequence[tuple[str, dict[str, int]]], nodes: Mapping[str, Listed]
) -> Group:
    first, values = nodes[members[0][0]], collections.defaultdict[str, list[str]](list)
    for name, _ in members:
        for key, value in nodes[name].labels.items():
            values[key].append(value)
    values["kubernetes.io/hostname"] = []  # So that a group does not change with each node.
    labels, choices = {}, []
    for key, found in sorted(values.items()):
        distinct = sorted(set(found)) if len(found) == len(members) else []
        if len(distinct) == 1:
            labels[key] = distinct[0]
        else:
            is_listed = 0 < len(distinct) <= _MOST_VALUES
            choices.append(Requirement(key, "In", tuple(distinct)) if is_listed else Requirement(key, "NotIn"))
    names = sorted({key for _, size in members for key in size})
    largest = {key: most for key in names if (most := max(size.get(key, 0) for _, size in members)) > 0}
    taints = tuple(sorted((each for each in first.taints if not each.key.startswith(_PASSING_TAINTS)), key=str))
    shape = Shape(largest, labels, taints, tuple(choices))
    return Group(pool, shape, [name for name, _ in members], first.capacity, autoscaled_as)


def _is_counted(resource: str) -> bool:
    return resource == "pods" or resources.is_node_resource(resource)


def _is_in(shape: Shape, labels: Mapping[str, str], size: Mapping[str, int]) -> bool:
    declared = shape.amount(shape.main)
    is_that_large = abs(size.get(shape.main, 0) - declared) <= _SIZE_TOLERANCE * declared
    return is_that_large and shape.labels.items() <= labels.items()


def _labelled(labels: Mapping[str, str]) -> str:
    return next(filter(None, map(labels.get, _POOL_LABELS)), OTHER)


def _autoscaled_as(node: str, labels: Mapping[str, str], groups: Collection[str]) -> str:
    """The status names no nodes. A node is named after its group, or labelled with a part of the group's name."""
    if not groups:
        return ""
    if named := [each for each in groups if node.startswith(each.removesuffix("grp"))]:
        return max(named, key=len)
    if exact := set(labels.values()).intersection(groups):
        return min(exact)
    pool = _labelled(labels)
    return min((each for each in groups if pool != OTHER and is_called(each, pool)), key=len, default="")
