"""The devices that ResourceSlices publish, less those that ResourceClaims have been given, by node and by class."""

import collections
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from moorage.api.resources import DEVICE_CLASS, UNCOUNTED, is_device_class
from moorage.api.taints import Taint
from moorage.api.wire import Wire
from moorage.estimator.member.device_classes import DeviceClass
from moorage.estimator.member.nodes import NodeTable
from moorage.estimator.member.question import Workload

_T = TypeVar("_T")
_PoolKey = tuple[str, str]
"""A driver, and the name of one of its pools."""


class _Device(Wire, frozen=True):
    name: str
    attributes: dict[str, dict[str, Any]] = {}
    node_name: str = ""
    taints: tuple[Taint, ...] = ()
    consumes_counters: tuple[Any, ...] = ()
    allow_multiple_allocations: bool = False


class _Pool(Wire, frozen=True):
    name: str
    generation: int = 0


class _SliceSpec(Wire, frozen=True):
    driver: str
    pool: _Pool
    node_name: str = ""
    devices: tuple[_Device, ...] = ()


class Slice(Wire, frozen=True):
    spec: _SliceSpec


class _Result(Wire, frozen=True):
    driver: str
    pool: str
    device: str
    admin_access: bool = False


class _Results(Wire, frozen=True):
    results: tuple[_Result, ...] = ()


class _Allocation(Wire, frozen=True):
    devices: _Results = _Results()


class _Consumer(Wire, frozen=True):
    resource: str = ""
    name: str = ""


class _ClaimStatus(Wire, frozen=True):
    allocation: _Allocation = _Allocation()
    reserved_for: tuple[_Consumer, ...] = ()


class Claim(Wire, frozen=True):
    status: _ClaimStatus = _ClaimStatus()

    @property
    def taken(self) -> list[_Result]:
        return [each for each in self.status.allocation.devices.results if not each.admin_access]


class _Found(NamedTuple):
    node: str
    resources: tuple[str, ...]
    """Its classes, and their other names."""
    is_usable: bool


class Store(Generic[_T]):
    """Tells of each object as it goes and as it comes."""

    def __init__(self, changed: Callable[[str, _T, int], None]) -> None:
        self.objects: dict[str, _T] = {}
        self._changed = changed

    def keys(self) -> list[str]:
        return list(self.objects)

    def put(self, key: str, obj: _T) -> None:
        if obj != self.objects.get(key):
            self.remove(key)
            self.objects[key] = obj
            self._changed(key, obj, 1)

    def remove(self, key: str) -> None:
        if (old := self.objects.pop(key, None)) is not None:
            self._changed(key, old, -1)


