"""The annotation that says why a drain leaves a binding. Only the descheduler knows, and `moorage drain` shows it."""

from moorage.api import move as records
from moorage.api.binding import Binding

ANNOTATION = "moorage/drain-held"


class Note(records.Stored, frozen=True, kw_only=True):
    reason: str
    message: str


def of(binding: Binding) -> Note | None:
    return records.read(binding, ANNOTATION, Note)
