"""What each view shows: a template, and what it needs."""

import collections
import datetime
import heapq
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from moorage import placing
from moorage.api.binding import Key
from moorage.api.cluster import Cluster
from moorage.api.move import is_draining
from moorage.api.resources import demand
from moorage.console import sources
from moorage.console.sources import Source
from moorage.preview.plan import loads, wording
from moorage.preview.plan.loads import Load
from moorage.preview.render import regions
from moorage.preview.render.table import Table
from moorage.schema import quantity, spelling
from moorage.status import survey, tables, text
from moorage.status.index import Facts, Phase
from moorage.status.survey import Survey

_PAGE, _MOST_ROWS, _CLUSTERS_IN_ALL, _MOST_RESOURCES = 50, 100, 120, 4
_RANKS = {phase: at for at, phase in enumerate(Phase)}


class View(NamedTuple):
    template: str
    title: str
    content: Mapping[str, Any]


class Missing(Exception):
    """Says what does not exist, and what to do."""


class Listing(NamedTuple):
    rows: list[dict[str, Any]]
    phases: Mapping[Phase, int]
    """Among those that the search finds."""
    total: int
    page: int
    pages: int


def fleet(source: Source, query: Mapping[str, str]) -> View:
    clusters, chosen = source.index.decider.clusters.clusters.values(), query.get("region", "")
    shown = [_load(source, each) for each in clusters if chosen in ("", each.region or regions.NO_REGION)]
    if chosen and not shown:
        raise Missing(f"No cluster is in the region {chosen}.")
    resources = _resources(shown)
    by_region, found = regions.of(sorted(shown, key=lambda each: each.cluster.name), resources), Survey(source.index)
    return View(
        "fleet",
        f"Region {chosen}" if chosen else "Fleet",
        {
            "regions": by_region,
            "resources": resources,
            "most": len(shown) if chosen else max(3, _CLUSTERS_IN_ALL // max(1, len(by_region))),
            "clusters": len(shown),
            "chosen": chosen,
            "phases": {each: found.phases[each] for each in Phase},
            "unwell": [f"{name} is {state}" for name, state in found.unwell_clusters().items()],
            "expired": [each.lease for each in source.leaders.known if each.expired],
        },
    )


def cluster(source: Source, name: str, query: Mapping[str, str]) -> View:
    known = source.index.decider.clusters.clusters
    if not (found := known.get(name)):
        raise Missing(f"There is no cluster {name}{spelling.suggestion(name, known, 0.8) or '.'}")
    here = [source.index.facts[key] for key in source.index.on(name)]
    facts = {
        "State": wording.cluster_state(found) or ("ready" if found.ready else "no Ready condition yet"),
        "Where": ", ".join(filter(None, (found.provider, found.region, *found.zones))),
        "Taints": ", ".join(map(str, found.taints)),
        "Labels": ", ".join(f"{key}={value}" for key, value in found.labels.items()),
    }
    usage = [
        (resource, used, *(quantity.format_amount(resource, amount) for amount in (used.after, used.capacity)))
        for resource, used in _load(source, found).usage.items()
        if used.capacity
    ]
    surveyed, faults = Survey(source.index), {name: found.declared.fault} if found.declared.fault else {}
    shown = [tables.drains([surveyed.drain(found)])] if is_draining(found) else []
    shown += [tables.node_pools(surveyed.pools([found]), faults)] if found.pools or faults else []
    return View(
        "cluster", name, {"facts": facts, "usage": usage, "tables": shown, "listing": _listing(here, query, name)}
    )


def workloads(source: Source, query: Mapping[str, str]) -> View:
    return View("workloads", "Workloads", {"listing": _listing(source.index.facts.values(), query)})


async def workload(source: Source, key: Key) -> View:
    if not (facts := source.index.facts.get(key)):
        raise Missing(f"There is no binding {key}. It may have been deleted.")
    found, now, binding = Survey(source.index), _now(), facts.binding
    parts = (
        tables.waiting(waiting := found.waiting([facts]), len(waiting), now),
        tables.moves(found.moves([facts]), now),
    )
    reports = {each.cluster: each for each in binding.members}
    copies = [(name, replicas, reports.get(name)) for name, replicas in sorted(binding.targets.items())]
    explanation = await sources.explain(source, key)
    return View(
        "workload",
        explanation.workload,
        {
            "key": key,
            "phase": facts.phase,
            "explanation": explanation,
            "tables": [each for each in parts if each.rows],
            "copies": copies,
            "displacer": next((Key.parse(each.preempted_by) for each in waiting if each.preempted_by), None),
            "ahead": [Key.parse(name) for each in waiting for name in each.ahead],
        },
    )


def queues(source: Source, query: Mapping[str, str]) -> View:
    found, named = Survey(source.index, most=_MOST_ROWS), query.get("resource", "").split()
    parts = [
        _or_else(tables.waiting(found.waiting(), found.phases[Phase.WAITING], _now()), "Nothing is waiting."),
        _or_else(tables.queues(found.queues()), text.NO_QUEUES),
        *map(tables.holders, found.scarce(named)),
    ]
    return View("tables", "Queues", {"tables": parts, "offers_holders": True})


def activity(source: Source, _query: Mapping[str, str]) -> View:
    found, now = Survey(source.index, most=_MOST_ROWS), _now()
    parts = [
        tables.leaders(*source.leaders, now),
        _or_else(tables.moves(found.moves(), now), "Nothing is moving."),
        _or_else(tables.drains(found.drains()), "No cluster is being drained. moorage drain CLUSTER starts that."),
        _or_else(
            tables.changes(found.changes(), now),
            "No binding has a history yet. Moorage's scheduler starts one at the next change.",
        ),
    ]
    return View("tables", "Activity", {"tables": parts, "offers_holders": False})


def what_if_choices(source: Source) -> dict[str, list[str]]:
    clusters = source.index.decider.clusters.clusters.values()
    places = {f"region={each.region}" for each in clusters} | {f"provider={each.provider}" for each in clusters}
    places |= {f"zone={zone}" for each in clusters for zone in each.zones}
    named = sorted(each for each in places if not each.endswith("="))
    return {
        "places": [*named, *sorted({f"{each.partition('=')[0]}=*" for each in named}), "cluster=*"],
        "clusters": sorted(each.name for each in clusters),
    }


def _listing(facts: Iterable[Facts], query: Mapping[str, str], cluster: str = "") -> Listing:
    found = list(facts)
    for word in query.get("q", "").lower().split()[:10]:
        found = [each for each in found if word in each.words]
    phases = collections.Counter(each.phase for each in found)
    if phase := query.get("state"):
        found = [each for each in found if each.phase == phase]
    pages, asked = max(1, -(-len(found) // _PAGE)), query.get("page", "")[:9]
    page = min(pages, max(1, int(asked))) if asked.isdecimal() else 1
    first = heapq.nsmallest(page * _PAGE, found, key=lambda each: (_RANKS[each.phase], each.binding.key))
    return Listing(
        [_row(each, cluster) for each in first[(page - 1) * _PAGE :]],
        {each: phases[each] for each in Phase if phases[each]},
        len(found),
        page,
        pages,
    )


def _row(facts: Facts, cluster: str) -> dict[str, Any]:
    binding = facts.binding
    since = datetime.datetime.fromtimestamp(facts.waiting_since, datetime.UTC) if facts.waiting_since else None
    note = ""
    if facts.phase is Phase.WAITING:
        note = survey.why_waiting(binding)[0] + (f" for {tables.age(since, _now())}" if since else "")
    elif facts.phase is Phase.UNHEALTHY:
        note = f"in {placing.some([each.cluster for each in binding.members if each.health == 'Unhealthy'])}"
    targets = (
        {name: count for name, count in binding.targets.items() if name == cluster} if cluster else binding.targets
    )
    held = demand(binding.pods(binding.targets.get(cluster))) if cluster else facts.holds
    return {
        "key": binding.key,
        "kind": binding.resource.kind,
        "phase": facts.phase,
        "note": note,
        "replicas": f"{binding.replicas:,}" if binding.is_counted else "",
        "targets": wording.targets(targets, 1) if targets else "",
        "holds": placing.amounts({name: amount for name, amount in held.items() if name != "pods"}),
    }


def _load(source: Source, of: Cluster) -> Load:
    replicas = source.index.replicas(of.name)
    return Load(of, "", replicas, replicas, loads.usage(of, collections.Counter(), is_out=False))


def _resources(shown: Iterable[Load]) -> list[str]:
    """cpu and memory, and the devices that most clusters use."""
    devices = collections.Counter(
        name for load in shown for name, used in load.usage.items() if "/" in name and used.capacity
    )
    return ["cpu", "memory", *(name for name, _ in devices.most_common(_MOST_RESOURCES - 2))]


def _or_else(table: Table, sentence: str) -> Table:
    return table if table.rows else table._replace(sentences=[sentence])


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)
