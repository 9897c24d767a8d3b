"""An explanation for the terminal, and the phrases that its HTML form shares."""

from collections.abc import Iterator, Mapping

from moorage.api import history, wire
from moorage.decision.forecast import ExpectedStart
from moorage.decision.rules import NODE_POOLS
from moorage.preview.explain import explanation as model
from moorage.preview.explain.explanation import ClusterRow, Explanation, Group, Term
from moorage.preview.input.manifests import some
from moorage.preview.plan import pools, wording
from moorage.preview.render import terminal
from moorage.preview.render.terminal import BLANK, Line, Span, Style, line

_MOST_POOLS = 8
MOST_ROWS = 20
NO_REMEDY = "No change to its replicas, its requests, its policy or one cluster was found that makes it fit."
_STYLES: Mapping[str, Style] = {"placed": "green", "selected": "", "feasible": "dim", "refused": "red"}


def render(explanation: Explanation, *, width: int | None, everything: bool) -> Iterator[Line]:
    yield Span(explanation.workload, "bold"), Span(f"  (binding {explanation.binding})", "dim")
    for label, text in facts(explanation):
        yield from terminal.paragraph(text, width, first=f"  {label:<9} ", indent=" " * 12)
    for number, term in enumerate(explanation.terms, start=1):
        yield BLANK
        yield from _term(term, title(explanation, number), width, everything)
    yield BLANK
    yield Span("Result: ", "bold"), Span(result(explanation), "red" if explanation.reason else "green")
    if sentence := disagreement(explanation):
        yield from terminal.paragraph(sentence, width, style="yellow")
    if explanation.reason:
        yield from _failure(explanation, width)
    if explanation.hints:
        yield BLANK
    for hint in explanation.hints:
        yield from terminal.paragraph(hint, width, first="Hint: ", indent="      ")
    if explanation.history:
        yield from (BLANK, line("History", "bold"))
    for change in explanation.history:
        yield from terminal.paragraph(f"{when(change)}  {history.route(change)}", width, first="  ", indent="    ")
        yield from terminal.paragraph(cause(change), width, indent="    ", style="dim")


def when(change: history.Change) -> str:
    return wire.timestamp(change.at) if change.at else "since then"


def cause(change: history.Change) -> str:
    by = "another controller" if change.by == history.OTHER else f"the {change.by}"
    return f"{change.need}, by {by}{f' in {change.steps} steps' if change.steps > 1 else ''}: {change.cause}"


def _failure(explanation: Explanation, width: int | None) -> Iterator[Line]:
    if not has_failed_decision(explanation):
        yield from terminal.paragraph(explanation.message or "", width, indent="  ")
        return
    yield BLANK
    if not explanation.remedies:
        cut_short = " The search was cut short." if explanation.remedies is None else ""
        yield from terminal.paragraph(NO_REMEDY + cut_short, width)
        return
    yield line("Any one of these would make it fit (each was tried):", "bold")
    for number, remedy in enumerate(explanation.remedies, start=1):
        yield from terminal.paragraph(f"{changes(remedy)}.", width, first=f"  {number}. ", indent="     ")
        yield from terminal.paragraph(
            f"It would run on {wording.targets(remedy.targets)}.", width, indent="     ", style="dim"
        )


def has_failed_decision(explanation: Explanation) -> bool:
    """False if it fails before a decision or after one, as when its quota refuses the result."""
    outcomes = {term.outcome for term in explanation.terms}
    return explanation.decided and "failed" in outcomes and "placed" not in outcomes


def facts(explanation: Explanation) -> list[tuple[str, str]]:
    decision = f"made because {explanation.cause}"
    if not explanation.decided:
        below = "; below is what one would find now" if explanation.terms else ""
        decision = f"none, because {explanation.cause}{below}"
    everything = {
        "What if": explanation.what_if,
        "Policy": explanation.policy,
        "Needs": explanation.needs,
        "Strategy": explanation.strategy,
        "Runs on": wording.targets(explanation.current) if explanation.current else "no cluster",
        "Stored": _condition(explanation.stored) if explanation.stored else "",
        "Decision": decision,
        "Brings": some(explanation.dependencies),
        "Follows": some(explanation.needed_by),
        "Move": explanation.move,
        "Eviction": explanation.preemption,
        "Loss": explanation.loses,
        "Starts": _start(explanation.expected_start) if explanation.expected_start else "",
    }
    return [(label, text) for label, text in everything.items() if text]


def _start(expected: ExpectedStart) -> str:
    if expected.at:
        return f"at about {wire.timestamp(expected.at)} if nothing is submitted meanwhile, going by {expected.why}"
    return f"{'now' if expected.basis else 'unknown'}, as {expected.why}"


def _condition(stored: model.Stored) -> str:
    since = f" since {stored.since}" if stored.since else ""
    if stored.scheduled:
        return f"scheduled{since}" if stored.disagreement else ""
    return f"not scheduled{since} ({stored.reason})" + (f": {stored.message}" if stored.message else "")


def disagreement(explanation: Explanation) -> str:
    if not (stored := explanation.stored) or not stored.disagreement:
        return ""
    if stored.stands:
        return f"But the scheduler has not placed it ({stored.reason}). The two disagree because {stored.disagreement}."
    return f"This disagrees with the stored condition, because {stored.disagreement}."


