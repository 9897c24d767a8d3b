"""An object of the input, where it came from, and what there is to say about it."""

import collections
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from moorage import errors
from moorage.schema.documents import Document, FieldPath, format_path

Object = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Origin:
    """A place in the input: a path inside a document, a bare line, or a live control plane."""

    source: str
    document: Document | None = None
    path: FieldPath = ()
    line: int = 0
    is_live: bool = False


class Identity(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}".strip()


@dataclass(frozen=True, slots=True)
class Finding:
    """A fault or a notice. `field` starts at the object."""

    message: str
    origin: Origin | None = None
    subject: str = ""
    field: FieldPath = ()


@dataclass(frozen=True, slots=True)
class Manifest:
    """One Kubernetes object. Its body may share parts with other objects, so it is never changed in place."""

    body: Object
    identity: Identity
    origin: Origin
    is_edited: bool = False
    """Whether a written object was applied over the stored one."""

    @property
    def metadata(self) -> Object:
        return mapping_at(self.body, "metadata")

    @property
    def is_stored(self) -> bool:
        """Whether it was saved from an API server, rather than written by a person."""
        return "resourceVersion" in self.metadata or "uid" in self.metadata

    def finding(self, message: str, field: FieldPath = ()) -> Finding:
        return Finding(message, self.origin, str(self.identity), field)


@dataclass(slots=True)
class Findings:
    """Faults stop a preview once all are known. Notices go with its result."""

    faults: list[Finding] = field(default_factory=list)
    notices: list[Finding] = field(default_factory=list)

    def refuse(self, finding: Finding) -> None:
        """A fault in an object of a live control plane is only a notice, since no edit of the input can mend it."""
        (self.notices if finding.origin and finding.origin.is_live else self.faults).append(finding)

    def raise_faults(self) -> None:
        if self.faults:
            raise BadInput(*describe(self.faults))


class BadInput(errors.UsageError):
    """The input cannot be planned. Each argument is one fault, ready to print."""


def mapping_at(value: Any, *path: str) -> Object:
    """The mapping under these keys; an empty one when there is none."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def describe(findings: Sequence[Finding]) -> list[str]:
    """Each finding as `file:line: Kind namespace/name: field: message`, file by file and in the order of lines."""
    lines = _lines(findings)
    sources: dict[str, int] = {}
    described = []
    for finding in findings:
        origin, place, line = finding.origin, "", 0
        if origin:
            line = lines[origin.document][origin.path + finding.field] if origin.document else origin.line
            place = f"{origin.source}:{line}" if line else origin.source
        text = ": ".join(filter(None, (place, finding.subject, format_path(finding.field), finding.message)))
        described.append((sources.setdefault(origin.source if origin else "", len(sources)), line, text))
    return [text for *_, text in sorted(described, key=lambda each: each[:2])]


def _lines(findings: Iterable[Finding]) -> dict[Document, dict[FieldPath, int]]:
    wanted = collections.defaultdict(list)
    for finding in findings:
        if finding.origin and finding.origin.document:
            wanted[finding.origin.document].append(finding.origin.path + finding.field)
    return {document: document.lines_of(paths) for document, paths in wanted.items()}
