"""A YAML document, built from the events of PyYAML's C loader.

The loader's `load` is not used: it keeps a node for every value of a document, which for a large List takes several
times the memory of the values.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from moorage.schema.documents import rules
from moorage.schema.documents.document import Document, Fault

_ALIAS_ALLOWANCE = 4 << 20
_ALIAS_RATIO = 10
# What a value counts for against the alias limit, on top of its text.
_NODE_SIZE = 8
# With a no-break space beside it, a key is still valid YAML: as text, or as a key that nothing reads.
_NBSP_KEY = re.compile(r"[\w./-]+(?=\xa0*:\xa0|\xa0+$)")
# Likely causes of a fault, by what its line holds.
_HINTS = (
    (r"\{\{", "this looks like a template, so render it first (helm template)"),
    (r"^(<{7}|={7}|>{7})", "this looks like an unresolved merge conflict"),
    (r":\xa0|^ *\xa0", "a no-break space stands where a plain space belongs"),
    (r"^\ufeff", "a byte-order mark stands inside the file, as when files are joined"),
    (r"^```", "remove the Markdown code fence"),
    (r"^\s*/[/*]", "neither YAML nor JSON allows // comments"),
    (r"^ *\t", "indent with spaces, not tabs"),
)


class Reader:
    """Reads the YAML documents of one file, which share a limit on what their aliases stand for."""

    def __init__(self, file_size: int) -> None:
        self.alias_allowance = _ALIAS_ALLOWANCE + _ALIAS_RATIO * file_size

    def parse(self, text: bytes, first_line: int) -> Iterator[Document]:
        """The document of a text that has no `---`, if it is not empty. Raises Fault."""
        parser: Any = yaml.CSafeLoader(text)
        self._next, self._first_line = parser.get_event, first_line
        # Each anchor's value, its size and its height.
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = self._deepest = 0
        self._may_repeat_keys = False
        try:
            self._next()
            if isinstance(self._next(), yaml.StreamEndEvent):
                return
            first = self._next()
            value = self._value(first, 0)
            self._next()
            self._event = self._next()
            if not isinstance(self._event, yaml.StreamEndEvent):
                raise ValueError("--- must follow a plain line break")
        except yaml.MarkedYAMLError as error:
            raise _syntax_fault(error, text, first_line) from None
        except yaml.reader.ReaderError as error:
            line = first_line + text.count(b"\n", 0, error.position)
            raise Fault(line, f"YAML does not allow the control character {chr(error.character)!r}") from None
        except ValueError as error:
            index = self._event.start_mark.line
            raise Fault(first_line + index, f"{error}{_hint(text, index)}") from None
        yield Document(value, first_line + first.start_mark.line, text, first_line, self._may_repeat_keys)

    def _value(self, event: Any, depth: int, key: Any = None) -> Any:
        """The value that starts with `event`, inside `depth` collections. `key` is the event of its key."""
        self._event = event
        kind, size_before = type(event), self._size
        if kind is yaml.ScalarEvent:
            if "\xa0" in event.value and not event.style:
                _refuse_no_break_space(event, key, self._first_line + event.start_mark.line)
            value, height = rules.scalar(event), 0
            self._size += _NODE_SIZE + len(event.value)
        elif kind is yaml.AliasEvent:
            return self._alias(event.anchor, depth)
        elif depth >= rules.MAX_DEPTH:
            raise ValueError(rules.TOO_DEEP)
        else:
            deepest_before, self._deepest = self._deepest, depth + 1
            self._size += _NODE_SIZE
            value = self._mapping(depth + 1) if kind is yaml.MappingStartEvent else self._list(depth + 1)
            height, self._deepest = self._deepest - depth, max(self._deepest, deepest_before)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before, height
        return value

    def _list(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if type(key := self._value(event, depth)) is not str:
                key = rules.key(key)
            value = self._value(self._next(), depth, event)
            if key == "<<" and type(event) is yaml.ScalarEvent and not event.style:
                _merge(mapping, value)
            else:
                self._may_repeat_keys |= key in mapping
                mapping[key] = value
        return mapping

    def _alias(self, anchor: str, depth: int) -> Any:
        if anchor not in self._anchors:
            raise ValueError("this alias names no anchor that is complete earlier in the document; quote text with *")
        value, size, height = self._anchors[anchor]
        self._size += size
        self._deepest = max(self._deepest, depth + height)
        self.alias_allowance -= size
        if self.alias_allowance < 0:
            limit = f"{_ALIAS_ALLOWANCE >> 20} MiB plus {_ALIAS_RATIO} times the size of the file"
            raise ValueError(f"aliases expand past the limit of {limit}")
        if self._deepest > rules.MAX_DEPTH:
            raise ValueError(rules.TOO_DEEP)
        return value


def _merge(mapping: dict[str, Any], sources: Any) -> None:
    """Apply `<<` as kubectl does: the first source wins, and replaces keys that were written above it."""
    for source in reversed(sources) if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise ValueError("the merge key << needs a mapping or a list of mappings")
        mapping.update(source)


def _refuse_no_break_space(event: Any, key: Any, line: int) -> None:
    if event.value[0] == "\xa0":
        raise Fault(line, "a no-break space stands where a plain space belongs; text copied from a web page has them")
    # What follows a key on its line may be prose.
    if not (key and key.start_mark.line == event.start_mark.line) and (found := _NBSP_KEY.match(event.value)):
        raise Fault(line, f"a no-break space follows {found[0][:80]}; retype it, or quote the text")


def _syntax_fault(error: yaml.MarkedYAMLError, text: bytes, first_line: int) -> Fault:
    index = start = error.problem_mark.line if error.problem_mark else 0
    # The parser's look-ahead can reach its own, higher limit before we have seen ours.
    if "nesting depth" in (error.problem or ""):
        return Fault(first_line + index, rules.TOO_DEEP)
    message = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark and (start := error.context_mark.line) != index:
        message += f" {error.context} that starts at line {first_line + start}"
    return Fault(first_line + index, message + _hint(text, index, start, max(0, index - 1), 0))


def _hint(text: bytes, *indexes: int) -> str:
    lines = text.split(b"\n", max(indexes) + 1)
    suspects = [lines[index].decode() for index in indexes if index < len(lines)]
    return next((f"; {hint}" for line in suspects for pattern, hint in _HINTS if re.search(pattern, line)), "")
