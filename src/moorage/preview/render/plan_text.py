"""A plan for the terminal. Failures and the verdict come last, so that they stay on the screen."""

import collections
from collections.abc import Iterator, Mapping, Sequence

from moorage.preview.input.manifests import some
from moorage.preview.plan import wording
from moorage.preview.plan.loads import Load
from moorage.preview.plan.results import Fate, Plan, Planned
from moorage.preview.questions.answers import Answers
from moorage.preview.render import plan_tables, table, terminal, verdict
from moorage.preview.render.terminal import BLANK, Line, Span, Style, line

_STYLES: Mapping[Fate, Style] = {
    Fate.NEW: "green",
    Fate.MOVED: "yellow",
    Fate.UNPLACED: "red",
    Fate.UNCOUNTED: "yellow",
    Fate.UNCHANGED: "dim",
    Fate.IGNORED: "dim",
}
_SHIFT_STYLES: Mapping[str, Style] = {"+": "green", "-": "red", " ": "dim"}
_MOST_SHIFTS = 12
_MOST_ROWS = 20
_MOST_GROUPS = 10
_LONG_SECTION, _SHORT_REPORT = 50, 40


def render(answers: Answers, *, width: int | None, everything: bool) -> Iterator[Line]:
    """`everything` lists unchanged bindings too, and shortens nothing."""
    plan = answers.plan
    for number, sentence in enumerate(wording.what_if(plan)):
        yield from terminal.paragraph(sentence, width, style="dim" if number else "bold")
    if plan.scenario.summary:
        yield BLANK
    body = [*_body(answers, width, everything)]
    if len(body) > _SHORT_REPORT:
        # A log is read from its start.
        yield from _verdict(answers, width)
        if names := [str(each.binding.key) for each in verdict.unplaced(answers)]:
            yield from terminal.paragraph(
                f"Cannot be placed: {some(names)}. The reasons are at the end.", width, style="red"
            )
        yield BLANK
    yield from body
    yield from _verdict(answers, width)
    yield from _advice(answers, width, everything)


def _body(answers: Answers, width: int | None, everything: bool) -> Iterator[Line]:
    plan, most = answers.plan, None if everything else _MOST_ROWS
    yield from _section("Unchanged", plan.by_fate[Fate.UNCHANGED] if everything else (), width, everything)
    yield from _section("To place", plan.by_fate[Fate.NEW], width, everything)
    yield from _section("To move", plan.by_fate[Fate.MOVED], width, everything)
    yield from _ignored(plan, width, everything)
    yield from _loads(plan, everything)
    yield from _notices("Notices", plan.notices, "cyan", width, most)
    for each in plan_tables.effects(answers, everything=everything) + plan_tables.asked_for(answers):
        yield from table.lines(each, width, most)
    yield from _section("Changed, but not counted", plan.by_fate[Fate.UNCOUNTED], width, everything)
    yield from _notices("Not counted", plan.unknowns, "yellow", width, most)
    yield from _section("Cannot be placed", verdict.unplaced(answers), width, everything)


def _verdict(answers: Answers, width: int | None) -> Iterator[Line]:
    plan = answers.plan
    yield Span("Plan: ", "bold"), Span(f"{wording.summary(plan)}.", "red" if plan.by_fate[Fate.UNPLACED] else "")
    for warning in verdict.warnings(answers):
        yield from terminal.paragraph(warning, width, style="red")
    for sentence in verdict.reassurances(answers):
        yield from terminal.paragraph(sentence, width, style="green")


def _advice(answers: Answers, width: int | None, everything: bool) -> Iterator[Line]:
    plan = answers.plan
    is_quiet = not (plan.by_fate[Fate.NEW] or plan.by_fate[Fate.MOVED] or plan.scenario.summary or answers.sweep)
    if unplaced := verdict.unplaced(answers):
        advice = f"To see why, and what would fit: moorage explain {unplaced[0].binding.key}, with the same flags."
    elif answers.sweep and answers.sweep.failed:
        advice = f"To see one loss in full: --fail {answers.sweep.failed[0].name}."
    elif is_quiet and plan.by_fate[Fate.UNCHANGED] and not everything:
        advice = "What runs stays where it is. --all lists it, and --rebalance shows what fresh decisions would do."
    else:
        return
    yield from terminal.paragraph(advice, width, style="dim")


def _section(title: str, outcomes: Sequence[Planned], width: int | None, everything: bool) -> Iterator[Line]:
    """When there are many, only the first failures are shown one by one."""
    if not outcomes:
        return
    size = sum(1 + outcome.moves * min(len({*outcome.before, *outcome.after}), _MOST_SHIFTS) for outcome in outcomes)
    fits = everything or size <= _LONG_SECTION or len(outcomes) <= _MOST_GROUPS
    shown = outcomes if fits else outcomes[: _MOST_GROUPS * (outcomes[0].fate is Fate.UNPLACED)]
    yield Span(title, "bold"), Span("" if fits else " (grouped by namespace; --all lists each)", "dim")
    name_width = terminal.column_width(str(outcome.binding.key) for outcome in shown)
    for outcome in shown:
        yield from _outcome(outcome, name_width, width, everything)
    yield from _groups(outcomes[len(shown) :], width)
    yield BLANK


def _groups(outcomes: Sequence[Planned], width: int | None) -> Iterator[Line]:
    by_namespace = collections.defaultdict(list)
    for outcome in outcomes:
        by_namespace[outcome.binding.namespace or "cluster-wide"].append(outcome)
    groups = sorted(by_namespace.items(), key=lambda each: -len(each[1]))
    if len(rest := groups[_MOST_GROUPS:]) > 1:
        groups[_MOST_GROUPS:] = [
            (wording.count(len(rest), "more namespace"), [each for _, group in rest for each in group])
        ]
    for name, group in groups:
        first, style = f"  {wording.SIGNS[group[0].fate]} ", _STYLES[group[0].fate]
        yield from terminal.paragraph(
            f"{name}: {wording.of_group(group)}", width, first=first, indent="      ", style=style
        )


def _notices(title: str, notices: Sequence[str], style: Style, width: int | None, most: int | None) -> Iterator[Line]:
    if notices:
        yield line(title, "bold")
        for notice in notices[:most]:
            yield from terminal.paragraph(notice, width, first="  * ", indent="    ", style=style)
        yield from table.more(len(notices) - len(notices[:most]), "notice", "  ")
        yield BLANK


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
        yield from table.more(len(shifts) - len(shown), "cluster", "        ")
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
    shown = wording.loads_to_show(plan.loads, None if everything else _MOST_ROWS)
    resources = wording.resources_to_show(plan.loads)
    yield Span("Cluster load", "bold"), Span(" (requested share of allocatable, before -> after)", "dim")
    header = ["CLUSTER", "REGION", "REPLICAS", *(resource.upper() for resource in resources), ""]
    yield from terminal.table(header, [_load(load, resources) for load in shown])
    yield from table.more(len(plan.loads) - len(shown), "cluster", "  ")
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