def result(explanation: Explanation) -> str:
    if explanation.reason:
        return f"{explanation.summary} ({explanation.reason})"
    if explanation.needed_by and not explanation.terms:
        return explanation.summary
    if explanation.preemption and explanation.terms and explanation.terms[-1].outcome == "failed":
        return f"{wording.targets(explanation.targets)}, once its victims have gone"
    is_moved = explanation.current and explanation.current != explanation.targets
    return f"{wording.targets(explanation.targets)}; it {explanation.summary}" if is_moved else explanation.summary


def title(explanation: Explanation, number: int) -> str:
    name = explanation.terms[number - 1].name
    return "Clusters" if name is None else f"Affinity term {number} of {len(explanation.terms)}, {name}"


def changes(remedy: model.Remedy) -> str:
    first, *others = remedy.changes
    return ", and ".join([first, *(each[0].lower() + each[1:] for each in others)])


def verdict(row: ClusterRow | Group) -> str:
    return "not selected" if row.verdict == "feasible" and row.reason else row.verdict


def replicas(row: ClusterRow, term: Term) -> str:
    if term.outcome != "placed" or not (row.held or row.replicas):
        return str(row.held or "")
    return wording.change(row.held, row.replicas or 0) if row.held else str(row.replicas)


def score_plugins(term: Term) -> list[str]:
    return [f"{score.plugin} x{score.weight}" for score in term.clusters[0].scores] if term.clusters else []


def legend(term: Term) -> str:
    """What the figures in a term's table are."""
    estimators = sorted({plugin for row in term.clusters if row.room for plugin in row.room.answers})
    sentences = ["Scores are from 0 to 100, times a weight."] if score_plugins(term) else []
    if estimators:
        sentences.append(f"Room is how many more fit, according to {' or '.join(estimators)}.")
    if any(row.room and row.room.obtainable for row in term.clusters):
        sentences.append("After a + comes what new nodes could add.")
    return " ".join(sentences)


def room(row: ClusterRow) -> str:
    if row.room is None:
        return ""
    return f"{row.room.replicas:,}" + (f" + {row.room.obtainable:,}" if row.room.obtainable else "")


def limit(row: ClusterRow) -> str:
    """What bounds a cluster's room, and where estimates differ, who says so."""
    if row.room is None:
        return ""
    answers = ", ".join(f"{plugin} says {answer}" for plugin, answer in row.room.answers.items())
    return (row.room.detail or row.room.resource) + (f" ({answers})" if len(row.room.answers) > 1 else "")


def group_text(group: Group) -> str:
    figures = [f"{group.replicas:,} replicas"] if group.replicas else []
    if group.room:
        figures.append(f"room for {group.room:,}")
    return f"{group.reason}{'; together ' if figures else ''}{', '.join(figures)} ({some(group.clusters, 3)})"


def steps(term: Term) -> list[str]:
    """The pools of the first clusters, the selection, the plugins' notes and the division, as sentences."""
    shown = [row for row in term.clusters if row.verdict != "refused" or row.filter == NODE_POOLS]
    of_pools = [f"{pools.sentence(each)}." for each in [it for row in shown for it in row.pools][:_MOST_POOLS]]
    notes = (note[:1].upper() + note[1:] + ("" if note.endswith(".") else ".") for note in term.notes)
    return [sentence for sentence in (*of_pools, term.selection, *notes, term.division) if sentence]


def _term(term: Term, heading: str, width: int | None, everything: bool) -> Iterator[Line]:
    if term.outcome == "not tried":
        yield Span(heading, "bold"), Span(f": not tried; {term.message}", "dim")
        return
    yield line(heading, "bold")
    rows, groups = model.condensed(term.clusters, None if everything else MOST_ROWS)
    passed = [row for row in rows if row.verdict != "refused"]
    header = ["CLUSTER", "VERDICT", "REPLICAS", *score_plugins(term), "ROOM", "LIMITED BY"]
    yield from terminal.table(header, [_passed(row, term) for row in passed])
    others = [
        [Span(row.name), Span(row.filter or "-", "red"), Span(row.reason)] for row in rows if row.verdict == "refused"
    ]
    for group in groups:
        number = wording.count(len(group.clusters), "cluster")
        if group.verdict == "refused":
            others.append([Span(number), Span(group.filter or "-", "red"), Span(group_text(group))])
        else:
            yield from terminal.paragraph(
                f"{number} more, {group.verdict}: {group_text(group)}", width, first="  ", indent="    "
            )
    if passed and others:
        yield BLANK
    yield from terminal.table(["REFUSED", "FILTER", "WHY"], others)
    if footnote := " ".join(filter(None, (legend(term), "--all lists every cluster." if groups else ""))):
        yield BLANK
        yield from terminal.paragraph(footnote, width, indent="  ", style="dim")
    yield BLANK
    for sentence in steps(term):
        yield from terminal.paragraph(sentence, width, first="  ", indent="    ")
    if term.outcome == "failed":
        yield from terminal.paragraph(f"Failed. {term.obstacle}", width, first="  ", indent="    ", style="red")


def _passed(row: ClusterRow, term: Term) -> list[Span]:
    return [
        Span(row.name),
        Span(verdict(row) + (f": {row.reason}" if row.reason else ""), _STYLES[row.verdict]),
        Span(replicas(row, term)),
        *(Span(str(score.score)) for score in row.scores),
        Span(room(row)),
        Span(limit(row)),
    ]
