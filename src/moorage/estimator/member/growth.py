"""Whether a member's pools are growing as they should, and so whether a pod without a node has one on its way."""

import enum
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from moorage.api.inventory import POLL_SECONDS
from moorage.api.pools import NODE_SECONDS, REST_SECONDS, Pool
from moorage.api.resources import Pod
from moorage.estimator.member import new_nodes, node_groups
from moorage.estimator.member.autoscalers import SOURCES, NodeGroup, NodePool, Outlook, Sign
from moorage.estimator.member.devices import Devices
from moorage.estimator.member.node_groups import Group
from moorage.estimator.member.nodes import NodeTable
from moorage.estimator.member.pods import Pods

_T = TypeVar("_T")
# Replicas are given up only once the scheduler has heard that the pool rests, or it would send them straight back.
_NOTICE_SECONDS = 2 * POLL_SECONDS + 2
_LATE = f"no node came in {NODE_SECONDS / 60:.0f} minutes"


class Kept(dict[str, _T], Generic[_T]):
    """A store for a watch."""

    def put(self, key: str, kept: _T | None) -> None:
        self.remove(key)
        if kept is not None:
            self[key] = kept

    def remove(self, key: str) -> None:
        self.pop(key, None)


class Prospect(enum.Enum):
    COMING = "a node is on its way"
    FAILED = "the growth that it waited for has failed"
    NONE = "no node is on its way"


class Report(NamedTuple):
    groups: Sequence[Group]
    new: Sequence[Pool]
    prospects: Mapping[str, Prospect]
    """Of each unschedulable pod."""


class Growth:
    def __init__(self, nodes: NodeTable, pods: Pods, devices: Devices) -> None:
        self._nodes, self._pods, self._devices = nodes, pods, devices
        self.node_pools, self.statuses = Kept[NodePool](), Kept[tuple[NodeGroup, ...]]()
        self.signs = {source: Kept[Sign]() for source in SOURCES}
        self.is_known: Callable[[], bool] = lambda: True
        """Whether the autoscalers' objects can be read, if there are any."""
        self.declared: Sequence[Pool] = ()
        """As a scheduler or descheduler last sent them."""
        self._groups: tuple[object, Sequence[Group]] = None, ()
        self._failures: dict[Pod, tuple[float, str]] = {}
        """For each sort of pod whose growth has failed: when, and why. They outlast the pods."""
        self._resting_since: dict[str, float] = {}

    def __len__(self) -> int:
        return len(self.node_pools) + len(self.statuses) + sum(map(len, self.signs.values()))

    def report(self, now: float) -> Report:
        signs = sorted(itertools.chain.from_iterable(each.values() for each in self.signs.values()))
        of_pods = {each.pod: each for each in signs if each.pod}
        waiting = {
            key: (it.pod, it.since, of_pods.get(it.uid))
            for key, it in self._pods.unplaced.items()
            if it.since is not None
        }
        coming = {key for key, (_, _, sign) in waiting.items() if sign and sign.outlook is Outlook.COMING}
        for pod, since, sign in waiting.values():
            if sign and sign.outlook is Outlook.FAILED:
                self._fail(pod, sign.at, sign.why)
            elif (
                now - since >= NODE_SECONDS
                and self._nodes.newest < since
                and not (sign and sign.outlook is Outlook.NONE_COMING)
            ):
                self._fail(pod, since + NODE_SECONDS, _LATE)
        self._failures = {pod: each for pod, each in self._failures.items() if now - each[0] < REST_SECONDS}
        groups = self._sorted_nodes()
        found = new_nodes.of(groups, self.declared, self.node_pools, self._autoscaled(), has_nodes_coming=bool(coming))
        new = [replace(each, resting=each.resting or next(self._rests(each, signs, now), "")) for each in found]
        self._resting_since = {each.name: self._resting_since.get(each.name, now) for each in new if each.resting}
        by_pools = {pod: self._by_pools(pod, new, now) for pod in {pod for pod, _, _ in waiting.values()}}
        prospects = {}
        for key, (pod, since, sign) in waiting.items():
            is_in_time = now - since < NODE_SECONDS
            if key in coming and is_in_time and by_pools[pod] is Prospect.NONE:
                prospects[key] = Prospect.COMING  # From a pool that we do not know.
            elif by_pools[pod] is Prospect.COMING and (
                not is_in_time or (sign and sign.outlook is Outlook.NONE_COMING)
            ):
                prospects[key] = Prospect.COMING if pod in self._failures else Prospect.NONE
            else:
                prospects[key] = by_pools[pod]
        return Report(groups, new, prospects)

    def _by_pools(self, pod: Pod, new: Sequence[Pool], now: float) -> Prospect:
        suited = [each for each in new if each.can_grow and each.shape.holds(pod)]
        if not suited:
            return Prospect.NONE
        is_given_up = all(each.resting and now - self._resting_since[each.name] >= _NOTICE_SECONDS for each in suited)
        return Prospect.FAILED if is_given_up else Prospect.COMING

    def _fail(self, pod: Pod, at: float, why: str) -> None:
        self._failures[pod] = max(self._failures.get(pod, (at, why)), (at, why))

    def _rests(self, pool: Pool, signs: Sequence[Sign], now: float) -> Iterator[str]:
        if not pool.can_grow:
            return
        yield from (each.why for each in signs if each.pool == pool.name and now - each.at < REST_SECONDS)
        if (own := self.node_pools.get(pool.name)) and own.failed_at and now - own.failed_at < REST_SECONDS:
            yield "its nodes do not register"
        yield from (why for pod, (_, why) in self._failures.items() if pool.shape.holds(pod))

    def _autoscaled(self) -> Sequence[NodeGroup]:
        usual = [each for key, each in self.statuses.items() if key.startswith("kube-system/")]
        return [group for each in usual or self.statuses.values() for group in each]

    def _sorted_nodes(self) -> Sequence[Group]:
        names, daemons = [each.name for each in self._autoscaled()], self._pods.daemons
        made_of = self._nodes.listing, self.declared, names, sum(each["pods"] for each in daemons.values())
        if made_of != self._groups[0]:
            listed, devices = self._nodes.listed, self._devices.totals
            self._groups = (
                made_of,
                node_groups.of(listed, devices=devices, daemons=daemons, declared=self.declared, autoscaled=names),
            )
        return self._groups[1]
