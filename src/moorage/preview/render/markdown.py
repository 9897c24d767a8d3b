"""A plan as a pull request's comment, short enough for GitHub to accept."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from moorage import errors
from moorage.preview.plan import wording
from moorage.preview.plan.results import Fate, Plan, Planned
from moorage.preview.questions.answers import Answers
from moorage.preview.render import plan_tables, verdict

# GitHub refuses a comment of more than 65,536 characters. These are the shares of each part.
_BINDINGS_LIMIT, _LOADS_LIMIT, _TABLE_LIMIT, _NOTICES_LIMIT = 8_000, 4_000, 2_500, 4_000
_LONGEST_CELL = 600
_MOST_LOADS = 30
_MARKUP = re.compile(r"[\\`*_\[\]|~#$]")
# A word joiner here keeps text from becoming a mention or a link.
_LINK_START = re.compile(r"@|:(?=//)|www(?=\.)", re.IGNORECASE)


def render(answers: Answers) -> str:
    plan = answers.plan
    blocks = [f"### Moorage plan: {wording.summary(plan)}", *map(_text, wording.what_if(plan))]
    blocks += (f"> **Warning.** {_text(warning)}" for warning in verdict.warnings(answers))
    blocks += map(_text, verdict.reassurances(answers))
    if unplaced := verdict.unplaced(answers):
        rows: Iterable[Sequence[str]] = map(_unplaced, unplaced)
        blocks += ["#### Cannot be placed", _table(("Binding", "Outcome", "Why"), rows, len(unplaced))]
    blocks += _notices("Not counted", plan.unknowns)
    for table in plan_tables.asked_for(answers) + plan_tables.effects(answers):
        blocks += [f"#### {table.title}", _table(table.header, table.rows, len(table.rows), _TABLE_LIMIT)]
        blocks += map(_text, table.sentences)
    if moved := plan.by_fate[Fate.MOVED]:
        blocks += ["#### To move", _table(("Binding", "Change", "Before", "After"), map(_moved, moved), len(moved))]
    if new := plan.by_fate[Fate.NEW]:
        rows = (
            (str(each.binding.key), ". ".join(filter(None, (wording.headline(each), each.preemption)))) for each in new
        )
        blocks += ["#### To place", _table(("Binding", "Clusters"), rows, len(new))]
    if any(load.is_changed for load in plan.loads):
        blocks += ["#### Cluster load", _loads(plan)]
    return "\n\n".join(blocks + _notices("Notices", plan.notices)) + "\n"


def _notices(title: str, notices: Sequence[str]) -> list[str]:
    items = _within((f"- {_text(notice)}" for notice in notices), len(notices), _NOTICES_LIMIT)
    return [f"#### {title}", "\n".join(items)] if notices else []


def _unplaced(outcome: Planned) -> Sequence[str]:
    return str(outcome.binding.key), wording.headline(outcome), " ".join(wording.remarks(outcome))


def _moved(outcome: Planned) -> Sequence[str]:
    before, after = wording.targets(outcome.before), wording.targets(outcome.after)
    return str(outcome.binding.key), ". ".join([wording.headline(outcome), *wording.remarks(outcome)]), before, after


def _loads(plan: Plan) -> str:
    resources = wording.resources_to_show(plan.loads)
    rows = (
        (
            load.cluster.name,
            wording.change(load.replicas_before, load.replicas_after),
            *(wording.usage(load.usage.get(resource)) for resource in resources),
            wording.load_state(load),
        )
        for load in wording.loads_to_show(plan.loads, _MOST_LOADS)
    )
    return _table(("Cluster", "Replicas", *resources, ""), rows, len(plan.loads), _LOADS_LIMIT)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], total: int, limit: int = _BINDINGS_LIMIT) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_text, cells))} |"

    return "\n".join([row(header), "|" + " --- |" * len(header), *_within(map(row, rows), total, limit)])


def _within(lines: Iterable[str], total: int, limit: int) -> Iterator[str]:
    for line in lines:
        limit -= len(line) + 1
        if limit < 0:
            break
        total -= 1
        yield line
    if total:
        yield f"\nAnd {total:,} more."


def _text(text: str) -> str:
    """Shortened to one line, with everything that Markdown would interpret escaped."""
    text = text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}..."
    text = errors.printable(text).replace(" -> ", " → ")
    return _LINK_START.sub("\\g<0>\u2060", html.escape(_MARKUP.sub(r"\\\g<0>", text), quote=False))
