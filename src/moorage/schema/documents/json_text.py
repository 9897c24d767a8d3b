"""JSON values, one or several in a row.

The standard library's decoder is used rather than msgspec's because it can stop after one value and can show
repeated keys.
"""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from moorage.schema.documents.rules import MAX_DEPTH, TOO_DEEP, FieldPath, Parsed, Unreadable, number

_SPACE = re.compile(r"\s*")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]]|[^\s,:{}\[\]"]+')
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class NotJson(Unreadable):
    """Broken JSON that may yet be YAML in flow style."""


def parse(text: str, start: int, first_line: int) -> Iterator[Parsed]:
    repeats = False

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal repeats
        result = dict(pairs)
        if len(result) < len(pairs):
            repeats = True
        return result

    decoder = json.JSONDecoder(object_pairs_hook=mapping, parse_float=number, parse_constant=_refuse_constant)
    line = first_line + text.count("\n", 0, start)
    while start < len(text):
        repeats = False
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise _fault(error, first_line) from None
        except RecursionError:
            raise Unreadable(line, TOO_DEEP) from None
        except ValueError as error:
            raise Unreadable(line, str(error).partition(";")[0]) from None
        if _is_too_deep(value):
            raise Unreadable(line, TOO_DEEP)
        if _SURROGATE_ESCAPE.search(text, start, end):
            # Half of a surrogate pair cannot be written out again; Go reads it as the replacement character.
            value = json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
        scan = functools.partial(_scan, text, start, end, line)
        yield Parsed(value, line, _repeated_keys(scan()) if repeats else [], scan)
        space = _SPACE.match(text, end)
        following = space.end() if space else end
        start, line = following, line + text.count("\n", start, following)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _fault(error: json.JSONDecodeError, first_line: int) -> Unreadable:
    line = first_line + error.lineno - 1
    if error.doc.startswith(("//", "/*"), error.pos):
        return Unreadable(line, "JSON does not allow comments")
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
        return NotJson(line, "the JSON ends too early; is the file cut short?")
    problem = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
    return NotJson(line, f"not valid JSON: {problem} at column {error.colno}")


def _is_too_deep(value: Any) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def _scan(text: str, start: int, end: int, line: int) -> Iterator[tuple[FieldPath, int]]:
    """Every field and list item of a valid value, with its line."""
    # The last step is an index inside a list, and inside an object the key, or None while a key is awaited.
    path: list[Any] = []
    for match in _TOKEN.finditer(text, start, end):
        token = match[0]
        line += text.count("\n", start, match.start())
        start = match.start()
        if token in ("}", "]"):
            path.pop()
        elif path and path[-1] is None:
            path[-1] = json.loads(token) if "\\" in token else token[1:-1]
            yield tuple(path), line
            continue
        else:
            if path and isinstance(path[-1], int):
                path[-1] += 1
                yield tuple(path), line
            if token in ("{", "["):
                path.append(None if token == "{" else -1)
                continue
        if path and isinstance(path[-1], str):
            path[-1] = None


def _repeated_keys(fields: Iterator[tuple[FieldPath, int]]) -> list[tuple[int, str]]:
    repeats = []
    siblings: list[set[str | int]] = []
    for path, line in fields:
        del siblings[len(path) :]
        if len(siblings) < len(path):
            siblings.append(set())
        if path[-1] in siblings[-1]:
            repeats.append((line, str(path[-1])))
        siblings[-1].add(path[-1])
    return repeats
