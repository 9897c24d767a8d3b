"""The wire format of lists and watches: pages, lines and messages, with each object left as raw JSON."""

import re
from collections.abc import Iterator
from typing import Literal, TypeVar

import msgspec
import structlog

from moorage.kube.errors import KubeError

LONGEST_LINE = 32 << 20  # etcd stores at most 1.5 MiB an object by default, and JSON escapes can multiply that
DEEPEST_NESTING = 200

_log = structlog.get_logger()
_T = TypeVar("_T")
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


class Malformed(KubeError):
    """The server's bytes are not what the protocol promises."""


class Metadata(msgspec.Struct, rename="camel", gc=False):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Page(msgspec.Struct):
    metadata: Metadata
    items: list[msgspec.Raw] | None  # Go writes an empty list as null, but a reply without the field is no list


class Message(msgspec.Struct, gc=False):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: msgspec.Raw


class _Object(msgspec.Struct, gc=False):
    metadata: Metadata


_pages = msgspec.json.Decoder(Page)
_messages = msgspec.json.Decoder(Message)
_objects = msgspec.json.Decoder(_Object)


def read_page(body: bytes) -> Page:
    page = _read(_pages, body, "list")
    if not page.metadata.resource_version:
        raise Malformed("malformed list: no resourceVersion")
    return page


def read_message(line: bytes) -> Message:
    return _read(_messages, line, "watch message")


def read_metadata(raw: bytes) -> Metadata:
    return _read(_objects, raw, "object").metadata


class Lines:
    """Joins chunks, cut anywhere, into lines. An unfinished last line is never given out."""

    def __init__(self, longest: int = LONGEST_LINE) -> None:
        self._longest = longest
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        *finished, rest = chunk.split(b"\n")
        for line in finished:
            self._check(line)
            if self._unfinished:
                line = bytes(self._unfinished) + line
                self._unfinished.clear()
            if line and not line.isspace():
                yield line
        self._check(rest)
        self._unfinished += rest

    def _check(self, addition: bytes) -> None:
        if len(self._unfinished) + len(addition) > self._longest:
            raise Malformed(f"a watch message is longer than {self._longest} bytes")


def _read(decoder: msgspec.json.Decoder[_T], body: bytes, what: str) -> _T:
    try:
        try:
            return decoder.decode(body)
        except RecursionError:
            # The server stores 10,000 levels, more than can be skipped here. One such object must not cost a list.
            _log.warning("Reading values that are nested too deeply as null", deepest=DEEPEST_NESTING)
            return decoder.decode(_without_deep_values(body))
    except (ValueError, RecursionError) as error:
        raise Malformed(f"malformed {what}: {error}") from None


def _without_deep_values(body: bytes) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(body):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == DEEPEST_NESTING + 1:
                kept += [body[start : token.start()], b"null"]
        elif token[0] in (b"]", b"}"):
            if depth == DEEPEST_NESTING + 1:
                start = token.end()
            depth -= 1
    return b"".join([*kept, body[start:]])
