"""JSON values, one or several in a row."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from moorage.schema.documents import rules
from moorage.schema.documents.document import Document, Fault

_split = msgspec.json.Decoder(msgspec.Raw).decode_lines
_decode = msgspec.json.Decoder(float_hook=rules.number).decode
_MALFORMED = re.compile(r"JSON is malformed: (?P<what>.*) \(byte (?P<at>\d+)\)")


def is_valid(text: bytes) -> bool:
    try:
        return bool(_split(text))
    except (msgspec.DecodeError, RecursionError):
        return False


def parse(text: bytes, line: int) -> Iterator[Document]:
    """`line` is the number of the text's first line. Raises Fault."""
    start = 0
    try:
        for raw in _split(text):
            previous, start = start, text.index(memoryview(raw)[:1], start)
            line += text.count(b"\n", previous, start)
            value, own_text = _decode(raw), bytes(raw)
            if _is_too_deep(value):
                raise Fault(line, rules.TOO_DEEP)
            # msgspec silently keeps only the last of a repeated key, so the value then has fewer colons than the text.
            may_repeat_keys = msgspec.json.encode(value).count(b":") != own_text.count(b":")
            yield Document(value, line, own_text, line, may_repeat_keys)
            start, line = start + len(raw), line + own_text.count(b"\n")
    except RecursionError:
        raise Fault(line, rules.TOO_DEEP) from None
    except msgspec.ValidationError as error:
        raise Fault(line, str(error)) from None
    except msgspec.DecodeError as error:
        if not (malformed := _MALFORMED.fullmatch(str(error))):
            raise Fault(line + text.rstrip().count(b"\n"), "the JSON ends too early; is the file cut short?") from None
        at = int(malformed["at"])
        what = "comments are not allowed" if text.startswith((b"//", b"/*", b"#"), at) else malformed["what"]
        column = at - text.rfind(b"\n", 0, at)
        raise Fault(line + text.count(b"\n", 0, at), f"not valid JSON: {what} at column {column}") from None


def _is_too_deep(value: Any) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(rules.MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