class Devices:
    """Call `catch_up` before reading it, or the node table."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self.classes, self.slices, self.claims = (
            Store(self._class_changed),
            Store(self._slice_changed),
            Store(self._claim_changed),
        )
        self.are_known: Callable[[], bool] = lambda: True
        """Whether all three kinds can be read."""
        self._slices_of: dict[_PoolKey, dict[str, Slice]] = {}
        self._found: dict[_PoolKey, dict[str, _Found]] = {}
        self._uncounted: dict[_PoolKey, set[str]] = {}
        self._pools_on = collections.defaultdict[str, set[_PoolKey]](set)
        self._taken = collections.Counter[tuple[str, str, str]]()
        self._outdated_pools, self._outdated_nodes = set[_PoolKey](), set[str]()
        self.totals: dict[str, Mapping[str, int]] = {}
        """By node."""

    def __len__(self) -> int:
        return len(self.classes.objects) + len(self.slices.objects) + len(self.claims.objects)

    @property
    def served_as(self) -> dict[str, str]:
        named = ((name, each.spec.extended_resource_name) for name, each in self.classes.objects.items())
        return {DEVICE_CLASS + name: alias for name, alias in named if alias}

    def uncounted(self) -> set[str]:
        """The classes with devices that are shared, partitioned or on no one node, or whose selectors we cannot run."""
        return set[str]().union(*self._uncounted.values())

    def counted(self, workload: Workload) -> Workload:
        """Without the devices of which nothing is known, so that they limit nothing."""
        if not any(is_device_class(name) for group in workload.groups for name, _ in group.demand):
            return workload
        is_known, uncounted = self.are_known(), self.uncounted()

        def counts(name: str) -> bool:
            return not is_device_class(name) or (is_known and name not in uncounted)

        groups = (each._replace(demand=tuple(it for it in each.demand if counts(it[0]))) for each in workload.groups)
        return workload._replace(groups=tuple(groups))

    def summary(self) -> dict[str, tuple[int, int]] | None:
        """The total and the used of each resource that slices serve, with what device plugins add to it."""
        if not self.are_known():
            return None
        names, totals = {name for each in self.totals.values() for name in each}, collections.Counter[str]()
        for node, listed in self._nodes.listed.items() if names else ():
            totals.update({name: listed.reported.get(name) or self.totals.get(node, {}).get(name, 0) for name in names})
        found = {name: (total, total - int(self._nodes.free[name].sum())) for name, total in totals.items() if total}
        return found | dict.fromkeys(self.uncounted(), (UNCOUNTED, 0))

    def held(self) -> Iterator[tuple[str, collections.Counter[str]]]:
        """Each pod that alone has a claim, with the devices that its end would free."""
        for key, claim in self.claims.objects.items():
            if len(claim.status.reserved_for) == 1 and claim.status.reserved_for[0].resource == "pods":
                found = filter(None, (self._found.get((it.driver, it.pool), {}).get(it.device) for it in claim.taken))
                devices = collections.Counter(name for each in found if each.is_usable for name in each.resources)
                yield f"{key.partition('/')[0]}/{claim.status.reserved_for[0].name}", devices

    def catch_up(self) -> None:
        while self._outdated_pools:
            self._sort(self._outdated_pools.pop())
        while self._outdated_nodes:
            self._count(self._outdated_nodes.pop())

    def _class_changed(self, _key: str, _class: DeviceClass, _sign: int) -> None:
        self._outdated_pools.update(self._slices_of)

    def _slice_changed(self, key: str, given: Slice, sign: int) -> None:
        self._outdated_pools.add(pool := (given.spec.driver, given.spec.pool.name))
        if sign > 0:
            self._slices_of.setdefault(pool, {})[key] = given
            return
        del self._slices_of[pool][key]
        if not self._slices_of[pool]:
            del self._slices_of[pool]

    def _claim_changed(self, _key: str, claim: Claim, sign: int) -> None:
        for each in claim.taken:
            self._taken[device := (each.driver, each.pool, each.device)] += sign
            if not self._taken[device]:
                del self._taken[device]
            if found := self._found.get(device[:2], {}).get(each.device):
                self._outdated_nodes.add(found.node)

    def _sort(self, pool: _PoolKey) -> None:
        """Finds each device's node and classes. Only a pool's newest generation counts."""
        for old in self._found.pop(pool, {}).values():
            self._outdated_nodes.add(old.node)
            self._pools_on[old.node].discard(pool)
        self._uncounted.pop(pool, None)
        slices, aliases = [each.spec for each in self._slices_of.get(pool, {}).values()], self.served_as
        newest = max((each.pool.generation for each in slices), default=0)
        for spec, device in ((each, it) for each in slices if each.pool.generation == newest for it in each.devices):
            node, names = device.node_name or spec.node_name, []
            is_whole = node and not (device.consumes_counters or device.allow_multiple_allocations)
            for name, each in self.classes.objects.items():
                if (belongs := each.has(spec.driver, device.attributes)) and is_whole:
                    names.append(DEVICE_CLASS + name)
                elif belongs is not False:
                    self._uncounted.setdefault(pool, set()).add(DEVICE_CLASS + name)
            names += {aliases[name] for name in names if name in aliases}
            is_usable = not any(each.repels(()) for each in device.taints)
            self._found.setdefault(pool, {})[device.name] = _Found(node, tuple(names), is_usable)
            self._pools_on[node].add(pool)
            self._outdated_nodes.add(node)

    def _count(self, node: str) -> None:
        total, free = collections.Counter[str](), collections.Counter[str]()
        for pool in self._pools_on[node]:
            for name, found in self._found[pool].items():
                for resource in found.resources if found.node == node else ():
                    total[resource] += 1
                    free[resource] += found.is_usable and (*pool, name) not in self._taken
        if total != self.totals.pop(node, collections.Counter()):
            self._nodes.listing += 1
        if total:
            self.totals[node] = total
        if not self._pools_on[node]:
            del self._pools_on[node]
        self._nodes.put_devices(node, free)
