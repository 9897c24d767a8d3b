"""What plugins that share out scarce capacity are given and give back. Amounts are integers, by resource."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from moorage.api.binding import Binding
from moorage.api.frozen import FrozenDict
from moorage.state.usage import Amounts as Amounts
from moorage.state.usage import Victim as Victim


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


class Queues(Protocol):
    """The queues of one profile. Without a `queue_of` hook there is one, without a name."""

    def of(self, namespace: str) -> Queue: ...

    def use(self, queue: Queue) -> Amounts:
        """What the targets of its namespaces' bindings request, whoever placed them. Finished Jobs use nothing."""

    def share(self, queue: Queue) -> float:
        """The greatest part of any of the fleet's resources that it borrows, divided by its weight."""

    def need(self, binding: Binding) -> Amounts:
        """What the replicas that it lacks request."""

    def charge(self, binding: Binding, cluster: str = "") -> Amounts:
        """Its need with the flavors that it would count for in this cluster, or else wherever it may go."""

    def uncounted(self, binding: Binding) -> str:
        """Why it may take devices that its need leaves out. Empty if it cannot."""

    def is_guaranteed(self, binding: Binding, cluster: str = "") -> bool:
        """Whether its charge is within its queue's guarantee."""

    def excess(self, binding: Binding, targets: Mapping[str, int] | None = None) -> Amounts:
        """How far these targets, or else its need, would take its queue over the limit. Nothing for a mere failover."""

    def ahead_of(self, binding: Binding) -> Binding | None:
        """The first binding of its queue that waits for room, if that goes before this one."""

    def waited(self, binding: Binding) -> float:
        """Seconds since it first failed to be placed."""

    def now(self) -> float:
        """In seconds since the epoch."""
