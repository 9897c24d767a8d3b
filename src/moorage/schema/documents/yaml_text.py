"""YAML documents, built from the parser's events.

PyYAML's own loaders are not used. Its C loader recurses and crashes the process on deep nesting, neither limits
aliases, and both read scalars differently from Kubernetes (`1:30` as 90, `1e3` as text, dates as objects).
"""

import base64
import functools
import re
from collections.abc import Iterator
from typing import Any

import yaml

from moorage.schema.documents.rules import MAX_DEPTH, TOO_DEEP, AliasBudget, FieldPath, Parsed, Unreadable, number

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"([-+]?)(?:(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|[1-9][0-9]*)|(0[0-7]*))")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_SPOILT_KEY = re.compile(r"[\w./-]+(?=\xa0*:\xa0|\xa0+$)")
_LONGEST_NUMBER = 400
_TAG_TYPES: dict[str, tuple[type, ...]] = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}
# What a value counts for against the alias budget, on top of its text.
_NODE_SIZE = 8
_NO_KEY: Any = object()
_MERGE: Any = object()


def parse(text: str, first_line: int, budget: AliasBudget) -> list[Parsed]:
    documents: list[Parsed] = []
    try:
        parser = _Parser(text)
        while (event := parser.get_event()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                line = first_line + parser.peek_event().start_mark.line
                value, repeats = _build(parser, first_line, budget)
                scan = functools.partial(_scan, text, first_line, len(documents))
                documents.append(Parsed(value, line, repeats, scan))
    except yaml.MarkedYAMLError as error:
        raise _syntax_fault(error, text, first_line) from None
    except yaml.reader.ReaderError:
        match = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = first_line + (text.count("\n", 0, match.start()) if match else 0)
        raise Unreadable(line, f"YAML does not allow the control character {match[0] if match else ''!r}") from None
    except Unreadable as error:
        raise Unreadable(error.line, error.message + _hint(text, error.line - first_line)) from None
    if "\xa0" in text:
        _refuse_spoilt_keys(text, first_line)
    return documents


def _build(parser: Any, first_line: int, budget: AliasBudget) -> tuple[Any, list[tuple[int, str]]]:
    """One document's value. A single loop with its own stack, because it runs for every token of a large dump."""
    next_event = parser.get_event
    anchors: dict[str, tuple[Any, int, int]] = {}
    repeats: list[tuple[int, str]] = []
    stack: list[tuple[Any, Any, int, set[str] | None, str | None, int]] = []
    # The open collection, the key that awaits its value, its height so far and the keys that came from merges.
    parent: Any = None
    key: Any = _NO_KEY
    height = 0
    merged: set[str] | None = None
    size = 0
    event = None
    try:
        while True:
            event = next_event()
            kind = type(event)
            if kind is yaml.ScalarEvent:
                value = event.value
                size += _NODE_SIZE + len(value)
                if event.tag:
                    value = _tagged(event.tag, value)
                elif not event.style:
                    value = _MERGE if value == "<<" and key is _NO_KEY and type(parent) is dict else _plain(value)
                if event.anchor and value is not _MERGE:
                    anchors[event.anchor] = (value, _NODE_SIZE + len(event.value), 0)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if len(stack) >= MAX_DEPTH:
                    raise ValueError(TOO_DEEP)
                stack.append((parent, key, height, merged, event.anchor, size))
                parent, key, height, merged = {} if kind is yaml.MappingStartEvent else [], _NO_KEY, 1, None
                size += _NODE_SIZE
                continue
            elif kind is yaml.AliasEvent:
                if event.anchor not in anchors:
                    raise ValueError(f"*{event.anchor} names no anchor that is complete earlier in this document")
                value, alias_size, alias_height = anchors[event.anchor]
                budget.charge(alias_size, first_line + event.start_mark.line)
                if len(stack) + alias_height > MAX_DEPTH:
                    raise ValueError(TOO_DEEP)
                size, height = size + alias_size, max(height, alias_height + 1)
            else:
                value, own_height = parent, height
                parent, key, height, merged, anchor, size_before = stack.pop()
                if own_height >= height:
                    height = own_height + 1
                if anchor:
                    anchors[anchor] = (value, size - size_before, own_height)

            if type(parent) is list:
                parent.append(value)
            elif parent is None:
                return value, repeats
            elif key is _NO_KEY:
                key = value if type(value) is str or value is _MERGE else _key_text(value)
                if merged and key in merged:
                    merged.remove(key)
                elif key in parent:
                    repeats.append((first_line + event.start_mark.line, key))
            elif key is _MERGE:
                key, merged = _NO_KEY, (merged or set()) | _merge(parent, value)
            else:
                parent[key] = value
                key = _NO_KEY
    except ValueError as error:
        raise Unreadable(first_line + (event.start_mark.line if event else 0), str(error)) from None


def _refuse_spoilt_keys(text: str, first_line: int) -> None:
    """With a no-break space beside its colon, a key is still valid YAML: as text, or as a key that nothing reads."""
    parser: Any = _Parser(text)
    previous_line = -1
    while (event := parser.get_event()) is not None:
        if not isinstance(event, yaml.ScalarEvent) or event.start_mark is None:
            previous_line = -1
            continue
        line = event.start_mark.line
        # What follows a key on its line is a value, and may be prose.
        if line != previous_line and not event.style and (key := _SPOILT_KEY.match(event.value)):
            raise Unreadable(first_line + line, f"a no-break space follows {key[0][:80]}; retype it, or quote the text")
        previous_line = line


def _merge(mapping: dict[str, Any], sources: Any) -> set[str]:
    """Apply `<<` as kubectl does: the first source wins, and replaces keys that were written above it."""
    keys: set[str] = set()
    for source in reversed(sources) if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise ValueError("the merge key << needs a mapping or a list of mappings")
        mapping.update(source)
        keys.update(source)
    return keys


# The cache also makes the repeated keys and values of a large dump share one string.
@functools.lru_cache(maxsize=8192)
def _plain(text: str) -> Any:
    """An unquoted scalar, by the rules of the YAML library in kubectl."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] == "\xa0":
        raise ValueError("a no-break space stands where a plain space belongs; text copied from a web page has them")
    if text[0] not in "+-.0123456789" or len(text) > _LONGEST_NUMBER:
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} has no JSON form; quote it if it is text")
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        value = int(match[1] + match[2], 0) if match[2] else int(match[1] + match[3], 8)
        if -(2**63) <= value < 2**64:
            return value
    try:
        return number(digits) if _FLOAT.fullmatch(digits) else text
    except ValueError:
        # Out of range, as a commit hash such as 12e45678 is.
        return text


def _tagged(tag: str, text: str) -> Any:
    name = tag.removeprefix("tag:yaml.org,2002:")
    if name == "binary":
        return base64.b64decode(text).decode(errors="replace")
    if name not in _TAG_TYPES:
        return text
    if type(value := _plain(text)) not in _TAG_TYPES[name]:
        raise ValueError(f"{text[:40]!r} is not a !!{name}")
    return value


def _key_text(value: Any) -> str:
    if value is None or isinstance(value, dict | list):
        raise ValueError("a key must be text, a number or a boolean")
    return str(value).lower()


def _syntax_fault(error: yaml.MarkedYAMLError, text: str, first_line: int) -> Unreadable:
    index = error.problem_mark.line if error.problem_mark else 0
    # The parser's look-ahead can reach its own, higher limit before we have seen ours.
    if "nesting depth" in (error.problem or ""):
        return Unreadable(first_line + index, TOO_DEEP)
    message = f"not valid YAML: {error.problem}"
    hint = _hint(text, index)
    if error.context and error.context_mark and error.context_mark.line != index:
        message += f" {error.context} that starts at line {first_line + error.context_mark.line}"
        hint = hint or _hint(text, error.context_mark.line)
    return Unreadable(first_line + index, message + hint)


def _hint(text: str, index: int) -> str:
    lines = text.split("\n", index + 1)
    line = "".join(lines[index : index + 1])
    if "{{" in line:
        return "; this looks like a template, so render it first (helm template)"
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "; this looks like an unresolved merge conflict"
    if ":\xa0" in "".join(lines[max(0, index - 1) : index + 1]):
        return "; a no-break space follows a colon there or on the line above"
    if line.startswith("```"):
        return "; remove the Markdown code fence"
    if text.lstrip().startswith(("//", "/*")):
        return "; neither YAML nor JSON allows // comments"
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return "; indent with spaces, not tabs"
    return ""


def _scan(text: str, first_line: int, document: int) -> Iterator[tuple[FieldPath, int]]:
    """Every field and list item of one valid document of the text, with its line."""
    # The last step is an index inside a list, and inside a mapping the key, or None while a key is awaited.
    path: list[Any] = []
    parser: Any = _Parser(text)
    while (event := parser.get_event()) is not None:
        if isinstance(event, yaml.DocumentEndEvent):
            document -= 1
        if document != 0 or not isinstance(event, yaml.NodeEvent | yaml.CollectionEndEvent):
            continue
        line = first_line + (event.start_mark.line if event.start_mark else 0)
        if isinstance(event, yaml.CollectionEndEvent):
            path.pop()
        elif path and path[-1] is None:
            path[-1] = getattr(event, "value", "")
            yield tuple(path), line
            continue
        else:
            if path and isinstance(path[-1], int):
                path[-1] += 1
                yield tuple(path), line
            if isinstance(event, yaml.CollectionStartEvent):
                path.append(None if isinstance(event, yaml.MappingStartEvent) else -1)
                continue
        if path and isinstance(path[-1], str):
            path[-1] = None
