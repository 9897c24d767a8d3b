"""The annotations in which a binding holds a move, and a request for one."""

import datetime
import functools
from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar

import msgspec

from moorage.api import wire
from moorage.api.binding import Binding
from moorage.api.cluster import Cluster

MOVE, REQUEST = "moorage/move", "moorage/move-request"
DRAIN_TAINT = "moorage/drain"
DRAIN, SAFE_MOVES = "Drain", "SafeMoves"
OPTIMIZE, MAKE_ROOM = "Optimize", "MakeRoom"
STAY = "moorage/stay"
"""The annotation that keeps a workload out of those two."""
DEFAULT_SURGE, DEFAULT_DEADLINE = "25%", 600.0

Surge = Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)] | Annotated[str, msgspec.Meta(pattern=r"^(100|[1-9][0-9]?)%$")]
_Counts = dict[str, Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]]
_Stored = TypeVar("_Stored", bound="Stored")


class Stored(wire.Wire, frozen=True, kw_only=True, omit_defaults=True):
    """The value of one of our annotations."""

    api_version: Literal["moorage/v1alpha1"]

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


class Intent(wire.Wire, frozen=True, kw_only=True, omit_defaults=True):
    """Why a workload moves, and within which limits."""

    cause: str
    """`SafeMoves`, or the descheduler's strategy."""
    message: str
    max_surge: Surge
    deadline_seconds: Annotated[float, msgspec.Meta(gt=0)]
    fresh: bool = False
    """Decide as for a WorkloadRebalancer."""
    avoid: tuple[str, ...] = ()
    """Clusters that get no further replicas."""
    targets: _Counts | None = None
    """Where it is asked to go. The scheduler takes these or refuses them, and does not choose others."""

    @property
    def was_asked(self) -> bool:
        return self.cause != SAFE_MOVES

    def surge(self, replicas: int) -> int:
        """A percentage is rounded up, as for a Deployment."""
        if isinstance(self.max_surge, int):
            return self.max_surge
        return max(1, -(-replicas * int(self.max_surge.rstrip("%\n")) // 100))


class Request(Stored, frozen=True, kw_only=True):
    intent: Intent
    generation: wire.Int64
    """The binding's, once the request is in it."""
    opted_in: bool = False
    """The kind may run in two places, though by default it does not."""


class Move(Stored, frozen=True, kw_only=True):
    state: Literal["Moving", "Blocked", "GivenUp"]
    """In the last two the goal is to be back at the origin."""
    intent: Intent
    since: Annotated[datetime.datetime, msgspec.Meta(tz=True)]
    """The last progress, from which the deadline counts."""
    replicas: wire.Int32 = 0
    """The workload's, when the goal was set."""
    origin: _Counts = {}
    goal: _Counts | None = None
    """None once it is over, and only tells why."""
    term: str | None = None
    targets: _Counts = {}
    """Those of the last step."""
    proven: _Counts = {}
    """Of each target, the replicas that it had before the move or has reported ready since."""
    stale: _Counts = {}
    """The counts of reports that are known to be from before their cluster was given replicas."""
    why: str = ""
    """What it waits for, apart from readiness; or why it is blocked, or was given up."""
    tried: tuple[str, ...] = ()
    """The destinations of a move that was given up."""


def asks_to_stay(annotations: Mapping[str, str]) -> bool:
    """Any value but false does, so that a slip moves nothing."""
    return annotations.get(STAY, "false").lower() != "false"


def read(binding: Binding, annotation: str, kind: type[_Stored]) -> _Stored | None:
    """None also if it cannot be read."""
    text = binding.annotations.get(annotation)
    found = _parse(text, kind) if text else None
    return found if isinstance(found, kind) else None


def of(binding: Binding) -> Move | None:
    return read(binding, MOVE, Move)


def under_way(binding: Binding) -> Move | None:
    move = of(binding)
    if move is None or move.goal is None:
        return None
    # After a rollback, another scheduler has placed it by its own rules.
    is_overtaken = move.targets != binding.targets and binding.observed_generation == binding.generation > 0
    return None if is_overtaken else move


def relied_on(binding: Binding, move: Move) -> dict[str, int]:
    """The targets without the surge."""
    if not binding.is_counted:
        return {name: 0 for name in binding.targets if name in move.origin}
    held = {name: max(move.proven.get(name, 0), move.origin.get(name, 0)) for name in binding.targets}
    return {name: min(count, binding.targets[name]) for name, count in held.items() if count}


def is_draining(cluster: Cluster, binding: Binding | None = None) -> bool:
    """For a binding, only if it does not tolerate the taint: it would come straight back."""
    tolerations = binding.placement.cluster_tolerations if binding and binding.placement else ()
    return any(taint.key == DRAIN_TAINT and taint.repels(tolerations) for taint in cluster.taints)


def request(binding: Binding) -> Request | None:
    """One that no scheduler has seen yet."""
    found = read(binding, REQUEST, Request)
    return found if found and binding.observed_generation < found.generation else None


def passed_over(binding: Binding) -> Request | None:
    """A request that a scheduler has seen and left there, as one that makes no moves does."""
    return None if request(binding) else read(binding, REQUEST, Request)


def without(binding: Binding) -> Binding:
    """The binding as it would be with no move and no request."""
    if MOVE not in binding.annotations and REQUEST not in binding.annotations:
        return binding
    kept = {key: value for key, value in binding.annotations.items() if key not in (MOVE, REQUEST)}
    return msgspec.structs.replace(binding, annotations=kept)


def needs_attention(binding: Binding) -> bool:
    """Whether the scheduler has a move to continue, a request to answer, or one of either to remove."""
    annotations = binding.annotations
    return REQUEST in annotations or (MOVE in annotations and ((move := of(binding)) is None or move.goal is not None))


@functools.lru_cache(maxsize=4096)
def _parse(text: str, kind: type[Stored]) -> Stored | None:
    try:
        return msgspec.json.decode(text, type=kind)
    except (ValueError, RecursionError):
        return None
