"""The annotations for queues and preemption, and what a binding lacks."""

import datetime
from collections.abc import Mapping
from typing import Annotated

import msgspec

from moorage.api import move, wire
from moorage.api.binding import Binding
from moorage.api.placement import Strategy

CLAIM, ADMISSION = "moorage/claim", "moorage/admission"
PREEMPTED = "Preempted"
LONGEST_CLAIM_SECONDS = 86400

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]
_Time = Annotated[datetime.datetime, msgspec.Meta(tz=True)]


class Evicted(wire.Wire, frozen=True):
    """What one victim gives up in one cluster."""

    namespace: str
    name: str
    cluster: str
    keeps: _Count
    amounts: dict[str, Annotated[int, msgspec.Meta(ge=0)]]


class Claim(move.Stored, frozen=True, kw_only=True):
    """Room that is held for a waiting binding."""

    since: _Time
    replicas: dict[str, _Count] = {}
    """Beyond those that it has. A set of components counts as one."""
    waits_for: str = ""
    victims: tuple[Evicted, ...] = ()
    until: _Time | None = None
    """When the victims should have gone."""
    tried: tuple[str, ...] = ()
    """The clusters in which victims went and it still did not fit."""
    is_gathering: bool = False
    """It waits only for what runs to end, so shorter work may use the room meanwhile."""
    moving: tuple[str, ...] = ()
    """The bindings that have been asked to move out of its way."""


class Admission(move.Stored, frozen=True, kw_only=True):
    replicas: _Count
    """What the scheduler last left it with. If it has fewer, it has lost them to a failure."""
    preempted_by: str = ""
    made_way_for: str = ""
    """Its last preemptor, once it has been placed again. That one's claim is believed only on this word."""
    size: dict[str, int] = {}
    """Under a limit: what one replica, or a set, was admitted with."""


def claim(binding: Binding) -> Claim | None:
    return move.read(binding, CLAIM, Claim)


def admission(binding: Binding) -> Admission | None:
    return move.read(binding, ADMISSION, Admission)


def preempted_by(binding: Binding) -> str:
    return record.preempted_by if (record := admission(binding)) else ""


def made_way_for(binding: Binding) -> str:
    return record.preempted_by or record.made_way_for if (record := admission(binding)) else ""


def annotations(
    binding: Binding, targets: Mapping[str, int], preemptor: str = "", size: Mapping[str, int] | None = None
) -> dict[str, str | None]:
    """For the write of these targets. Without a `size`, the stored one stays."""
    earlier = admission(binding)
    record = Admission(
        api_version="moorage/v1alpha1",
        replicas=count(binding, targets),
        preempted_by=preemptor,
        made_way_for="" if preemptor else made_way_for(binding),
        size=dict(size if size is not None else earlier.size if earlier else {}),
    )
    return {ADMISSION: record.encode()} if preemptor else {ADMISSION: record.encode(), CLAIM: None}


def counts(binding: Binding, targets: Mapping[str, int]) -> Mapping[str, int]:
    """Replicas by cluster, where a set of components is one."""
    return targets if binding.is_counted else dict.fromkeys(targets, 1)


def count(binding: Binding, targets: Mapping[str, int]) -> int:
    return sum(counts(binding, targets).values())


def added(binding: Binding, targets: Mapping[str, int]) -> dict[str, int]:
    held = counts(binding, binding.targets)
    more = ((name, replicas - held.get(name, 0)) for name, replicas in counts(binding, targets).items())
    return {name: replicas for name, replicas in more if replicas > 0}


def is_duplicated(binding: Binding) -> bool:
    return binding.placement is not None and binding.placement.strategy is Strategy.DUPLICATED


def lacking(binding: Binding) -> int:
    """The fewest further replicas that a decision would give it."""
    if not binding.is_counted:
        return int(any(each.replicas > 0 for each in binding.components) and not binding.targets)
    if is_duplicated(binding) and binding.targets:
        return sum(max(0, binding.replicas - held) for held in binding.targets.values())
    return max(0, binding.replicas - sum(binding.targets.values()))


def is_failing_over(binding: Binding) -> bool:
    """Whether it has lost replicas that it still wants, other than by preemption."""
    held, record = count(binding, binding.targets), admission(binding)
    if record and record.replicas == held:
        return False
    has_lost = held < max(record.replicas if record else 0, held + binding.evicted_replicas)
    return has_lost and (is_duplicated(binding) or not binding.is_counted or held < binding.replicas)


def admitted(binding: Binding) -> int:
    """The replicas that it had before a failure. It may have these again whatever its queue's limit."""
    held, record = count(binding, binding.targets), admission(binding)
    return record.replicas if record and record.replicas >= held else held + binding.evicted_replicas


def only_fails_over(binding: Binding, targets: Mapping[str, int] | None = None) -> bool:
    """Whether these targets, or else all that it lacks, are no more than a failure has taken from it."""
    wanted = count(binding, binding.targets) + lacking(binding) if targets is None else count(binding, targets)
    return is_failing_over(binding) and wanted <= admitted(binding)


def waited(binding: Binding, now: float) -> float:
    condition = binding.scheduled
    since = wire.epoch(condition.last_transition_time) if condition and not binding.is_scheduled else None
    return 0.0 if since is None else max(0.0, now - since)
