"""What plugins that share out scarce capacity are given and give back. Amounts are integers, by resource."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from moorage.api.binding import Binding
from moorage.api.frozen import FrozenDict
from moorage.state.arrays import Mask
from moorage.state.usage import Amounts as Amounts
from moorage.state.usage import Victim as Victim

DEEPEST = 10
"""The levels that a tree of queues may have."""


class Flavor(NamedTuple):
    """A name for a resource on some nodes, such as the GPUs of one model. Its use counts beside the resource's."""

    name: str
    resource: str
    node_labels: Mapping[str, str] = FrozenDict()
    cluster_labels: Mapping[str, str] = FrozenDict()


class Queue(NamedTuple):
    """What a `queue_of` hook returns."""

    name: str
    guaranteed: Amounts = FrozenDict()
    limit: Amounts = FrozenDict()
    weight: float = 1
    is_strict: bool = False
    """None of its bindings is offered room while an earlier one waits."""
    flavors: Sequence[Flavor] = ()
    """Their names may be used in `guaranteed` and `limit`."""
    parent: "Queue | None" = None
    """Its amounts are totals, for all the queues under it."""
    lending_limit: Amounts = FrozenDict()
    """Of its guarantee, no more than this is lent."""
    is_fair: bool = False
    """It may preempt up to its weighted share, and no priority takes it below that."""
    half_life: float = 0
    """In seconds. Unless it is 0, those who have lately used least borrow first."""

    @property
    def path(self) -> "tuple[Queue, ...]":
        """Itself, then each queue above it."""
        return (self, *self.parent.path) if self.parent else (self,)

    @property
    def is_limited(self) -> bool:
        """Whether it or a queue above it has a limit."""
        return bool(self.limit) or (self.parent is not None and self.parent.is_limited)

    def is_under(self, name: str) -> bool:
        """Whether it, or a queue above it, has this name."""
        return self.name == name or (self.parent is not None and self.parent.is_under(name))

    def resource_of(self, name: str) -> str:
        """The resource that a flavor stands for. Any other name is a resource already."""
        return next((each.resource for each in self.flavors if each.name == name), name)


class Owed(NamedTuple):
    """The lowest queue whose guarantee covers a binding, and the resources and flavors that it covers."""

    queue: Queue
    names: Collection[str]


class Excess(NamedTuple):
    """How far over a queue's limit. With no queue, how much of what others do not lend."""

    queue: Queue | None
    amounts: Amounts


class Hold(NamedTuple):
    """Keep the room of these targets for the binding as it becomes free."""

    targets: Mapping[str, int]
    waits_for: str
    """Follows "waits for" in its condition."""
    again_in: float | None = None
    """Seconds after which the hook would answer otherwise, though nothing else changed."""


class Preempt(NamedTuple):
    """Evict these, and keep their room for the binding."""

    victims: Sequence[Victim]
    timeout: float = 600.0
    """Seconds that they may take to go."""


class Relocate(NamedTuple):
    """Move these services safely, each to its new targets, and keep the room of `targets` for the binding."""

    targets: Mapping[str, int]
    moves: Sequence[tuple[Binding, Mapping[str, int]]]


class Trials(Protocol):
    """What a `post_filter` hook can ask about the cycle's affinity term. Nothing is changed."""

    @property
    def may_evict(self) -> bool:
        """False while freed room is handed out, which must be quick. The hook is asked again later."""

    @property
    def priorities(self) -> Sequence[int]:
        """Those of all that runs, the lowest first."""

    @property
    def claim(self) -> Mapping[str, int]:
        """The replicas that room is held for already."""

    @property
    def holds(self) -> Mapping[str, Sequence[Amounts]]:
        """By cluster, each `Hold` of another binding that this one has to respect."""

    @property
    def clusters(self) -> Sequence[str]:
        """Those that are ready and would suit the binding, if they had room."""

    def running(self, cluster: str) -> Collection[Victim]: ...

    def free(self, cluster: str) -> Amounts:
        """Once the pods that are leaving have gone. It may be negative."""

    def room(self, cluster: str, victims: Sequence[Victim] = ()) -> int:
        """How many more replicas are sure to fit once these victims in the cluster have gone too."""

    def sees_nodes(self, cluster: str) -> bool:
        """Whether its estimator says which nodes the pods are on."""

    def fewest(self, cluster: str, victims: Sequence[Victim], replicas: int) -> Sequence[Victim] | None:
        """Few of these victims, earlier ones first, whose nodes then hold so many replicas. None if it sees no way."""

    def place(
        self, victims: Sequence[Victim] = (), *, room: Mapping[str, int] | None = None
    ) -> Mapping[str, int] | None:
        """The targets of the real decision without the victims, or with this `room` in some clusters; or None."""

    def relocation(self, may_move: Callable[[Victim], bool]) -> Relocate | None:
        """Moves that lose nothing, after which the binding would be placed. None if it finds none."""


class Queues(Protocol):
    """The queues of one profile. Without a `queue_of` hook there is one, without a name."""

    def of(self, namespace: str) -> Queue: ...

    def use(self, queue: Queue) -> Amounts:
        """What the targets of the bindings under it request, whoever placed them. Finished Jobs use nothing."""

    def share(self, queue: Queue, more: Amounts | None = None, of: Collection[str] = ()) -> float:
        """With so much `more`, the greatest part that it borrows of the fleet's resources, or `of` these, by weight."""

    def claimed(self, queue: Queue, but: Binding) -> Amounts:
        """What the preemptors under it, `but` for this one, will use once their victims have gone."""

    def is_preempted(self, binding: Binding) -> bool:
        """Whether it has lost replicas to a preemption, and has not been placed since."""

    def need(self, binding: Binding) -> Amounts:
        """What the replicas that it lacks request."""

    def charge(self, binding: Binding, cluster: str = "") -> Amounts:
        """Its need with the flavors that it would count for in this cluster, or else wherever it may go."""

    def uncounted(self, binding: Binding) -> str:
        """Why it may take devices that its need leaves out. Empty if it cannot."""

    def uncounted_pods(self, binding: Binding, resources: Collection[str]) -> str:
        """Why it may run pods that nothing counts, and that take some of these resources. Empty if it cannot."""

    def is_guaranteed(self, binding: Binding, cluster: str = "") -> bool:
        """Whether it is `owed` its charge."""

    def owed(self, binding: Binding, cluster: str = "", short: Collection[str] = ()) -> Owed | None:
        """Only the resources that are `short` have to be within the guarantee: by default its devices, or else all."""

    def excess(self, binding: Binding, targets: Mapping[str, int] | None = None) -> Amounts:
        """The greatest of its `excesses`, for each resource."""

    def excesses(self, binding: Binding, targets: Mapping[str, int] | None = None) -> Sequence[Excess]:
        """What these targets, or else its need, would go beyond. Nothing for a mere failover."""

    def ahead_of(self, binding: Binding, under: Queue | None = None) -> Binding | None:
        """The first binding of its queue, or of all `under` this one, that waits for room and goes before it."""

    def awaited(self, binding: Binding) -> Mask | None:
        """The clusters that earlier bindings of its queue wait for. None if that leaves it none."""

    def waited(self, binding: Binding) -> float:
        """Seconds since it first failed to be placed."""

    def now(self) -> float:
        """In seconds since the epoch."""
