"""A plan for the terminal: a diff, the loads, and the summary last, so that it stays on the screen."""

import collections
from collections.abc import Iterator, Mapping

from moorage.preview.plan import wording
from moorage.preview.plan.loads import Load
from moorage.preview.plan.lookup import some
from moorage.preview.plan.results import Fate, Plan, Planned
from moorage.preview.render import terminal
from moorage.preview.render.terminal import BLANK, Line, Span, Style, line

_STYLES: Mapping[Fate, Style] = {
    Fate.NEW: "green",
    Fate.MOVED: "yellow",
    Fate.UNPLACED: "red",
    Fate.UNCHANGED: "dim",
    Fate.IGNORED: "dim",
}
_TITLES = {
    Fate.UNCHANGED: "Unchanged",
    Fate.NEW: "To place",
    Fate.MOVED: "To move",
    Fate.UNPLACED: "Cannot be placed",
}
_SHIFT_STYLES: Mapping[str, Style] = {"+": "green", "-": "red", " ": "dim"}
_MOST_SHIFTS = 12
_MOST_LOADS = 30
_MOST_NOTICES = 30


def render(plan: Plan, *, width: int | None, everything: bool) -> Iterator[Line]:
    """`everything` lists unchanged bindings too, and shortens nothing."""
    for number, sentence in enumerate(wording.what_if(plan)):
        yield from terminal.paragraph(sentence, width, style="dim" if number else "bold")
    if plan.scenario.summary:
        yield BLANK
    for fate, title in _TITLES.items():
        outcomes = plan.by_fate[fate]
        if outcomes and (everything or fate is not Fate.UNCHANGED):
            yield line(title, "bold")
            name_width = terminal.column_width(str(outcome.binding.key) for outcome in outcomes)
            for outcome in outcomes:
                yield from _outcome(outcome, name_width, width, everything)
            yield BLANK
    yield from _ignored(plan, width, everything)
    yield from _loads(plan, everything)
    if rows := wording.queue_rows(plan, None if everything else _MOST_LOADS):
        yield line("Queues", "bold")
        yield from terminal.table([each.upper() for each in wording.QUEUE_HEADER], [[*map(Span, row)] for row in rows])
        yield from _more(len(plan.queues) - len(rows), "queue", "  ")
        yield BLANK
    if plan.notices:
        shown = plan.notices if everything else plan.notices[:_MOST_NOTICES]
        yield line("Notices", "bold")
        for notice in shown:
            yield from terminal.paragraph(notice, width, first="  * ", indent="    ", style="cyan")
        yield from _more(len(plan.notices) - len(shown), "notice", "  ")
        yield BLANK
    unplaced, is_changing = plan.by_fate[Fate.UNPLACED], plan.by_fate[Fate.NEW] or plan.by_fate[Fate.MOVED]
    yield Span("Plan: ", "bold"), Span(f"{wording.summary(plan)}.", "red" if unplaced else "")
    if warning := wording.overload(plan):
        yield from terminal.paragraph(warning, width, style="red")
    if unplaced:
        advice = f"To see why, and what would fit: moorage explain {unplaced[0].binding.key}, with the same flags."
        yield from terminal.paragraph(advice, width, style="dim")
    elif not everything and not plan.scenario.summary and plan.by_fate[Fate.UNCHANGED] and not is_changing:
        advice = "What runs stays where it is. --all lists it, and --rebalance shows what fresh decisions would do."
        yield from terminal.paragraph(advice, width, style="dim")


def _outcome(outcome: Planned, name_width: int, width: int | None, everything: bool) -> Iterator[Line]:
    fate, binding, style = outcome.fate, outcome.binding, _STYLES[outcome.fate]
    is_listing = everything and fate in (Fate.NEW, Fate.UNCHANGED)
    text = wording.targets(outcome.after, len(outcome.after)) if is_listing else wording.headline(outcome)
    yield Span(f"  {wording.SIGNS[fate]} {binding.key!s:{name_width}}  ", style), Span(text)
    if outcome.moves:
        shifts = wording.shifts(outcome)
        shown = shifts if everything or len(shifts) <= _MOST_SHIFTS + 1 else shifts[:_MOST_SHIFTS]
        cluster_width = terminal.column_width(shift.cluster for shift in shown)
        for shift in shown:
            text = f"      {shift.sign} {shift.cluster:{cluster_width}}  {wording.shift(shift)}"
            yield line(text, _SHIFT_STYLES[shift.sign])
        yield from _more(len(shifts) - len(shown), "cluster", "        ")
    for sentence in wording.remarks(outcome):
        yield from terminal.paragraph(sentence, width, first="      ", indent="        ")


def _ignored(plan: Plan, width: int | None, everything: bool) -> Iterator[Line]:
    by_cause = collections.defaultdict(list)
    for outcome in plan.by_fate[Fate.IGNORED]:
        by_cause[outcome.cause].append(str(outcome.binding.key))
    if by_cause:
        yield line("Left alone", "bold")
        for cause, names in by_cause.items():
            text = f"{some(names, len(names) if everything else 3)}: {cause}"
            yield from terminal.paragraph(text, width, first="  ? ", indent="    ", style="dim")
        yield BLANK


def _loads(plan: Plan, everything: bool) -> Iterator[Line]:
    if not plan.loads:
        return
    shown = wording.loads_to_show(plan.loads, None if everything else _MOST_LOADS)
    resources = wording.resources_to_show(plan.loads)
    yield Span("Cluster load", "bold"), Span(" (requested share of allocatable, before -> after)", "dim")
    header = ["CLUSTER", "REGION", "REPLICAS", *(resource.upper() for resource in resources), ""]
    yield from terminal.table(header, [_load(load, resources) for load in shown])
    yield from _more(len(plan.loads) - len(shown), "cluster", "  ")
    yield BLANK


def _load(load: Load, resources: list[str]) -> list[Span]:
    style: Style = "dim" if load.out else ""
    usages = (
        Span(wording.usage(load.usage.get(resource)), "red" if resource in load.overloaded else style)
        for resource in resources
    )
    return [
        Span(load.cluster.name, style),
        Span(load.cluster.region, style),
        Span(wording.change(load.replicas_before, load.replicas_after), style),
        *usages,
        Span(wording.load_state(load), "red"),
    ]


def _more(number: int, noun: str, indent: str) -> Iterator[Line]:
    if number:
        yield line(f"{indent}and {wording.count(number, f'more {noun}')}; --all lists them", "dim")
