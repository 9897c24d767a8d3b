"""What `--optimize` comes to: two tables, and the lines of a picture."""

from collections.abc import Callable
from typing import NamedTuple

from moorage.preview.input.manifests import some
from moorage.preview.plan import wording
from moorage.preview.plan.results import Optimization, Standing
from moorage.preview.render.table import Name, Table
from moorage.state.division import surplus

_MOST_POINTS = 200


class Picture(NamedTuple):
    """The clusters' loads from the fullest down, as points of SVG polylines that are 100 wide and high."""

    before: str
    after: str


def tables(found: Optimization) -> list[Table]:
    def row(title: str, figure: Callable[[Standing], str]) -> tuple[str, str, str]:
        return title, figure(found.before), figure(found.after)

    rows = [row("Peak load", lambda it: f"{it.peak:.0%}")]
    if found.before.cost:
        rows.append(row("Cost", lambda it: f"{it.cost or 0:,.2f}"))
    if found.before.margins:
        rows.append(row("Losses survived", lambda it: f"{len(it.survived):,} of {len(it.margins):,}"))
    moved = sum(each.replicas for each in found.moves)
    sentences = [f"It moves {wording.count(moved, 'replica')}, of at most {found.budget:,}."]
    if not found.movable:
        sentences.append("No workload can move: that takes a ready Deployment which is divided by capacity.")
    if short := [loss for loss in found.after.margins if loss not in found.after.survived]:
        sentences.append(f"There is too little room for the loss of {some(short, 3)}.")
    moves = [
        (
            Name(each.binding.key),
            wording.targets(surplus(each.binding.targets, each.targets), 3),
            wording.targets(surplus(each.targets, each.binding.targets), 3),
            each.why,
        )
        for each in found.moves
    ]
    return [
        Table("Optimized", ("Figure", "Before", "After"), rows, "figure", sentences),
        Table("Moves, the best first", ("Binding", "From", "To", "Why"), moves, "move"),
    ]


def picture(found: Optimization) -> Picture:
    return Picture(_line(found.before), _line(found.after))


def _line(standing: Standing) -> str:
    loads = sorted(standing.loads.values(), reverse=True)
    loads = loads[:: len(loads) // _MOST_POINTS + 1]
    corners = ((at + side, load) for at, load in enumerate(loads) for side in (0, 1))
    return " ".join(f"{100 * at / len(loads):.2f},{100 - 100 * min(load, 1):.1f}" for at, load in corners)
