"""A decision's trace as plain data. These structs are the format of `moorage explain -o json`."""

import collections
from typing import Literal

import msgspec

Verdict = Literal["placed", "selected", "feasible", "refused"]
_MOST_DETAILS = 3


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


class ClusterRow(_Part, kw_only=True):
    name: str
    verdict: Verdict
    reason: str
    """Why it was refused, why it was not selected, or why it has the replicas that it has."""
    held: int | None = None
    replicas: int | None = None
    filter: str | None = None
    rank: int | None = None
    score: int | None = None
    scores: list[Score] = []
    room: Room | None = None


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
    clusters: list[ClusterRow] = []
    selection: str = ""
    division: str = ""
    assignments: list[Assignment] = []
    notes: list[str] = []


class Remedy(_Part, kw_only=True):
    """Changes under which the real decision was run again, and succeeded."""

    changes: list[str]
    targets: dict[str, int]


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
    reason: str | None
    message: str | None
    terms: list[Term]
    remedies: list[Remedy]


def condensed(rows: list[ClusterRow], most: int | None) -> tuple[list[ClusterRow], list[Group]]:
    """At most this many rows in full, the best-placed first, and the others in groups."""
    if most is None or len(rows) <= most:
        return rows, []
    shown = [row for row in rows if row.verdict != "refused"][: most // 2]
    rest = rows[len(shown) :]
    frequency: dict[tuple[Verdict, str | None], collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for row in rest:
        frequency[row.verdict, row.filter][_group_reason(row)] += 1
    common = {key: {reason for reason, _ in each.most_common(_MOST_DETAILS)} for key, each in frequency.items()}
    members = collections.defaultdict(list)
    for row in rest:
        reason = _group_reason(row)
        members[row.verdict, row.filter, reason if reason in common[row.verdict, row.filter] else ""].append(row)
    groups = [
        Group(
            verdict=verdict,
            filter=plugin,
            reason=reason or "for other reasons",
            clusters=[row.name for row in alike],
            replicas=sum(row.replicas or 0 for row in alike),
            room=sum(row.room.replicas for row in alike if row.room),
        )
        for (verdict, plugin, reason), alike in members.items()
    ]
    order = list(frequency)
    return shown, sorted(groups, key=lambda group: (order.index((group.verdict, group.filter)), -len(group.clusters)))


def _group_reason(row: ClusterRow) -> str:
    limit = f"room limited by {row.room.resource}" if row.room else ""
    return "; ".join(filter(None, ("" if row.verdict == "placed" else row.reason, limit))) or "placed"
