"""Gives a binding the size that its workload really has.

Karmada's count is corrected only where it is missing or is that of Karmada's own interpreter. Any other comes from an
interpreter of the user's, who knows best.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from moorage.api import sets, sharing
from moorage.api.binding import Binding, Stated
from moorage.api.counting.count import Count
from moorage.api.resources import Component, ReplicaRequirements, demand
from moorage.schema import quantity
from moorage.schema.quantity import Quantity


class Doubt(NamedTuple):
    """A workload may run more than is counted."""

    why: str
    about: Sequence[str] | None = None
    """The resources that it may take. None stands for any."""


def apply(binding: Binding, count: Count) -> tuple[Binding, Doubt | None]:
    """`binding` is as Karmada has written it."""
    doubt = Doubt(count.doubt, count.asks) if count.doubt else None
    if not count.pods:
        is_taught = any(each.amounts for each in binding.pods(1)) or (binding.is_workload and count.asks is None)
        return binding, None if is_taught else doubt
    found = _of_replicas(binding, count) if binding.is_counted else _of_a_whole_copy(binding, count)
    if found is None:
        return binding, None
    if (found.requirements, found.components, found.group) == (binding.requirements, binding.components, ()):
        return binding, doubt
    return replace(found, stated=Stated(binding.requirements, binding.components)), doubt


def whole(count: Count) -> tuple[Component, ...]:
    times = 1 if count.replicas is None else count.replicas
    return tuple(replace(each, replicas=min(each.replicas * times, 2**31 - 1)) for each in count.pods)


def summed(group: Sequence[Component]) -> ReplicaRequirements:
    """One replica's needs, for arithmetic on a cluster's totals."""
    totals = demand(Component("", each.replicas, _only_requests(each)) for each in group)
    requests = {name: Quantity(quantity.canonical(name, amount)) for name, amount in totals.items() if name != "pods"}
    devices = {name: amount for name, amount in demand(group).items() if name not in totals}
    return replace(group[-1].requirements or ReplicaRequirements(), requests=requests, devices=devices)


def _of_a_whole_copy(binding: Binding, count: Count) -> Binding | None:
    theirs = {each.name.lower(): each for each in binding.components}
    if not theirs.keys() <= {each.name.lower() for each in count.pods}:
        return None
    stated = [theirs.get(each.name.lower(), Component()).requirements for each in count.pods]
    pods = tuple(map(_with_quota_fields, whole(count), stated))
    is_same = {each.name.lower(): each for each in pods} == theirs
    return binding if is_same else replace(binding, components=pods)


def _of_replicas(binding: Binding, count: Count) -> Binding | None:
    [replica] = binding.pods(1)
    pods = tuple(_with_quota_fields(each, replica.requirements) for each in count.pods)
    is_karmadas = replica.amounts == count.karmadas or not replica.amounts
    if count.replicas is None:
        return _as_karmada_cuts_it(binding, pods) if is_karmadas else None
    if sum(each.replicas for each in pods) == 1:
        is_ours = is_karmadas or count.karmadas is None
        return replace(binding, requirements=pods[0].requirements) if is_ours else None
    counts_groups = binding.replicas == count.replicas or replica.amounts not in [each.amounts for each in pods]
    return replace(binding, requirements=summed(pods), group=pods) if counts_groups else None


def _as_karmada_cuts_it(binding: Binding, pods: tuple[Component, ...]) -> Binding:
    """Karmada takes each pod of a RayService or a FlinkDeployment for a replica, although they differ."""
    is_undivided = sharing.is_duplicated(binding) or (binding.placement and sets.is_one_cluster(binding.placement))
    if is_undivided and len(pods) > 1:
        return replace(binding, components=pods)
    largest: dict[str, Quantity] = {}
    for each in filter(None, (each.requirements for each in pods if each.replicas)):
        largest |= {name: it for name, it in each.requests.items() if it.nanos > largest.get(name, Quantity(0)).nanos}
    return replace(binding, requirements=replace(binding.requirements or ReplicaRequirements(), requests=largest))


def _with_quota_fields(pods: Component, stated: ReplicaRequirements | None) -> Component:
    if not (stated and pods.requirements and (stated.namespace or stated.priority_class_name)):
        return pods
    needs = replace(pods.requirements, namespace=stated.namespace, priority_class_name=stated.priority_class_name)
    return replace(pods, requirements=needs)


def _only_requests(pods: Component) -> ReplicaRequirements | None:
    return pods.requirements and ReplicaRequirements(pods.requirements.requests)
