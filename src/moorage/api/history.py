"""The annotation in which a binding keeps its last changes of targets. docs/operations.md has an example."""

import datetime
import zlib
from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

import msgspec
from msgspec.structs import replace

from moorage.api import move, wire
from moorage.api.binding import OUR_PRODUCER, Binding

SCHEDULER, DESCHEDULER, OTHER = "scheduler", "descheduler", "other"
MOVE = "Move"
# 100,000 of these are held in memory.
MOST_BYTES = 1536
_MOST_CHANGES, _MOST_CLUSTERS, _MOST_TARGET_BYTES, _LONGEST_CAUSE = 5, 8, 512, 240
_Counts = dict[str, Annotated[int, msgspec.Meta(ge=0)]]
_Time = Annotated[datetime.datetime, msgspec.Meta(tz=True)]


class Why(NamedTuple):
    by: str
    need: str
    """One CamelCase word."""
    cause: str
    continues: bool = False
    """It is a further step of the move that the last change began."""


class Size(wire.Wire, frozen=True):
    clusters: int
    replicas: int


class Change(wire.Wire, frozen=True, kw_only=True, omit_defaults=True):
    at: _Time | None = None
    """None for another controller's change of which nothing tells the time, and which no write has recorded."""
    by: str
    """`scheduler`, `descheduler` or `other`."""
    need: str
    """A `decision.need.Need`, a stage of a move, or the descheduler's strategy. Of others, `Evicted` or `Edited`."""
    cause: str
    before: _Counts = msgspec.field(default={}, name="from")
    after: _Counts = msgspec.field(default={}, name="to")
    sizes: tuple[Size, Size] | None = None
    """Of all the targets before and after, when there are so many that only some of those that changed are named."""
    steps: int = 1
    """How many writes of one move it stands for."""


class History(move.Stored, frozen=True, kw_only=True):
    changes: tuple[Change, ...] = ()
    """The oldest first."""
    digest: int = 0
    """A CRC-32 of the targets that the last change left, which reveals another controller's change."""
    targets: _Counts | None = None
    """Those targets, if the last change names only some and they are not too many."""


class _Task(wire.Wire, frozen=True):
    from_cluster: str = ""
    replicas: int = 0
    producer: str = ""
    reason: str = ""
    creation_timestamp: _Time | None = None


_decode, _decode_tasks = msgspec.json.Decoder(History).decode, msgspec.json.Decoder(list[_Task] | None).decode
_EMPTY = History(api_version="moorage/v1alpha1")


def of(binding: Binding) -> list[Change]:
    """The oldest first, and last what another controller has changed since."""
    stored = _stored(binding)
    return [*stored.changes, *_by_others(binding, stored, None)]


def unrecorded(binding: Binding, targets: Mapping[str, int], why: Why, now: datetime.datetime) -> list[Change]:
    """What a write of these targets adds: another controller's change, if there was one, and then its own."""
    own = _change(binding.targets, targets, why, now.replace(microsecond=0))
    return [*_by_others(binding, _stored(binding), own.at), own]


def after(binding: Binding, targets: Mapping[str, int], why: Why, now: datetime.datetime) -> str:
    """The annotation for a write of these targets."""
    old, new = list(_stored(binding).changes), unrecorded(binding, targets, why, now)
    # A move's first step is named by its need, and a way back by the state that led to it.
    goes_on = why.continues and old and old[-1].by == why.by and why.need in (MOVE, old[-1].need)
    if goes_on and len(new) == 1 and not old[-1].sizes:
        first = old.pop()
        new = [
            replace(
                _change(first.before, targets, Why(first.by, first.need, first.cause), new[0].at), steps=first.steps + 1
            )
        ]
    listed = dict(targets) if new[-1].sizes and len(msgspec.json.encode(targets)) <= _MOST_TARGET_BYTES else None
    history = replace(_EMPTY, changes=(*old, *new)[-_MOST_CHANGES:], digest=_digest(targets), targets=listed)
    while len(encoded := msgspec.json.encode(history)) > MOST_BYTES:
        history = _shorter(history, len(new))
    return encoded.decode()


