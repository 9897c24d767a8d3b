"""What each view shows: a template, and what it needs."""

import collections
import datetime
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from moorage.api import sharing
from moorage.api.binding import Binding, Key
from moorage.api.cluster import Cluster
from moorage.api.move import is_draining
from moorage.console import addresses, listing, sources
from moorage.console.sources import Source
from moorage.preview.plan import loads, wording
from moorage.preview.plan.loads import Load
from moorage.preview.render import regions
from moorage.preview.render.table import Figure, Lost, Name, Table
from moorage.schema import quantity, spelling
from moorage.status import survey, tables, text
from moorage.status.index import Phase
from moorage.status.survey import Survey

_MOST_ROWS, _CLUSTERS_IN_ALL, _MOST_RESOURCES = 100, 120, 4


class View(NamedTuple):
    template: str
    title: str
    content: Mapping[str, Any]


class Missing(Exception):
    """Says what does not exist, and what to do."""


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
            "tables": [_reserve(source.margins)] if source.margins and not chosen else [],
            "pools": _pools(found, [each.cluster for each in shown]),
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
    listed = collections.Counter[str]()
    for each in here:
        listed.update(each.holds_in(name))
    usage = sorted(
        (each for each in _load(source, found).usage.items() if each[1].capacity), key=lambda each: -each[1].share
    )
    surveyed = Survey(source.index)
    drains = [surveyed.drain(found)] if is_draining(found) else []
    shown = tables.drains(drains), tables.held(drains, ()), _pools(surveyed, [found])
    return View(
        "cluster",
        name,
        {
            "facts": facts,
            "usage": [(resource, used, _parts(resource, used, listed[resource])) for resource, used in usage],
            "unreported": [resource for resource, used in usage if listed[resource] > used.after],
            "tables": [each for each in shown if each.rows or each.sentences],
            "listing": listing.of(source, here, query, name),
        },
    )


def workloads(source: Source, query: Mapping[str, str]) -> View:
    return View("workloads", "Workloads", {"listing": listing.of(source, source.index.facts.values(), query)})


async def workload(source: Source, key: Key) -> View:
    if not (facts := source.index.facts.get(key)):
        raise Missing(f"There is no binding {key}. It may have been deleted.")
    explanation = await sources.explain(source, key)
    starts = await source.starts() if facts.phase is Phase.WAITING else {}
    found, now, binding = Survey(source.index), _now(), facts.binding
    parts = (
        tables.waiting(waiting := found.waiting(starts, [facts]), len(waiting), now),
        tables.moves(found.moves([facts]), now),
    )
    reports = {each.cluster: each for each in binding.members}
    copies = [(name, replicas, reports.get(name)) for name, replicas in sorted(explanation.current.items())]
    alerts = [f"{each[0].upper()}{each[1:]}." for each in survey.in_drains(binding, source.index.decider)]
    alerts += [_leaderless(source)] if facts.phase in (Phase.WAITING, Phase.MOVING, Phase.HELD) else []
    return View(
        "workload",
        explanation.workload,
        {
            "key": key,
            "phase": facts.phase,
            "explanation": explanation,
            "tables": [each for each in parts if each.rows],
            "copies": copies,
            "alerts": [each for each in alerts if each],
            "victims": _victims(source, binding),
            "needers": [Key.parse(each) for each in explanation.needed_by],
            "displacer": next((Key.parse(each.preempted_by) for each in waiting if each.preempted_by), None),
            "ahead": [Key.parse(name) for each in waiting for name in each.ahead],
        },
    )


async def queues(source: Source, query: Mapping[str, str]) -> View:
    starts = await source.starts()
    found, named = Survey(source.index, most=_MOST_ROWS), query.get("resource", "").split()
    waiting = tables.waiting(found.waiting(starts), found.phases[Phase.WAITING], _now())
    parts = [
        _or_else(waiting._replace(rest=_in_the_list(state=Phase.WAITING)), "Nothing is waiting."),
        _or_else(tables.queues(found.queues()), text.NO_QUEUES),
    ]
    holders = [
        tables.holders(each)._replace(rest=_in_the_list(holds=each.resource, sort="-requests"))
        for each in found.scarce(named)
    ]
    leaderless = _leaderless(source) if waiting.rows else ""
    return View("queues", "Queues", {"tables": parts, "holders": holders, "leaderless": leaderless})


def activity(source: Source, query: Mapping[str, str]) -> View:
    found, now = Survey(source.index, most=None if addresses.UNCUT in query else _MOST_ROWS), _now()
    moves, drains = tables.moves(found.moves(), now), found.drains()
    parts = [
        tables.leaders(*source.leaders, now),
        _or_else(moves._replace(left_out=found.moving() - len(moves.rows)), "Nothing is moving."),
        _or_else(tables.drains(drains), "No cluster is being drained. moorage drain CLUSTER starts that."),
        _or_else(tables.held(drains, found.held()), "Nothing is held in a cluster that it should leave."),
        _or_else(
            tables.changes(found.changes(), now),
            "No binding has a history yet. Moorage's scheduler starts one at the next change.",
        ),
    ]
    return View("tables", "Activity", {"tables": parts})


def _in_the_list(**query: str) -> str:
    return addresses.with_query("/workloads", **query)


def _leaderless(source: Source) -> str:
    why = source.leaders.why_no_scheduler(is_live=source.is_live)
    return f"No scheduler is known to lead, and nothing is placed or moved without one: {why}." if why else ""


def _victims(source: Source, binding: Binding) -> list[Key]:
    """Its claim ends when it is placed. After that only its victims know of it."""
    claim, name = sharing.claim(binding), str(binding.key)
    claimed = {Key(each.namespace, each.name) for each in claim.victims} if claim else set()
    return sorted(claimed | {each.binding.key for each in source.index.facts.values() if each.made_way_for == name})


def _parts(resource: str, used: loads.Usage, listed: int) -> list[Figure]:
    """All that is used, that of the listed bindings, and the rest."""
    whole = f"{quantity.format_amount(resource, used.after)} of {quantity.format_amount(resource, used.capacity)}"
    return [Figure(whole, used.after), *(tables.amount(resource, it) for it in (listed, max(0, used.after - listed)))]


def _pools(found: Survey, clusters: list[Cluster]) -> Table:
    faults = {each.name: each.declared.fault for each in clusters if each.declared.fault}
    return tables.node_pools(found.pools(clusters), faults)


def _reserve(margins: Mapping[str, float]) -> Table:
    rows = [
        (Name(Lost(loss)), "no" if margin < 0 else "yes", Figure(f"{margin:+.1%} of the fleet", margin))
        for loss, margin in sorted(margins.items(), key=lambda each: each[1])
    ]
    short = sum(margin < 0 for margin in margins.values())
    remark = "A workload that may run nowhere else is not counted here. Open a loss to see every workload that it hits."
    return Table("Reserve", ("Loss of", "Room for what can move", "To spare afterwards"), rows, "loss", [remark], short)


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
