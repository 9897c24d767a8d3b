"""An object of the input, where it came from, and what there is to say about it."""

import collections
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from moorage import errors
from moorage.schema import decoding
from moorage.schema.documents import Document, FieldPath, format_path
from moorage.schema.trees import Object, mapping_at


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
    is_unknown: bool = False
    """The result may be wrong, because something could not be counted."""


@dataclass(frozen=True, slots=True)
class Manifest:
    """One Kubernetes object. Its body may share parts with other objects, so it is never changed in place."""

    body: Object
    identity: Identity
    origin: Origin
    edited_from: Object | None = None
    """The stored object over which a written one was applied."""
    is_in_base: bool = False
    """It is in the render that `--base` names. Where no stored object is known, `edited_from` is that one."""

    @property
    def metadata(self) -> Object:
        return mapping_at(self.body, "metadata")

    @property
    def is_stored(self) -> bool:
        """Whether it was saved from an API server, rather than written by a person."""
        return "resourceVersion" in self.metadata or "uid" in self.metadata

    @property
    def is_written(self) -> bool:
        """Whether it is to be applied, as a new object or as an edit."""
        return self.edited_from is not None or not self.is_stored

    @property
    def may_change(self) -> bool:
        """Whether applying it may change what the API server holds."""
        return self.is_written and self.body != self.edited_from

    @property
    def is_as_in_base(self) -> bool:
        return self.is_in_base and not self.may_change

    @property
    def surely_changes(self) -> bool:
        """A field that only the stored object has proves nothing, since the server may have filled it in."""
        if self.is_in_base:
            return self.may_change
        return self.edited_from is not None and not is_within(self.body, self.edited_from)

    def as_stored(self) -> "Manifest | None":
        """As it was before the input's edits. None if it is new, or its stored form is not in the input."""
        if self.edited_from is not None:
            unedited = self.edited_from if self.is_in_base else None
            return Manifest(self.edited_from, self.identity, self.origin, unedited, self.is_in_base)
        return self if self.is_stored else None

    def finding(self, message: str, field: FieldPath = ()) -> Finding:
        return Finding(message, self.origin, str(self.identity), field)

    def unknown(self, message: str, field: FieldPath = ()) -> Finding:
        return Finding(message, self.origin, str(self.identity), field, is_unknown=True)


@dataclass(slots=True)
class Findings:
    """Faults stop a preview once all are known. Notices go with its result."""

    faults: list[Finding] = field(default_factory=list)
    notices: list[Finding] = field(default_factory=list)

    def refuse(self, finding: Finding) -> None:
        """A fault in an object of a live control plane is only a notice, since no edit of the input can mend it."""
        if finding.origin and finding.origin.is_live:
            self.notices.append(replace(finding, is_unknown=True))
        else:
            self.faults.append(finding)

    def accepts(self, manifest: Manifest, shape: Any) -> bool:
        """Refuse each field that does not have this shape, which `decoding.fields` has made."""
        faults, _ = decoding.check(manifest.body, shape)
        for path, message in faults:
            self.refuse(manifest.finding(message, path))
        return not faults

    def raise_faults(self) -> None:
        if self.faults:
            raise BadInput(*describe(self.faults))


class BadInput(errors.UsageError):
    """The input cannot be planned. Each argument is one fault, ready to print."""


def some(names: Sequence[str], most: int = 6) -> str:
    """The first few, and how many more there are."""
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def describe(findings: Sequence[Finding]) -> list[str]:
    """Each finding as `file:line: Kind namespace/name: field: message`."""
    described = []
    for finding, line in located(findings):
        place = finding.origin.source + (f":{line}" if line else "") if finding.origin else ""
        described.append(": ".join(filter(None, (place, finding.subject, format_path(finding.field), finding.message))))
    return described


def located(findings: Sequence[Finding]) -> list[tuple[Finding, int]]:
    """Each finding once, with its line or 0: file by file, and in the order of lines."""
    lines = _lines(findings)
    sources: dict[str, int] = {}
    found = {}
    for finding in findings:
        origin = finding.origin or Origin("")
        line = lines[origin.document][origin.path + finding.field] if origin.document else origin.line
        order = sources.setdefault(origin.source, len(sources)), line
        found[order, finding.subject, finding.field, finding.message] = finding, line
    return [found[key] for key in sorted(found, key=lambda key: key[0])]


def is_within(part: Any, whole: Any) -> bool:
    """Whether `whole` has all that `part` states."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(is_within(value, whole.get(key)) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) == len(whole) and all(map(is_within, part, whole))
    return bool(part == whole or (not part and whole is None))


def _lines(findings: Iterable[Finding]) -> dict[Document, dict[FieldPath, int]]:
    wanted = collections.defaultdict(list)
    for finding in findings:
        if finding.origin and finding.origin.document:
            wanted[finding.origin.document].append(finding.origin.path + finding.field)
    return {document: document.lines_of(paths) for document, paths in wanted.items()}
