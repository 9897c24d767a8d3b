"""A member's inventory, and the layout of its nodes for a binding that may preempt."""

import collections
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from moorage.api import inventory
from moorage.api.binding import Resource
from moorage.api.inventory import Inventory, Layout, Node, NodesQuestion, Pods
from moorage.api.pools import Pool
from moorage.estimator.member import packing, workloads
from moorage.estimator.member.growth import Prospect
from moorage.estimator.member.objects import OwnerReference
from moorage.estimator.member.pods import Placed, Unplaced
from moorage.estimator.member.question import PodGroup, Workload
from moorage.estimator.member.state import Member
from moorage.estimator.member.workloads import ControllerLookup

# These keep an answer well within gRPC's 4 MiB.
_MOST_WAITING, _MOST_HOLDERS, _MOST_NODES = 200, 2000, 1000
_Owner = tuple[str, OwnerReference]


def inventory_of(member: Member, declared: Sequence[Pool], now: float) -> Inventory:
    member.devices.catch_up()
    member.growth.declared = declared
    groups, new, prospects = member.growth.report(now)
    existing = [Pool(each.pool, each.shape, len(each.nodes), len(each.nodes)) for each in groups]
    waiting = collections.Counter(each.pod for each in member.pods.unplaced.values())
    return Inventory(
        pools=(*existing, *new),
        is_complete=member.growth.is_known() and not member.growth.statuses,
        waiting=tuple(Pods(*each) for each in waiting.most_common(_MOST_WAITING)),
        failed=sum(each is Prospect.FAILED for each in prospects.values()),
        devices=member.devices.summary(),
        served_as=member.devices.served_as,
        holders=_holders(
            member, {node: at for at, each in enumerate(groups) if each.shape.has_devices for node in each.nodes}
        ),
    )


def _holders(member: Member, pools: Mapping[str, int]) -> dict[str, dict[int, int]]:
    """By the topmost owner that is known without asking the API server."""
    found = collections.defaultdict[str, collections.Counter[int]](collections.Counter)
    for key in {*member.pods.with_devices, *(key for key, _ in member.devices.held())}:
        if (pod := member.pods.placed.get(key)) and pod.node in pools and not pod.is_leaving:
            namespace, owner = _owner(key, pod.controller)
            top = member.workloads.known_controller(namespace, owner) or owner
            found[inventory.holder(Resource(top.api_version, top.kind, namespace, top.name))][pools[pod.node]] += 1
    return {key: dict(sorted(found[key].items())) for key in sorted(found)[:_MOST_HOLDERS]}


async def layout_of(member: Member, question: NodesQuestion, lookup: ControllerLookup) -> Layout:
    """`lookup` may wait for the API server. All else is read after it, from one state of the member."""
    listed = (*question.workloads, *question.gone)
    namespaces = {each.namespace for each in listed}
    pods: list[tuple[str, Placed | Unplaced]] = [*member.pods.placed.items(), *member.pods.unplaced.items()]
    owners = {_owner(key, each.controller) for key, each in pods if key.partition("/")[0] in namespaces}
    return _layout(member, question, await _traced(member, owners, listed, lookup))


async def _traced(
    member: Member, owners: Iterable[_Owner], listed: Sequence[Resource], lookup: ControllerLookup
) -> dict[_Owner, int]:
    """The position of the listed workload that each owner leads up to."""
    references = [(each.namespace, OwnerReference(each.api_version, each.kind, each.name)) for each in listed]
    positions = {(namespace, workloads.kind_of(it), it.name): at for at, (namespace, it) in enumerate(references)}
    with_operators = {namespace for namespace, each in references if not workloads.is_built_in(each)}
    found = {}
    for namespace, first in owners:
        owner: OwnerReference | None = first
        for _ in range(workloads.LONGEST_CHAIN):
            if owner is None:
                break
            if (at := positions.get((namespace, workloads.kind_of(owner), owner.name))) is not None:
                found[namespace, first] = at
                break
            owner = await member.workloads.controller(namespace, owner, lookup if namespace in with_operators else None)
    return found


def _layout(member: Member, question: NodesQuestion, traced: Mapping[_Owner, int]) -> Layout:
    table, count = member.nodes, len(question.workloads)
    asked = member.admit(Workload(question.namespace, _groups(question.pods)), question.namespace).groups
    names = sorted({name for each in asked for name, _ in each.demand})
    allows = np.array([table.mask(each.claim) for each in asked])
    free = {name: column.copy() for name, column in table.free.items()}
    claimed = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    for key, devices in member.devices.held():
        claimed[key] += devices
    totals = collections.Counter(traced.get(_owner(key, each.controller)) for key, each in member.pods.unplaced.items())
    held = collections.defaultdict[int, collections.Counter[tuple[int, tuple[int, ...]]]](collections.Counter)
    for key, pod in member.pods.placed.items():
        at, node = traced.get(_owner(key, pod.controller)), table.listed.get(pod.node)
        totals[at] += not pod.is_leaving
        if node is None or (at is None and not pod.is_leaving):
            continue
        amounts = {name: n for name, n in pod.demand if name in node.reported and name not in node.served}
        amounts |= {name: n for name, n in claimed.get(key, {}).items() if name in node.served}
        if at is None or pod.is_leaving or at >= count:
            for name, amount in amounts.items():
                free[name][node.row] += amount
        elif allows[:, node.row].any():
            held[node.row][at, tuple(amounts.get(name, 0) for name in names)] += 1
    left = packing.FreeCapacity(free)
    for group in member.admit(Workload("", _groups(question.assumed)), "").groups:
        left.fill(group.demand, table.allowed(group.claim), group.replicas)
    needs = tuple(tuple(dict(each.demand).get(name, 0) for name in names) for each in asked)
    rows = np.array([row for row in sorted(it.row for it in table.listed.values()) if allows[:, row].any()], np.intp)
    columns = [left.on(name, rows).tolist() if name in free else [0] * len(rows) for name in names]
    nodes = (
        Node(tuple(has), tuple(allows[:, row].tolist()), tuple((at, n, each) for (at, each), n in held[row].items()))
        for row, *has in zip(rows.tolist(), *columns, strict=True)
    )
    useful = sorted(((lack, each) for each in nodes if (lack := _lack(each, needs)) is not None), key=lambda it: it[0])
    return Layout(
        tuple(names), needs, tuple(each for _, each in useful[:_MOST_NODES]), tuple(totals[at] for at in range(count))
    )


def _lack(node: Node, needs: Sequence[Sequence[int]]) -> float | None:
    """The part of a pod that a node has no room for now. None if all its victims would not make room for one."""
    most = [has + sum(n * each[at] for _, n, each in node.pods) for at, has in enumerate(node.free)]
    suited = [
        need for need, allows in zip(needs, node.allows, strict=True) if allows and all(map(int.__le__, need, most))
    ]
    return min((max(1 - has / n for has, n in zip(node.free, need, strict=True) if n) for need in suited), default=None)


def _groups(pods: Iterable[Pods]) -> tuple[PodGroup, ...]:
    return tuple(PodGroup.of(each.pod, each.count) for each in pods)


def _owner(key: str, controller: OwnerReference | None) -> _Owner:
    """A pod without a controller is its own workload."""
    namespace, _, name = key.partition("/")
    return namespace, controller or OwnerReference("v1", "Pod", name)
