"""Adds to a binding the devices that its pods claim, which Karmada leaves out of it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from moorage.api.binding import Binding
from moorage.api.devices import Devices, PodClaim
from moorage.api.resources import ReplicaRequirements, plus
from moorage.framework import recounting


class Claimed(NamedTuple):
    binding: Binding
    doubt: str = ""
    """Why it may take devices that are not counted."""


def add(binding: Binding, claims: Sequence[PodClaim], find: Callable[[PodClaim], Devices | str]) -> Claimed:
    """`find` gives what a claim asks for, or why that is not known."""
    if group := binding.group:
        copy, doubt = add(replace(binding, replicas=0, requirements=None, components=group, group=()), claims, find)
        return Claimed(replace(binding, group=copy.components, requirements=recounting.summed(copy.components)), doubt)
    doubts: list[str] = []

    def with_devices(
        needs: ReplicaRequirements | None, own: Sequence[PodClaim], pods: int
    ) -> ReplicaRequirements | None:
        devices: dict[str, int] = {}
        for claim in own:
            found, what = find(claim), f"the ResourceClaim{'' if claim.is_shared else 'Template'} {claim.name}"
            if isinstance(found, str):
                doubts.append(f"{what} {found}")
            elif claim.is_shared and pods > 1:
                doubts.append(f"{what} is shared by its pods, so its devices belong to none of them")
            else:
                devices = plus(devices, found.counts)
                doubts.extend([f"of {what}, {found.doubt}"] if found.doubt else [])
        return replace(needs or ReplicaRequirements(), devices=devices) if devices else needs

    is_one = len({each.where for each in claims}) == 1
    if binding.is_counted and is_one:
        [each_pod] = binding.pods(1)
        binding = replace(binding, requirements=with_devices(each_pod.requirements, claims, binding.replicas))
    if binding.components:
        is_alone = is_one and len(binding.components) == 1
        owned = [[it for it in claims if is_alone or _is_of(it, each.name.lower())] for each in binding.components]
        components = (
            replace(each, requirements=with_devices(each.requirements, own, each.replicas))
            for each, own in zip(binding.components, owned, strict=True)
        )
        binding, is_matched = replace(binding, components=tuple(components)), {*claims} <= set().union(*owned)
    else:
        is_matched = binding.is_counted and is_one
    if not is_matched:
        doubts.append("its binding does not say how many pods have each resource claim")
    return Claimed(replace(binding), doubts[0] if doubts else "")


def _is_of(claim: PodClaim, component: str) -> bool:
    keys = {component, f"{component}template", "headgroupspec" if component == "ray-head" else component}
    return not keys.isdisjoint(claim.where.split())
