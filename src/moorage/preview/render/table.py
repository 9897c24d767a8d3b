"""A plain table, which the terminal, Markdown, a page and the console each show in their own way."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from moorage.api.binding import Key
from moorage.preview.plan import wording
from moorage.preview.render import terminal
from moorage.preview.render.terminal import BLANK, Line, Span, line

Row = Sequence[str]


class Lost(NamedTuple):
    """One loss of a sweep."""

    name: str

    def __str__(self) -> str:
        return self.name


Named = Key | Lost | str


class Name(str):
    """A cell that names a binding, a loss or a cluster. The console makes a link of it."""

    of: Named

    def __new__(cls, of: Named) -> Self:
        name = super().__new__(cls, str(of))
        name.of = of
        return name


class Figure(str):
    """A cell that the console sorts by its value, since `500m` is less than `2`."""

    value: float

    def __new__(cls, text: str, value: float) -> Self:
        figure = super().__new__(cls, text)
        figure.value = value
        return figure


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
    rest: str = ""
    """Where the console lists them, if not on the same page."""

    @property
    def anchor(self) -> str:
        """The same while the figures in its title change."""
        return "-".join(self.title.partition(":")[0].lower().split())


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
