"""What a plugin can reach outside one decision."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from moorage.api.binding import Binding, Key, Resource
from moorage.api.inventory import Inventory, Layout, NodesQuestion
from moorage.api.pools import Pool
from moorage.api.resources import AssumedWorkload, Component, Counts, ReplicaRequirements
from moorage.clock import Work
from moorage.framework import metrics
from moorage.framework.points import POINTS
from moorage.framework.sharing import Queues
from moorage.framework.workloads import WorkloadStore
from moorage.state.fleet import Fleet


class Bindings:
    """Every binding of the control plane, whatever its scheduler. Targets that are being written already show."""

    def __init__(self, store: Callable[[], Any]) -> None:
        self._store: Callable[[], Bindings] = store

    def __iter__(self) -> Iterator[Binding]:
        return iter(self._store())

    def __len__(self) -> int:
        return len(self._store())

    def get(self, key: Key) -> Binding | None:
        return self._store().get(key)

    def in_namespace(self, namespace: str) -> list[Binding]:
        return self._store().in_namespace(namespace)

    def in_affinity_group(self, namespace: str, group: str) -> list[Binding]:
        return self._store().in_affinity_group(namespace, group)

    def in_anti_affinity_group(self, namespace: str, group: str) -> list[Binding]:
        return self._store().in_anti_affinity_group(namespace, group)


class Estimators(Protocol):
    """The members' accurate estimators. An answer leaves out the clusters that gave none."""

    async def replicas(
        self,
        clusters: Iterable[str],
        resource: Resource,
        requirements: ReplicaRequirements | None,
        assumed: Mapping[str, Iterable[AssumedWorkload]] | None = None,
    ) -> Counts: ...

    async def component_sets(
        self,
        clusters: Iterable[str],
        resource: Resource,
        components: Sequence[Component],
        assumed: Mapping[str, Iterable[AssumedWorkload]] | None = None,
    ) -> Counts: ...

    def put_cluster(self, cluster: str, sync_mode: str) -> None: ...

    def remove_cluster(self, cluster: str) -> None: ...

    async def inventories(self, declared: Mapping[str, Sequence[Pool]]) -> Mapping[str, Inventory | None]:
        """Of the clusters whose declared pools are given. None for one whose estimator is not Moorage's."""

    async def layouts(self, questions: Mapping[str, NodesQuestion]) -> Mapping[str, Layout]: ...


@dataclasses.dataclass(frozen=True)
class Services:
    """What all the plugins of a process share. A decision on a snapshot gets the snapshot's fleet and bindings."""

    fleet: Callable[[], Fleet]
    bindings: Bindings
    gates: frozenset[str]
    metadata: WorkloadStore
    wake: Callable[[str, Sequence[Key] | None], None]
    work: Work
    estimators: Estimators | None = None
    queues: Callable[[str], Queues | None] = lambda _scheduler_name: None


class Handle:
    """A plugin's view of the scheduler. Inside a decision, read clusters from `cycle.fleet`."""

    def __init__(
        self, name: str, scheduler_name: str, services: Services, timings: metrics.FrameworkMetrics | None
    ) -> None:
        self._timings, self._wake = timings, services.wake
        self._repeated: list[tuple[float, Callable[[], object]]] | None = []
        self._fleet, self._queues = services.fleet, services.queues
        self.name = name
        """The name that this instance was configured under."""
        self.scheduler_name = scheduler_name
        self.gates = services.gates
        """The feature gates that are on."""
        self.bindings = services.bindings
        self.estimators = services.estimators
        """None without `--enable-scheduler-estimator`."""

    @property
    def fleet(self) -> Fleet:
        """The clusters as they are now."""
        return self._fleet()

    def queues(self) -> Queues:
        """For a hook to read, in a scheduler that has a queueOf or postFilter plugin."""
        if (queues := self._queues(self.scheduler_name)) is None:
            raise RuntimeError("there are no queues without a queueOf or postFilter plugin")
        return queues

    def every(self, seconds: float, function: Callable[[], object]) -> None:
        """In `start`: call a function, which may be async, after each such pause for as long as the program runs."""
        if self._repeated is None:
            raise RuntimeError("handle.every can be called only until the start hook returns")
        if not (callable(function) and seconds > 0):
            raise TypeError("handle.every takes a number of seconds above 0, and a function")
        self._repeated.append((float(seconds), function))

    def wake(self, bindings: Iterable[Binding] | None = None) -> None:
        """Look again at these bindings of its profile; by default, at those that wait or that follow the fleet."""
        self._wake(self.scheduler_name, None if bindings is None else [each.key for each in bindings])

    def count_error(self, point: str) -> None:
        """Count in `moorage_plugin_errors_total` a failure that a hook of this point, such as `filter`, got over."""
        if point not in POINTS:
            raise ValueError(f"{point!r} is no extension point; they are {', '.join(POINTS)}")
        if self._timings:
            self._timings.faults(self.name, metrics.point_label(point)).inc()


def take_repeated(handle: Handle) -> list[tuple[float, Callable[[], object]]]:
    repeated, handle._repeated = handle._repeated or [], None
    return repeated