def evictions(binding: Binding) -> str:
    """Those of other controllers, in words."""
    return "; ".join(
        f"{task.producer or 'a controller'} evicted it from {task.from_cluster} ({task.reason or 'no reason given'})"
        for task in _tasks(binding)[:3]
    )


def _stored(binding: Binding) -> History:
    try:
        return _decode(binding.verbatim.history) if binding.verbatim.history else _EMPTY
    except (ValueError, RecursionError):
        return _EMPTY


def _tasks(binding: Binding) -> list[_Task]:
    try:
        tasks = _decode_tasks(binding.verbatim.eviction_tasks) if binding.evicting else None
    except ValueError:
        return []
    return [each for each in tasks or () if each.producer != OUR_PRODUCER]


def _by_others(binding: Binding, stored: History, now: datetime.datetime | None) -> Sequence[Change]:
    if stored.changes and stored.digest == _digest(binding.targets):
        return ()
    tasks = [each for each in _tasks(binding) if each.from_cluster not in binding.targets]
    if not stored.changes and not tasks:
        return ()
    known = stored.changes[-1].after if stored.changes and not stored.changes[-1].sizes else stored.targets
    before = (
        {**binding.targets, **{each.from_cluster: max(0, each.replicas) for each in tasks}} if known is None else known
    )
    is_eviction = any(each.from_cluster in before for each in tasks)
    why = (
        Why(OTHER, "Evicted", evictions(binding))
        if is_eviction
        else Why(OTHER, "Edited", "another controller changed its targets")
    )
    at = max((each.creation_timestamp for each in tasks if each.creation_timestamp and is_eviction), default=now)
    change = _change(before, binding.targets, why, at)
    if before == binding.targets and stored.changes[-1].sizes:
        change = replace(change, before={}, after={}, sizes=(stored.changes[-1].sizes[1], _size(binding.targets)))
    return (change,)


def _change(before: Mapping[str, int], targets: Mapping[str, int], why: Why, at: datetime.datetime | None) -> Change:
    cause = why.cause if len(why.cause) <= _LONGEST_CAUSE else f"{why.cause[: _LONGEST_CAUSE - 3]}..."
    whole = Change(at=at, by=why.by, need=why.need[:64], cause=cause, before=dict(before), after=dict(targets))
    return _naming(whole, _MOST_CLUSTERS) if max(len(before), len(targets)) > _MOST_CLUSTERS else whole


def _naming(change: Change, most: int) -> Change:
    """Only some of the clusters that changed, those that it left first."""
    before, after = change.before, change.after
    changed = sorted({name for name, _ in before.items() ^ after.items()}, key=lambda name: (name in after, name))
    kept = [{name: counts[name] for name in changed[:most] if name in counts} for counts in (before, after)]
    return replace(change, before=kept[0], after=kept[1], sizes=change.sizes or (_size(before), _size(after)))


def _shorter(history: History, new: int) -> History:
    """Old changes go first, then the names of clusters, then words."""
    changes = history.changes
    if len(changes) > new:
        return replace(history, changes=changes[1:])
    if named := max(len({*each.before, *each.after}) for each in changes):
        return replace(history, changes=tuple(_naming(each, named // 2) for each in changes))
    if history.targets:
        return replace(history, targets=None)
    return replace(history, changes=tuple(replace(each, cause=each.cause[: len(each.cause) // 2]) for each in changes))


def _size(targets: Mapping[str, int]) -> Size:
    return Size(len(targets), sum(targets.values()))


def _digest(targets: Mapping[str, int]) -> int:
    return zlib.crc32(msgspec.json.encode(sorted(targets.items())))


def route(change: Change) -> str:
    """From what to what, in words."""
    if change.sizes is None:
        return f"{counts(change.before)} -> {counts(change.after)}"
    sizes = (
        f"{each.clusters} cluster(s)" + (f" with {each.replicas} replica(s)" if each.replicas else "")
        for each in change.sizes
    )
    named = f", including {counts(change.before)} -> {counts(change.after)}" if change.before or change.after else ""
    return " -> ".join(sizes) + named


def counts(targets: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={count}" if count else name for name, count in sorted(targets.items())) or "no cluster"
