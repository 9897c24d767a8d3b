"""Adds nodes of a cluster's declared pools for its pending pods, with the Events that real autoscalers give."""

import asyncio
import collections
from collections.abc import Sequence
from typing import NoReturn

from moorage.api.pools import Pool, Shape
from moorage.clock import Clock
from moorage.estimator.member.autoscalers import Outlook
from moorage.simulation.members import Member, Pod

_LOOK_EVERY = 10.0


class Autoscaler:
    def __init__(self, member: Member, pools: Sequence[Pool], clock: Clock) -> None:
        self._member, self._pools, self._clock = member, pools, clock
        self.boot_seconds, self.is_in_stock = 60.0, True
        self.nodes = collections.Counter({each.name: each.min_nodes for each in pools})
        """By pool, with those that it is adding."""
        self._booting: list[tuple[Shape, collections.Counter[str]]] = []
        self._served: set[Pod] = set()

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            for pod in self._member.waiting():
                if pod not in self._served:
                    self._serve(pod)

    def _serve(self, pod: Pod) -> None:
        suited = [each for each in self._pools if each.shape.holds(pod.sort) and self.nodes[each.name] < each.max_nodes]
        fitting = (
            free
            for shape, free in self._booting
            if shape.allows(pod.sort.claim) and all(free[name] >= amount for name, amount in pod.sort.needs)
        )
        free = next(fitting, None)
        if free is None and suited and self.is_in_stock:
            pool = min(suited, key=lambda each: each.shape.has_devices)
            self.nodes[pool.name] += 1
            self._booting.append(node := (pool.shape, free := collections.Counter(pool.shape.whole())))
            asyncio.get_running_loop().call_later(self.boot_seconds, self._booted, node)
        if free is None:
            self._member.tell(pod, Outlook.FAILED if suited else Outlook.NONE_COMING, "it is out of stock")
            return
        free.subtract(pod.amounts)
        self._served.add(pod)
        self._member.tell(pod, Outlook.COMING)

    def _booted(self, node: tuple[Shape, collections.Counter[str]]) -> None:
        self._booting = [each for each in self._booting if each is not node]
        shape, self._member.grown_at = node[0], self._clock.now()
        self._member.set_nodes([*self._member.shapes, Shape({"pods": 110, **shape.node}, shape.labels, shape.taints)])
        if not self._booting:
            self._served.clear()
