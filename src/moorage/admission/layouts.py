"""Asks our estimators which nodes a cluster's workloads are on, for one binding that may preempt."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from moorage.admission.on_nodes import OnNodes
from moorage.api.binding import Binding, Key
from moorage.api.inventory import NodesQuestion, Pods
from moorage.api.resources import Component
from moorage.clock import Work
from moorage.framework.answers import Answers
from moorage.framework.handle import Estimators
from moorage.framework.hooks import Pending
from moorage.framework.sharing import Victim
from moorage.state.fleet import Fleet
from moorage.state.state import State

_AT_ONCE, _MOST_ASKED = 24, 72


class Seen(NamedTuple):
    nodes: OnNodes
    positions: Mapping[Key, int]
    counts: Mapping[Key, int]
    """The replicas that each binding had there."""

    def room(self, victims: Sequence[Victim], work: Work) -> int:
        taken: dict[Key, int] = {}
        for each in victims:
            if each.binding.key in self.positions:
                taken[each.binding.key] = taken.get(each.binding.key, 0) + each.replicas
        whole = [self.positions[key] for key, count in taken.items() if count >= self.counts[key]]
        parts = {self.positions[key]: count for key, count in taken.items() if count < self.counts[key]}
        room = self.nodes.room(whole, parts)
        work.done, self.nodes.work = work.done + self.nodes.work, 0
        return room

    def fewest(self, victims: Sequence[Victim], replicas: int) -> list[Victim] | None:
        """Only a whole eviction frees known nodes."""
        whole = {
            self.positions[key]: each for each in victims if self.counts.get(key := each.binding.key) == each.replicas
        }
        found = self.nodes.fewest(list(whole), replicas)
        return None if found is None else [whole[each] for each in found]


class Layouts:
    def __init__(
        self,
        binding: Binding,
        pods: Sequence[Component],
        state: State,
        fleet: Fleet,
        answers: Answers,
        estimators: Estimators | None,
    ) -> None:
        self._binding, self._state, self._fleet, self._estimators = binding, state, fleet, estimators
        self._pods = [each for each in pods if each.replicas > 0]
        self._known: dict[str, Seen | None] = answers.setdefault(Layouts, {})

    def can_see(self, cluster: str) -> bool:
        found = self._fleet.get(cluster)
        return bool(self._estimators and self._pods and found and found.inventory)

    def of(self, cluster: str, others: Callable[[], Iterable[str]]) -> Seen | None:
        """Raises `Pending`, and then asks about some `others` too. None if nothing can be known."""
        if cluster in self._known or not self.can_see(cluster) or len(self._known) >= _MOST_ASKED:
            return self._known.get(cluster)
        names = dict.fromkeys(name for name in (cluster, *others()) if name not in self._known and self.can_see(name))
        raise Pending(_Question(self, list(names)[:_AT_ONCE]))

    async def ask(self, names: Sequence[str]) -> None:
        assert self._estimators
        running = {name: list(self._state.usage.running(name)) for name in names}
        layouts = await self._estimators.layouts({name: self._question(name, each) for name, each in running.items()})
        for name, parts in running.items():
            positions = {each.binding.key: at for at, each in enumerate(parts)}
            counts = {each.binding.key: each.replicas for each in parts}
            nodes = OnNodes(layouts[name], [each.replicas for each in self._pods]) if name in layouts else None
            self._known[name] = Seen(nodes, positions, counts) if nodes else None

    def _question(self, cluster: str, running: Sequence[Victim]) -> NodesQuestion:
        staying, stored = {each.binding.key for each in running}, self._state.bindings.stored
        left = (stored.get(each.key) for each in self._state.leaving.departures(cluster) if each.key not in staying)
        assumed = (each for workload in self._fleet.assumed(cluster) for each in workload.split()[0])
        return NodesQuestion(
            self._binding.resource.namespace,
            tuple(Pods(each.pod, each.replicas) for each in self._pods),
            tuple(each.binding.resource for each in running),
            tuple(dict.fromkeys(each.resource for each in left if each)),
            tuple(Pods(each.pod, each.replicas) for each in assumed if each.replicas > 0),
        )


@dataclasses.dataclass
class _Question:
    layouts: Layouts
    names: Sequence[str]
    plugin_name: str = "SchedulerEstimator"
    paces_itself: bool = False

    async def ask(self) -> None:
        await self.layouts.ask(self.names)
