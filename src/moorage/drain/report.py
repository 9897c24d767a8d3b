"""A drain for the terminal."""

import collections
from collections.abc import Iterator, Sequence

from moorage.api import losses
from moorage.drain.standing import Stage, Standing
from moorage.preview.plan.wording import count
from moorage.preview.render import terminal
from moorage.preview.render.terminal import BLANK, Line, Style, line

_SECTIONS: dict[Stage, tuple[str, str, Style]] = {
    Stage.STAYS: ("Stays, and runs nothing", "Would stay, and runs nothing", "dim"),
    Stage.MOVING: ("Still moving", "Would move", "yellow"),
    Stage.STARTING: ("Moved, and not ready", "Moved, and not ready", "red"),
    Stage.QUEUED: ("Not begun", "Not begun", "yellow"),
    Stage.JOB: ("Jobs that are waited for", "Jobs that would be waited for", "yellow"),
    Stage.NEEDED: ("Left for the workloads that remain", "Would be left for the workloads that remain", "red"),
    Stage.LEFT: ("Left", "Would be left", "red"),
}


def progress(standings: Sequence[Standing], moved: int) -> str:
    stages = collections.Counter(each.stage for each in standings)
    return ", ".join([f"{moved:,} moved", *(f"{stages[stage]:,} {stage.value}" for stage in Stage if stages[stage])])


def listing(standings: Sequence[Standing], *, width: int | None, is_dry: bool) -> Iterator[Line]:
    for stage, (title, dry_title, style) in _SECTIONS.items():
        rows = sorted((each for each in standings if each.stage is stage), key=lambda each: each.binding.key)
        if rows:
            yield line(dry_title if is_dry else title, "bold")
            name_width = terminal.column_width(str(each.binding.key) for each in rows)
            for each in rows:
                text = f"{each.reason}: {each.detail}" if stage is Stage.LEFT else each.detail or "-"
                first = f"  {each.binding.key!s:{name_width}}  "
                yield from terminal.paragraph(text, width, first=first, indent="      ", style=style)
            yield BLANK
    if any(losses.MAY_LOSE in each.detail for each in standings):
        yield from terminal.paragraph("To accept a loss for all that is in the cluster, give --may-lose.", width)
        yield BLANK


def verdict(cluster: str, moved: int, left: int, *, is_dry: bool, is_over: bool = True) -> Line:
    if is_dry:
        return line(f"Dry run: {count(moved, 'binding')} would leave {cluster}, and {left:,} would be left.", "bold")
    if left:
        return line(
            f"{cluster} is not empty: {count(moved, 'binding')} moved, {left:,} left. It keeps its taint.", "red"
        )
    if not is_over:
        return line(f"{cluster} is not known to be empty: {count(moved, 'binding')} moved. It keeps its taint.", "red")
    return line(f"{cluster} is drained: {count(moved, 'binding')} moved.", "green")
