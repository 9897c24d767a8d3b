"""A plan as one HTML page. It has no script and fetches nothing, so it is safe to keep as a CI artifact."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from moorage.api.binding import Key
from moorage.preview.explain.explanation import Explanation
from moorage.preview.plan import wording
from moorage.preview.plan.loads import Load
from moorage.preview.plan.results import Fate, Plan, Planned
from moorage.preview.questions.answers import Answers
from moorage.preview.render import optimization, plan_tables, regions, templating, verdict

_MOST_COLUMNS, _MOST_ROWS, _MOST_GROUPS = 8, 3000, 100
# Up to this many bindings need no groups, and up to this many in groups are shown at once.
_FEW_ROWS = 40
_TITLES = {
    Fate.UNPLACED: "cannot be placed",
    Fate.UNCOUNTED: "not counted",
    Fate.MOVED: "to move",
    Fate.NEW: "to place",
    Fate.UNCHANGED: "unchanged",
    Fate.IGNORED: "left alone",
}
_QUIET = (Fate.UNCHANGED, Fate.IGNORED)


class Column(NamedTuple):
    """A cluster; or in a larger fleet a region, or the clusters of one that a what-if takes away."""

    title: str
    remark: str
    is_out: bool
    clusters: Sequence[str]


class Cell(NamedTuple):
    kind: str
    text: str = ""
    was: str = ""


class Row(NamedTuple):
    outcome: Planned
    panel: str
    """The id of its explanation, if the page has one."""
    cells: Sequence[Cell]


class Group(NamedTuple):
    title: str
    summary: str
    is_open: bool
    rows: Sequence[Row]


def render(answers: Answers, explanations: Mapping[Key, Explanation]) -> str:
    return templating.environment().get_template("plan.html").render(view=view(answers, explanations))


def view(answers: Answers, explanations: Mapping[Key, Explanation], *, uncut: bool = False) -> dict[str, Any]:
    """What the macro `report` shows."""
    plan, panels = answers.plan, {key: f"why-{at}" for at, key in enumerate(explanations, start=1)}
    columns, resources = _columns(plan.loads), wording.resources_to_show(plan.loads)
    column_of = {name: at for at, column in enumerate(columns) for name in column.clusters}
    outcomes = [*verdict.unplaced(answers), *(each for fate in list(Fate)[1:] for each in plan.by_fate[fate])]
    rows = [
        Row(each, panels.get(each.binding.key, ""), _cells(each, column_of, len(columns)))
        for each in outcomes[: None if uncut else _MOST_ROWS]
    ]
    return {
        "plan": plan,
        "titles": _TITLES,
        "columns": columns,
        "groups": _groups(plan, rows),
        "shown": len(rows),
        "panels": {panels[key]: each for key, each in explanations.items()},
        "resources": resources,
        "regions": regions.of(plan.loads, resources),
        "picture": plan.optimization and optimization.picture(plan.optimization),
        "asked_for": plan_tables.asked_for(answers, with_reasons=True),
        "effects": plan_tables.effects(answers),
        "warnings": list(verdict.warnings(answers)),
        "reassurances": list(verdict.reassurances(answers)),
    }


def _columns(loads: Sequence[Load]) -> list[Column]:
    """What is taken away comes first, and then what changes most."""
    ordered = sorted(loads, key=lambda load: (not load.out, load.cluster.region, load.cluster.name))
    if len(loads) <= _MOST_COLUMNS:
        return [
            Column(each.cluster.name, each.out or each.cluster.region, bool(each.out), [each.cluster.name])
            for each in ordered
        ]
    parts = collections.defaultdict(list)
    for load in ordered:
        parts[load.cluster.region or regions.NO_REGION, load.out].append(load)
    ranked = sorted(
        parts.items(),
        key=lambda each: (not each[0][1], -sum(abs(load.replicas_after - load.replicas_before) for load in each[1])),
    )
    columns = [_column(region, out, each) for (region, out), each in ranked]
    if len(columns) > _MOST_COLUMNS:
        columns[_MOST_COLUMNS - 1 :] = [
            _column("elsewhere", "", [load for _, each in ranked[_MOST_COLUMNS - 1 :] for load in each])
        ]
    return columns


def _column(title: str, out: str, loads: Sequence[Load]) -> Column:
    names = [load.cluster.name for load in loads]
    remark = names[0] if len(names) == 1 else wording.count(len(names), "cluster")
    return Column(title, f"{remark} {out}".strip(), bool(out), names)


def _groups(plan: Plan, rows: Sequence[Row]) -> list[Group]:
    if len(rows) <= _FEW_ROWS:
        return [Group("", "", True, rows)] if rows else []
    failed = [row for row in rows if row.outcome.fate is Fate.UNPLACED][:_FEW_ROWS]
    by_namespace = collections.defaultdict(list)
    for row in rows[len(failed) :]:
        by_namespace[row.outcome.binding.namespace or "cluster-wide"].append(row)
    ranked = sorted(
        by_namespace.items(), key=lambda each: (-_count(each[1], Fate.UNPLACED), -_changed(each[1]), each[0])
    )
    if len(ranked) > _MOST_GROUPS:
        ranked[_MOST_GROUPS:] = [("other namespaces", [row for _, each in ranked[_MOST_GROUPS:] for row in each])]
    groups = (
        [Group("Cannot be placed", wording.count(len(plan.by_fate[Fate.UNPLACED]), "binding"), True, failed)]
        if failed
        else []
    )
    room = _FEW_ROWS - len(failed)
    for name, its_rows in ranked:
        counts = (f"{number:,} {_TITLES[fate]}" for fate in Fate if (number := _count(its_rows, fate)))
        room -= len(its_rows)
        groups.append(Group(name, ", ".join(counts), room >= 0 and bool(_changed(its_rows)), its_rows))
    return groups


def _count(rows: Sequence[Row], fate: Fate) -> int:
    return sum(row.outcome.fate is fate for row in rows)


def _changed(rows: Sequence[Row]) -> int:
    return sum(row.outcome.fate not in _QUIET for row in rows)


def _cells(outcome: Planned, column_of: Mapping[str, int], columns: int) -> list[Cell]:
    sums: list[dict[int, int]] = [{}, {}]
    for total, targets in zip(sums, (outcome.before, outcome.after), strict=True):
        for name, replicas in targets.items():
            if (at := column_of.get(name)) is not None:
                total[at] = total.get(at, 0) + replicas
    return [
        _cell(wording.Shift("", sums[0].get(at), sums[1].get(at)), outcome.binding.is_counted) for at in range(columns)
    ]


def _cell(shift: wording.Shift, is_counted: bool) -> Cell:
    if shift.before is None and shift.after is None:
        return Cell("")
    kind = {"+": "more", "-": "less", " ": "same"}[shift.sign]
    if not is_counted and not shift.before:
        return Cell(kind, "✕" if kind == "less" else "+●" if kind == "more" else "●")
    return Cell(kind, str(shift.after or 0), str(shift.before or 0) if kind != "same" else "")
