"""A decision's trace as plain data. These structs are the format of `moorage explain -o json`."""

import collections
from typing import Literal

import msgspec

from moorage.api.history import Change
from moorage.decision.forecast import ExpectedStart
from moorage.preview.plan.pools import PoolLine

Verdict = Literal["placed", "selected", "feasible", "refused"]
_MOST_DETAILS = 5


class _Part(msgspec.Struct, kw_only=True, rename="camel"):
    pass


class Score(_Part, kw_only=True):
    plugin: str
    score: int
    weight: int


class Room(_Part, kw_only=True):
    """How many more replicas, or sets of components, a cluster can take."""

    replicas: int
    estimator: str
    """The plugin whose answer was the least."""
    resource: str
    detail: str
    answers: dict[str, int]
    obtainable: int = 0
    """How many more than `replicas` it could take by adding nodes."""


class ClusterRow(_Part, kw_only=True):
    name: str
    verdict: Verdict
    reason: str
    """Why it was refused, why it was not selected, or why it has the replicas that it has."""
    held: int | None = None
    replicas: int | None = None
    filter: str | None = None
    rule: str | None = None
    """Of a refused one: the reason without what is particular to this cluster."""
    rank: int | None = None
    score: int | None = None
    scores: list[Score] = []
    room: Room | None = None
    pools: list[PoolLine] = []


class Group(_Part, kw_only=True):
    """Clusters that fared alike."""

    verdict: Verdict
    filter: str | None
    reason: str
    clusters: list[str]
    replicas: int
    room: int


class Assignment(_Part, kw_only=True):
    plugin: str
    targets: dict[str, int]


class Term(_Part, kw_only=True):
    """One try: the whole decision, or one entry of `clusterAffinities`."""

    name: str | None
    outcome: Literal["placed", "failed", "not tried"]
    message: str
    obstacle: str = ""
    """A failure's message in plain words."""
    clusters: list[ClusterRow] = []
    selection: str = ""
    division: str = ""
    assignments: list[Assignment] = []
    notes: list[str] = []


class Remedy(_Part, kw_only=True):
    """Changes under which the real decision was run again, and succeeded."""

    changes: list[str]
    targets: dict[str, int]


class Stored(_Part, kw_only=True):
    """The binding's Scheduled condition in the input."""

    scheduled: bool
    reason: str
    message: str
    since: str
    disagreement: str | None
    """Why the result is another; None if they agree."""
    stands: bool
    """It says that the binding is not placed, and nothing in the input accounts for the result being better."""


class Explanation(_Part, kw_only=True):
    binding: str
    workload: str
    policy: str | None
    what_if: str | None
    replicas: int | None
    needs: str
    strategy: str
    decided: bool
    """False when the scheduler would leave the binding alone. `terms` then shows what a decision would find."""
    cause: str
    current: dict[str, int]
    targets: dict[str, int]
    summary: str
    move: str | None
    """How a safe move gets to the targets, or why there is none although one was asked for."""
    preemption: str | None
    """Whom it preempts, or by whom it is preempted."""
    reason: str | None
    message: str | None
    stored: Stored | None
    history: list[Change]
    terms: list[Term]
    remedies: list[Remedy] | None
    """None when the search ran out of work before it found any."""
    hints: list[str] = []
    """What a plugin that is off would change. A page of many bindings has none."""
    loses: str | None = None
    """What it loses with its owner's leave, or why it is held."""
    dependencies: list[str] = []
    needed_by: list[str] = []
    expected_start: ExpectedStart | None = None
    """Of one that waits under queues or preemption."""


def condensed(rows: list[ClusterRow], most: int | None) -> tuple[list[ClusterRow], list[Group]]:
    """At most this many rows in full, the best-placed first, and the others in groups."""
    if most is None or len(rows) <= most:
        return rows, []
    shown = [row for row in rows if row.verdict != "refused"][: most // 2]
    alike: dict[tuple[Verdict, str | None], list[ClusterRow]] = collections.defaultdict(list)
    for row in rows[len(shown) :]:
        alike[row.verdict, row.filter].append(row)
    return shown, [group for members in alike.values() for group in _groups(members)]


def _groups(rows: list[ClusterRow]) -> list[Group]:
    """A few groups by reason, largest first, of clusters with one verdict from one filter."""
    reasons = [_group_reason(row) for row in rows]
    if len(set(reasons)) > _MOST_DETAILS:
        reasons = [row.rule or _group_reason(row, briefly=True) for row in rows]
    members: dict[str, list[ClusterRow]] = {
        each: [] for each, _ in collections.Counter(reasons).most_common(_MOST_DETAILS)
    }
    for row, reason in zip(rows, reasons, strict=True):
        members.setdefault(reason if reason in members else "for other reasons", []).append(row)
    return [
        Group(
            verdict=rows[0].verdict,
            filter=rows[0].filter,
            reason=reason,
            clusters=[row.name for row in alike],
            replicas=sum(row.replicas or 0 for row in alike),
            room=sum(row.room.replicas for row in alike if row.room),
        )
        for reason, alike in members.items()
    ]


def _group_reason(row: ClusterRow, *, briefly: bool = False) -> str:
    limit = f"room limited by {row.room.resource}" if row.room else ""
    return (
        "; ".join(filter(None, ("" if row.verdict == "placed" or (briefly and limit) else row.reason, limit)))
        or "placed"
    )
