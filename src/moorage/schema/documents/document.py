"""A document that has been read, and the lines of its fields.

Lines are found by parsing the text again when they are asked for, so clean input pays nothing for them.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from moorage.schema.documents import rules

FieldPath = tuple[str | int, ...]

# Of JSON's escapes, only the halves of a surrogate pair are not also YAML.
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD](?=[89a-fA-F])")


@dataclass
class Fault(Exception):
    """Something wrong at one line of the input."""

    line: int
    message: str


@dataclass(frozen=True, slots=True, eq=False)
class Document:
    """One YAML document or JSON value."""

    value: Any
    line: int
    _text: bytes = field(repr=False)
    _first_line: int
    _may_repeat_keys: bool

    @property
    def repeated_keys(self) -> tuple[Fault, ...]:
        """Of a repeated key, `value` holds the last."""
        repeats = []
        siblings: list[set[str | int]] = []
        for path, line in self._fields() if self._may_repeat_keys else ():
            siblings = [*siblings, set()][: len(path)]
            if path[-1] in siblings[-1] and path[-1] != "<<":
                repeats.append(Fault(line, f"key {path[-1]!r} is repeated"))
            siblings[-1].add(path[-1])
        return tuple(repeats)

    def line_of(self, path: FieldPath) -> int:
        """The line of a field such as `("profiles", 0, "plugins")`, or of its nearest ancestor that is written."""
        return self.lines_of([path])[path]

    def lines_of(self, paths: Iterable[FieldPath]) -> dict[FieldPath, int]:
        """`line_of` for many fields, in one pass over the text."""
        lineages = {path: [path[:length] for length in range(len(path), 0, -1)] for path in paths}
        wanted = {ancestor for lineage in lineages.values() for ancestor in lineage}
        found = {path: line for path, line in self._fields() if path in wanted} if wanted else {}
        return {
            path: next((found[ancestor] for ancestor in lineage if ancestor in found), self.line)
            for path, lineage in lineages.items()
        }

    def _fields(self) -> Iterator[tuple[FieldPath, int]]:
        """Every field and list item with its line. The YAML parser serves for JSON too."""
        # The last step is an index inside a list, and inside a mapping the key, or None while a key is awaited.
        path: list[Any] = []
        parser: Any = yaml.CSafeLoader(_SURROGATE_ESCAPE.sub(rb"\\u0", self._text))
        # JSON allows a few control characters that YAML does not. Fields after one get an ancestor's line.
        with contextlib.suppress(yaml.YAMLError):
            for event in iter(parser.get_event, None):
                kind = type(event)
                if kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                    path.pop()
                elif path and path[-1] is None:
                    path[-1] = f"*{event.anchor}" if kind is yaml.AliasEvent else rules.key(rules.scalar(event))
                    yield tuple(path), self._first_line + event.start_mark.line
                    continue
                elif path and type(path[-1]) is int:
                    path[-1] += 1
                    yield tuple(path), self._first_line + event.start_mark.line
                if kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                    path.append(None if kind is yaml.MappingStartEvent else -1)
                elif path and type(path[-1]) is str:
                    path[-1] = None
