"""The list of bindings, which has pages: searched, filtered and sorted as its address says."""

import collections
import datetime
import heapq
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from moorage import placing
from moorage.api.binding import Key
from moorage.console.sources import Source
from moorage.preview.plan import dependencies, wording
from moorage.status import survey, tables
from moorage.status.index import Facts, Phase

_PAGE = 50
_RANKS = {phase: at for at, phase in enumerate(Phase)}
_TITLES = {
    "binding": "Binding",
    "kind": "Kind",
    "state": "State",
    "replicas": "Replicas",
    "clusters": "Runs on",
    "requests": "Requests",
}
_LARGEST_FIRST = ("replicas", "clusters", "requests")


class Column(NamedTuple):
    title: str
    direction: str
    next: str
    """The value of `sort` that a click leads to."""


class Row(NamedTuple):
    key: Key
    kind: str
    phase: Phase
    note: str
    replicas: str
    targets: str
    holds: str


class Listing(NamedTuple):
    columns: list[Column]
    rows: list[Row]
    phases: Mapping[Phase, int]
    """Among those that the search finds."""
    total: int
    page: int
    pages: int


def of(source: Source, facts: Iterable[Facts], query: Mapping[str, str], cluster: str = "") -> Listing:
    """With a `cluster`, the figures are those of the part that is there."""
    found, resource, sort = list(facts), query.get("holds", ""), query.get("sort", "")
    for word in query.get("q", "").lower().split()[:10]:
        found = [each for each in found if word in each.words]
    if resource:
        found = [each for each in found if resource in each.holds]
    phases = collections.Counter(each.phase for each in found)
    if phase := query.get("state"):
        found = [each for each in found if each.phase == phase]
    pages, asked = max(1, -(-len(found) // _PAGE)), query.get("page", "")[:9]
    page = min(pages, max(1, int(asked))) if asked.isdecimal() else 1
    pick = heapq.nlargest if sort.startswith("-") else heapq.nsmallest
    first = pick(page * _PAGE, found, key=_order(source, sort.removeprefix("-"), cluster, resource))
    return Listing(
        [_column(name, sort) for name in _TITLES],
        [_row(source, each, cluster) for each in first[(page - 1) * _PAGE :]],
        {each: phases[each] for each in Phase if phases[each]},
        len(found),
        page,
        pages,
    )


def _column(name: str, sort: str) -> Column:
    turns = [f"-{name}", name] if name in _LARGEST_FIRST else [name, f"-{name}"]
    direction = {name: "ascending", f"-{name}": "descending"}.get(sort, "")
    return Column(_TITLES[name], direction, {turns[0]: turns[1], turns[1]: ""}.get(sort, turns[0]))


def _order(source: Source, column: str, cluster: str, resource: str) -> Callable[[Facts], tuple[Any, Key]]:
    """By default trouble comes first, and in a cluster the largest next."""
    clusters, totals = source.index.decider.clusters.clusters, collections.Counter[str]()
    for each in [clusters[cluster]] if cluster else clusters.values() if column == "requests" else ():
        totals.update({name: each.summary.total(name) for name in each.summary.allocatable})

    def size(facts: Facts) -> float:
        """Its largest share of any resource."""
        held = facts.holds_in(cluster) if cluster else facts.holds
        return (
            held.get(resource, 0)
            if resource
            else max((n / (totals[it] or n or 1) for it, n in held.items()), default=0)
        )

    def usual(facts: Facts) -> tuple[int, float]:
        return _RANKS[facts.phase], -size(facts) if cluster else 0

    values: dict[str, Callable[[Facts], Any]] = {
        "binding": lambda _: 0,
        "kind": lambda facts: facts.binding.resource.kind,
        "state": lambda facts: _RANKS[facts.phase],
        "replicas": lambda facts: facts.binding.replicas,
        "clusters": lambda facts: facts.binding.targets.get(cluster, 0) if cluster else len(facts.binding.targets),
        "requests": size,
    }
    value: Callable[[Facts], Any] = values.get(column, usual)
    return lambda facts: (value(facts), facts.binding.key)


def _row(source: Source, facts: Facts, cluster: str) -> Row:
    binding, targets = facts.binding, facts.binding.targets
    if binding.placement is None:
        targets = dict.fromkeys(set().union(*dependencies.required_by(source.state.entries[binding.key]).values()), 0)
    targets = {name: count for name, count in targets.items() if cluster in ("", name)}
    held = facts.holds_in(cluster) if cluster else facts.holds
    return Row(
        binding.key,
        binding.resource.kind,
        facts.phase,
        _note(source, facts),
        f"{binding.replicas:,}" if binding.is_counted else "",
        wording.targets(targets, 1) if targets else "",
        placing.amounts({name: amount for name, amount in held.items() if name != "pods"}),
    )


def _note(source: Source, facts: Facts) -> str:
    binding = facts.binding
    if facts.phase is Phase.WAITING:
        waited = tables.age(facts.waits_since, datetime.datetime.now(datetime.UTC))
        return survey.why_waiting(binding)[0] + (f" for {waited}" if waited else "")
    if facts.phase is Phase.UNHEALTHY:
        return f"in {placing.some([each.cluster for each in binding.members if each.health == 'Unhealthy'])}"
    return "; ".join(survey.in_drains(binding, source.index.decider))
