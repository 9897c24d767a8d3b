"""Lines of styled text for a terminal. The command line adds the colour, and escapes control characters.

rich's tables are not used: they take minutes for a plan of 100,000 bindings, and cut names short to fit.
"""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

Style = Literal["", "bold", "dim", "green", "yellow", "red", "cyan"]
_WIDEST_COLUMN = 64


class Span(NamedTuple):
    text: str
    style: Style = ""


Line = Sequence[Span]
BLANK: Line = ()


def line(text: str, style: Style = "") -> Line:
    return (Span(text, style),)


def paragraph(text: str, width: int | None, *, indent: str = "", first: str = "", style: Style = "") -> Iterator[Line]:
    """Wrapped to `width`; left whole without one, so that a search through a log finds it."""
    first = first or indent
    if width is None:
        yield line(first + text, style)
        return
    parts = textwrap.wrap(
        text, width, initial_indent=first, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    yield from (line(part, style) for part in parts)


def column_width(texts: Iterable[str]) -> int:
    """One very long name does not push the whole column aside."""
    return max((len(text) for text in texts if len(text) <= _WIDEST_COLUMN), default=0)


def table(header: Sequence[str], rows: Sequence[Sequence[Span]], indent: str = "  ") -> Iterator[Line]:
    """Columns that are empty in every row are left out."""
    used = [at for at in range(len(header)) if any(row[at].text for row in rows)]
    everything = [[Span(title, "dim") for title in header], *rows]
    widths = {at: column_width(row[at].text for row in everything) for at in used}
    for row in everything if rows else ():
        cells = [Span(row[at].text.ljust(widths[at]) + "  ", row[at].style) for at in used]
        while cells and not cells[-1].text.strip():
            cells.pop()
        yield (Span(indent), *cells[:-1], *(Span(last.text.rstrip(), last.style) for last in cells[-1:]))
