"""What is wrong with a value, and where."""

from collections.abc import Iterable
from typing import NamedTuple

from moorage import errors
from moorage.schema import documents
from moorage.schema.documents import FieldPath


class Fault(NamedTuple):
    path: FieldPath
    text: str

    def __str__(self) -> str:
        return f"{documents.format_path(self.path)}: {self.text}" if self.path else self.text


class InvalidConfiguration(errors.UsageError, ValueError):
    """Every fault that was found, each starting with its flag or field path."""

    def __init__(self, faults: Iterable[str | Fault]) -> None:
        self.found = [each if isinstance(each, Fault) else Fault((), each) for each in dict.fromkeys(faults)]
        self.faults = [str(each) for each in self.found]
        super().__init__(*self.faults)

    def __str__(self) -> str:
        return "\n".join(self.faults)
