"""A plain table, which the terminal, Markdown, a page and the console each show in their own way."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from moorage.api.binding import Key
from moorage.preview.plan import wording
from moorage.preview.render import terminal
from moorage.preview.render.terminal import BLANK, Line, Span, line

Row = Sequence[str]


class Name(str):
    """A cell that names a binding or a cluster. The console makes a link of it."""

    of: Key | str

    def __new__(cls, of: Key | str) -> Self:
        name = super().__new__(cls, str(of))
        name.of = of
        return name


class Table(NamedTuple):
    title: str
    header: Row
    rows: Sequence[Row]
    """What matters most comes first, since a report may show only some."""
    noun: str
    sentences: Sequence[str] = ()
    alarming: int = 0
    """How many of the first rows are bad news."""
    left_out: int = 0
    """How many more rows there would be."""


def lines(table: Table, width: int | None, most: int | None) -> Iterator[Line]:
    rows = [
        [Span(cell, "red" if at < table.alarming else "") for cell in row] for at, row in enumerate(table.rows[:most])
    ]
    yield line(table.title, "bold")
    yield from terminal.table([each.upper() for each in table.header], rows)
    yield from more(len(table.rows) - len(rows) + table.left_out, table.noun, "  ")
    for sentence in table.sentences:
        yield from terminal.paragraph(sentence, width, first="  ", indent="    ")
    yield BLANK


def more(number: int, noun: str, indent: str) -> Iterator[Line]:
    if number:
        yield line(f"{indent}and {wording.count(number, f'more {noun}')}; --all lists them", "dim")
