"""YAML or JSON bytes to plain documents, read the way kubectl reads them.

`read_documents` never raises on bad input. It returns the documents that it could read and a fault for each that it
could not, so a caller can report everything at once. Values hold only dicts with string keys, lists, strings,
integers, finite floats, booleans and None. A YAML alias shares its anchor's object: copy before changing anything.

Line numbers are found by scanning a document's text again when they are asked for, so clean input pays nothing.
"""

import codecs
import gc
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from moorage.schema.documents import json_text, yaml_text
from moorage.schema.documents.rules import MAX_BYTES, MAX_DEPTH, AliasBudget, FieldPath, Parsed, Unreadable

__all__ = ["MAX_BYTES", "MAX_DEPTH", "TOO_LARGE", "Document", "Fault", "FieldPath", "format_path", "read_documents"]

TOO_LARGE = f"larger than the limit of {MAX_BYTES >> 30} GiB"
# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DOCUMENT_START = re.compile(r"^(?:%.*\n){0,8}---(?=\s|\Z)", re.MULTILINE)
_JSON_START = re.compile(r'(?:---(?=\s))?\s*+(?=\{\s*+["}]|\[\s*+[{\]])')
_PLAIN_KEY = re.compile(r"[\w-]+")


@dataclass(frozen=True, slots=True)
class Fault:
    """Something wrong at one line of the input. Line 0 stands for the whole input."""

    line: int
    message: str


@dataclass(frozen=True, slots=True, eq=False)
class Document:
    """One YAML document or JSON value. Of a repeated key the last counts, and `repeated_keys` says where."""

    value: Any
    line: int
    repeated_keys: tuple[Fault, ...]
    _scan: Callable[[], Iterator[tuple[FieldPath, int]]] = field(repr=False)

    def line_of(self, path: FieldPath) -> int:
        """The line of a field such as `("profiles", 0, "plugins")`, or of its nearest ancestor that is written."""
        return self.lines_of([path])[path]

    def lines_of(self, paths: Iterable[FieldPath]) -> dict[FieldPath, int]:
        """`line_of` for many fields, in one pass over the text."""
        lineages = {path: [path[:length] for length in range(len(path), 0, -1)] for path in paths}
        wanted = {ancestor for lineage in lineages.values() for ancestor in lineage}
        found = {path: line for path, line in self._scan() if path in wanted} if wanted else {}
        return {
            path: next((found[ancestor] for ancestor in lineage if ancestor in found), self.line)
            for path, lineage in lineages.items()
        }


def format_path(path: FieldPath) -> str:
    """A field as Kubernetes names it in errors: `spec.taints[0].key`, `metadata.labels[example.com/tier]`."""
    steps = (f".{step}" if isinstance(step, str) and _PLAIN_KEY.fullmatch(step) else f"[{step}]" for step in path)
    return "".join(steps).removeprefix(".")


def read_documents(data: bytes) -> tuple[list[Document], list[Fault]]:
    """The documents of a file that are not empty, and a fault for each that is broken."""
    try:
        text = _decode(data)
    except Unreadable as error:
        return [], [Fault(error.line, error.message)]
    documents: list[Document] = []
    faults: list[Fault] = []
    budget = AliasBudget(len(text))
    # Parsing makes millions of containers and no cycles; the collector would walk them again and again.
    collecting = gc.isenabled()
    gc.disable()
    try:
        for part, first_line in _split(text):
            try:
                documents += [each for each in _parse(part, first_line, budget) if each.value is not None]
            except Unreadable as error:
                faults.append(Fault(error.line, error.message))
                if budget.spent:
                    break
    finally:
        if collecting:
            gc.enable()
    return documents, faults


def _decode(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise Unreadable(0, TOO_LARGE)
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise Unreadable(0, "this is a compressed archive, not YAML or JSON; unpack it first")
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and data[:4].count(0) == 2:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        problem = f"byte 0x{data[error.start]:02x} is not valid {encoding.upper()}; save the file in the UTF-8 encoding"
        raise Unreadable(line, problem) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Files joined with `cat` keep a byte-order mark each, and DOS's `copy` ends its output with Ctrl-Z.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")


def _split(text: str) -> Iterator[tuple[str, int]]:
    """Cut at each `---` before parsing, as kubectl does, so that one broken document does not hide the next."""
    start, line = 0, 1
    for match in _DOCUMENT_START.finditer(text):
        part = text[start : match.start()]
        yield part, line
        start, line = match.start(), line + part.count("\n")
    yield text[start:], line


def _parse(text: str, first_line: int, budget: AliasBudget) -> list[Document]:
    json_start = _JSON_START.match(text)
    if not json_start:
        return _documents(yaml_text.parse(text, first_line, budget))
    try:
        return _documents(json_text.parse(text, json_start.end(), first_line))
    except json_text.NotJson as not_json:
        try:
            return _documents(yaml_text.parse(text, first_line, budget))
        except Unreadable:
            if budget.spent:
                raise
            raise not_json from None


def _documents(parsed: Iterable[Parsed]) -> list[Document]:
    return [
        Document(value, line, tuple(Fault(at, f"key {key!r} is repeated") for at, key in repeats), scan)
        for value, line, repeats, scan in parsed
    ]
