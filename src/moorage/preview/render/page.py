"""A plan as one HTML page. It has no script and fetches nothing, so it is safe to keep as a CI artifact."""

import collections
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jinja2

from moorage import errors
from moorage.api.binding import Key
from moorage.preview.explain import explanation
from moorage.preview.explain.explanation import Explanation
from moorage.preview.plan import wording
from moorage.preview.plan.loads import Load, Usage
from moorage.preview.plan.results import Fate, Planned
from moorage.preview.questions.answers import Answers
from moorage.preview.render import explain_text, tables, verdict

_MOST_CLUSTERS = 60
_MOST_ROWS = 100
_TITLES = {
    Fate.UNPLACED: "cannot be placed",
    Fate.UNCOUNTED: "not counted",
    Fate.MOVED: "to move",
    Fate.NEW: "to place",
    Fate.UNCHANGED: "unchanged",
    Fate.IGNORED: "left alone",
}


class Cell(NamedTuple):
    kind: str
    text: str = ""
    was: str = ""


class Row(NamedTuple):
    outcome: Planned
    explanation: Explanation
    cells: Sequence[Cell]


class Bar(NamedTuple):
    """Widths in percent of the cluster's capacity."""

    kept: int
    added: int
    freed: int


def render(answers: Answers, explanations: Mapping[Key, Explanation]) -> str:
    plan = answers.plan
    outcomes = [each for fate in Fate for each in plan.by_fate[fate] if each.binding.key in explanations]
    columns = _columns(plan.loads, outcomes)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("moorage.preview.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup is a subclass of str, and passes as it is.
        finalize=lambda value: errors.printable(value) if type(value) is str else value,
    )
    return environment.get_template("plan.html").render(
        plan=plan,
        titles=_TITLES,
        rows=[
            Row(each, explanations[each.binding.key], [_cell(each, load.cluster.name) for load in columns])
            for each in outcomes
        ],
        columns=columns,
        loads=wording.loads_to_show(plan.loads, _MOST_CLUSTERS),
        resources=wording.resources_to_show(plan.loads),
        tables=list(tables.of(answers)),
        most_rows=_MOST_ROWS,
        warnings=list(verdict.warnings(answers)),
        reassurances=list(verdict.reassurances(answers)),
        bar=_bar,
        condensed=explanation.condensed,
        wording=wording,
        text=explain_text,
    )


def _columns(loads: Sequence[Load], outcomes: Sequence[Planned]) -> list[Load]:
    """The clusters that matter most to the rows shown, region by region."""
    uses: collections.Counter[str] = collections.Counter()
    for outcome in outcomes:
        uses.update(name for name, _ in outcome.before.items() ^ outcome.after.items())
        uses.update(outcome.after.keys())
    busiest = sorted(loads, key=lambda load: -uses[load.cluster.name])[:_MOST_CLUSTERS]
    return sorted(busiest, key=lambda load: (load.cluster.region, load.cluster.name))


def _cell(outcome: Planned, cluster: str) -> Cell:
    shift = wording.Shift(cluster, outcome.before.get(cluster), outcome.after.get(cluster))
    if shift.before is None and shift.after is None:
        return Cell("")
    kind = {"+": "more", "-": "less", " ": "same"}[shift.sign]
    if not outcome.binding.is_counted and not shift.before:
        return Cell(kind, "✕" if kind == "less" else "●")
    return Cell(kind, str(shift.after or 0), str(shift.before or "") if kind != "same" else "")


def _bar(usage: Usage) -> Bar:
    before, after = (max(0, min(100, usage.percent(amount))) for amount in (usage.before, usage.after))
    return Bar(min(before, after), max(0, after - before), max(0, before - after))
